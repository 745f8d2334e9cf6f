// A task's connection to the rest of its job.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "harness/supervisor/cluster/control_message.h"
#include "harness/supervisor/cluster/launch.h"

namespace assay {

/// Thread-safe, and no call but wait() blocks. A worker relays the messages through c10d's
/// TCPStore. A thread here feeds it, and sends a heartbeat now and then, so that silence means a
/// lost peer.
class ControlChannel {
 public:
  /// A peer is waited for until `timeout` has passed, and given up after half as much silence.
  ControlChannel(const ForkServerClient& server, const Launch& launch, const std::string& address,
                 Seconds timeout);

  void send_to_leader(ControlMessage message);
  /// For the leader.
  void send_to_task(int task, ControlMessage message);

  /// The oldest message from a task or from kLeader.
  std::optional<ControlMessage> take(int from);
  [[nodiscard]] bool has_message(int from) const;

  /// Returns when a message has come, or after a moment.
  void wait() const;

  /// Waits a moment until all that was sent is in the store.
  void flush();

  /// Why nothing more will come from a task or from kLeader, such as `never arrived`; empty while
  /// something may.
  [[nodiscard]] std::string why_lost(int peer) const;

 private:
  void send(int to, const ControlMessage& message);
  void pump();
  void send_heartbeats();

  const Launch& launch_;
  Seconds timeout_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_heartbeat_;

  mutable std::mutex mutex_;
  mutable std::condition_variable arrived_;
  Process relay_;
  std::string broken_;  ///< Why the relay has ended.
  std::map<int, std::deque<ControlMessage>> queues_;
  std::map<int, Clock::time_point> last_heard_;
  std::jthread thread_;
};

}  // namespace assay
