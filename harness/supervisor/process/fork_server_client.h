// The one `assay-worker` that has loaded LibTorch and forks all the others.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/platform/environment.h"
#include "harness/protocol/channel.h"
#include "harness/protocol/messages.h"
#include "reports/base/temporary_folder.h"

namespace assay {

struct WorkerOptions {
  Environment environment;
  std::vector<std::string> plugins;  ///< Absolute paths, or `python:MODULE`.
  bool bitwise_repeatable = false;   ///< The same inputs must give the same bits.

  [[nodiscard]] bool imports_python() const {
    return std::ranges::any_of(plugins,
                               [](const auto& name) { return name.starts_with(kPythonPlugin); });
  }
};

/// Replaces this process with the worker. Throws Incomplete if it cannot.
[[noreturn]] void exec_worker(const WorkerOptions& options, const std::string& mode,
                              const std::string& argument);

/// Construct it on the main thread: the kernel kills the worker when the thread that started it
/// ends, and each of its forks when the worker ends.
class ForkServerClient {
 public:
  /// With `preload`, the worker imports that in the Python of ASSAY_PYTHON, and its forks keep
  /// their caches in a temporary folder. Throws std::system_error if there can be none.
  explicit ForkServerClient(const WorkerOptions& options, std::optional<Preload> preload = {});
  ForkServerClient(const ForkServerClient&) = delete;
  ForkServerClient& operator=(const ForkServerClient&) = delete;
  ~ForkServerClient();

  /// Thread-safe. If the worker is gone, the other ends of `fds` are simply closed.
  void fork_process(const ProcessFds& fds) const;

  /// A worker like this one that has imported torch in that Python. It is started by the first
  /// call, which must be on the main thread, and ends with this one.
  [[nodiscard]] const ForkServerClient& with_python(const std::string& program,
                                                    Preload preload) const;

  [[nodiscard]] const WorkerOptions& options() const { return options_; }

  /// A sentence for a worker that has died, with what it printed.
  [[nodiscard]] std::string describe_exit() const;

 private:
  WorkerOptions options_;
  std::filesystem::path program_;
  std::optional<TemporaryFolder> folder_;
  mutable std::map<Preload, std::unique_ptr<ForkServerClient>> with_python_;
  UniqueFd output_ = memory_file("assay-worker output");
  UniqueFd socket_;
  pid_t pid_ = -1;
};

}  // namespace assay
