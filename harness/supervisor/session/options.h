// What the user asked of `run`, `bench` or `burn`. Each part below gets only its own group.
#pragma once

#include "harness/platform/devices.h"
#include "harness/supervisor/process/fork_server_client.h"
#include "harness/supervisor/schedule/reproduction.h"
#include "harness/supervisor/session/progress.h"

namespace assay {

constexpr const char* kDefaultOut = "assay-report";

struct HardwareOptions {
  std::string backend = "auto";
  DeviceRequest devices;
  double probe_timeout = 60;
};

struct RunOptions {
  WorkerOptions worker;
  HardwareOptions hardware;
  CaseOptions cases;
  std::optional<int> parallelism;  ///< `--jobs`
  bool fail_fast = false;
  bool dump_tensors = false;
  std::vector<std::filesystem::path> defect_files;
  std::filesystem::path baseline;
  std::filesystem::path policy;
  std::filesystem::path out = kDefaultOut;
  ProgressStyle progress = ProgressStyle::kNone;
};

}  // namespace assay
