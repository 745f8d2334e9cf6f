// One forked worker process, as the supervisor sees it. No call on it ever blocks.
#pragma once

#include <poll.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/protocol/channel.h"
#include "harness/protocol/children.h"
#include "harness/supervisor/process/fork_server_client.h"

namespace assay {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::time_point after(Seconds time) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

/// Destroying it kills the process and its descendants.
class Process {
 public:
  Process(const ForkServerClient& server, const UniqueFd& store);

  /// Waits until one of them has something to read or `deadline` has passed, and reads it. Returns
  /// false after the deadline. Throws Interrupted, and Incomplete if the fork server has died.
  static bool wait(std::span<Process> processes, Clock::time_point deadline);

  /// Reads what has come without waiting, also after an interrupt. Throws Incomplete as wait()
  /// does.
  void read_available();

  /// Has each one that still lives write its stack trace, and waits a moment for that.
  static void collect_stacks(std::span<Process> processes);

  /// Kills them, and waits a moment until their devices are free.
  static void kill(std::span<Process> processes) noexcept;

  void send(const std::string& line);
  std::optional<std::string> take_message();

  /// The plug-in that it had begun to load by the last take_message(); empty for none.
  [[nodiscard]] const std::string& loading() const { return loading_; }

  [[nodiscard]] bool ended() const { return wait_status_.has_value(); }

  /// As waitpid() gives it; 0 until the process has ended.
  [[nodiscard]] int wait_status() const { return wait_status_.value_or(0); }

  /// The end of what it has printed since the last call.
  std::string take_output();

  [[nodiscard]] std::string stack() const;

 private:
  void signal(int number) const;
  void add_poll_fds(std::vector<pollfd>& fds) const;
  void flush();

  const ForkServerClient* server_;
  ProcessFds fds_;
  std::string outbox_;
  LineBuffer inbox_;
  bool is_asked_for_stack_ = false;
  std::string output_;
  std::string trace_;
  std::string loading_;
  std::optional<int> wait_status_;
};

}  // namespace assay
