// What every task of a job does, task 0 too: it checks its devices, and lends them to the leader.
#pragma once

#include <memory>

#include "harness/supervisor/cluster/control_channel.h"
#include "harness/supervisor/session/session.h"

namespace assay {

class Follower {
 public:
  Follower(const Options& options, const WorkerHost& host, Session& session, Mailbox& mailbox)
      : options_(options), host_(host), session_(session), mailbox_(mailbox) {}

  /// Says what the task is and has. `ready` is whether the session is prepared.
  void say_hello(const Route& route, bool ready);

  /// Obeys until the verdict comes, and returns its letter. Nothing if the leader is lost; the
  /// session's report then says so.
  std::optional<Letter> follow();

 private:
  void obey(const Letter& letter);
  void check(const Letter& start);
  void send_report(Topic topic);
  void leave(const std::string& problem);

  const Options& options_;
  const WorkerHost& host_;
  Session& session_;
  Mailbox& mailbox_;
  std::optional<Abridgement> abridgement_;
  std::unique_ptr<LocalRanks> ranks_;
  bool has_left_ = false;  ///< Its last report is sent.
};

}  // namespace assay
