// The one `assay-worker` that has loaded LibTorch and forks all the others.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "harness/platform/environment.h"
#include "harness/protocol/channel.h"

namespace assay {

struct WorkerOptions {
  Environment environment;
  std::vector<std::string> plugins;  ///< Absolute paths, or `python:MODULE`.
  bool bitwise_repeatable = false;   ///< The same inputs must give the same bits.
};

/// Replaces this process with the worker. Throws Incomplete if it cannot.
[[noreturn]] void exec_worker(const WorkerOptions& options, const std::string& mode,
                              const std::string& argument);

/// Construct it on the main thread: the kernel kills the worker when the thread that started it
/// ends, and each of its forks when the worker ends.
class ForkServerClient {
 public:
  explicit ForkServerClient(const WorkerOptions& options);
  ForkServerClient(const ForkServerClient&) = delete;
  ForkServerClient& operator=(const ForkServerClient&) = delete;
  ~ForkServerClient();

  /// Thread-safe. If the worker is gone, the other ends of `fds` are simply closed.
  void fork_process(const ProcessFds& fds) const;

  /// A sentence for a worker that has died, with what it printed.
  [[nodiscard]] std::string describe_exit() const;

 private:
  std::filesystem::path program_;
  UniqueFd output_ = memory_file("assay-worker output");
  UniqueFd socket_;
  pid_t pid_ = -1;
};

}  // namespace assay
