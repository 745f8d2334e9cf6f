// What `probe`, `list` and `selftest` ask a worker before anything runs.
#pragma once

#include "harness/supervisor/commands/output.h"
#include "harness/supervisor/process/worker_client.h"
#include "harness/supervisor/session/options.h"
#include "reports/base/errors.h"

namespace assay {

/// Of `probe` and `list`.
struct QueryArguments {
  RunOptions options;
  OutputFormat format = OutputFormat::kTerminal;
  std::filesystem::path ctest_path;  ///< The value of the option for ctest.
};

struct StartedWorker {
  explicit StartedWorker(const RunOptions& options)
      : server(options.worker), client(server, Seconds(options.hardware.probe_timeout)) {
    client.check_backend_name(options.hardware.backend);
  }

  ForkServerClient server;
  WorkerClient client;
};

/// The hardware that was asked for, or why it is not to be had.
struct HardwareChoice {
  HardwareChoice(const WorkerClient& worker, const RunOptions& options)
      : backends(worker.probe_backends(options.hardware.backend)) {
    const auto& [backend, devices, timeout] = options.hardware;
    try {
      target = choose_devices(
          choose_meant_backend(backends, backend, devices, options.worker.environment), devices);
    } catch (const Incomplete& error) {
      obstacle = error.what();
    }
  }

  std::vector<BackendInfo> backends;
  std::optional<Target> target;
  std::string obstacle;
};

}  // namespace assay
