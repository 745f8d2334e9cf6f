// What every task of a job does, task 0 too: it checks its devices, and lends them to the leader.
#pragma once

#include <memory>

#include "harness/supervisor/cluster/control_channel.h"
#include "harness/supervisor/session/session.h"

namespace assay {

class Follower {
 public:
  Follower(ProgressStyle progress, const ForkServerClient& server, Session& session,
           ControlChannel& channel)
      : progress_(progress), server_(server), session_(session), channel_(channel) {}

  /// Says what the task is and has. `ready` is whether the session is prepared.
  void send_hello(const Params& terms, const Route& route, bool ready);

  /// Handles messages until the verdict comes, and returns its message. Nothing if the leader is
  /// lost; the session's report then says so.
  std::optional<ControlMessage> follow();

 private:
  void handle(const ControlMessage& message);
  void check(const ControlMessage& start);
  void send_report(MessageType type);
  void leave(const std::string& problem);

  ProgressStyle progress_;
  const ForkServerClient& server_;
  Session& session_;
  ControlChannel& channel_;
  std::optional<Abridgement> abridgement_;
  std::unique_ptr<LocalRanks> ranks_;
  bool has_left_ = false;  ///< Its last report is sent.
};

}  // namespace assay
