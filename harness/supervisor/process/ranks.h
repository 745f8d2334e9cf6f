// The processes of a group, wherever they run.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/protocol/messages.h"
#include "harness/supervisor/process/process.h"

namespace assay {

/// How one rank left a case. With neither an answer nor a crash, it was stuck.
struct RankEnd {
  std::optional<std::string> host;  ///< Only in a group across tasks.
  std::string device;
  std::optional<Outcome> answer;
  std::string crash;   ///< Its signature.
  std::string ending;  ///< `was killed by SIGSEGV`
  bool failed_first = false;
  RankLog log;
  std::string shortage;  ///< What its host had run out of, if it went wrong for that.
  std::string loading;   ///< The plug-in that it was loading, if it got no further.

  ASSAY_FIELDS(host, device, answer, crash, ending, failed_first, log, shortage, loading)

  [[nodiscard]] bool is_stuck() const { return !answer && crash.empty(); }
  [[nodiscard]] bool failed() const {
    return !crash.empty() || (answer && is_failure(answer->status));
  }

  /// Whether it has left the case early, so that its peers may wait for it in vain.
  [[nodiscard]] bool aborted() const { return failed() && (!answer || answer->needs_restart); }

  /// The collective that its stack trace shows it in; empty for none.
  [[nodiscard]] std::string collective() const;
};

/// Destroying it ends the processes.
class Ranks {
 public:
  virtual ~Ranks() = default;

  virtual void start(const Assignment& assignment) = 0;

  /// Waits until every rank has answered or ended, or time is up. Once one has broken off, the
  /// others get only a moment: they may be waiting for it in a collective that it will never join.
  virtual std::vector<RankEnd> finish() = 0;
};

/// `count` ranks on this machine, from `config.rank` on.
class LocalRanks final : public Ranks {
 public:
  /// `peer_failed` tells of ranks on other machines. It is asked ten times a second.
  LocalRanks(const ForkServerClient& server, GroupConfig config, int count, Seconds timeout,
             std::function<bool()> peer_failed = nullptr);
  LocalRanks(const LocalRanks&) = delete;
  LocalRanks& operator=(const LocalRanks&) = delete;
  ~LocalRanks() override { Process::kill(processes_); }

  void start(const Assignment& assignment) override;
  std::vector<RankEnd> finish() override;

 private:
  void await(std::vector<RankEnd>& ends);

  Seconds timeout_;
  std::function<bool()> peer_failed_;
  std::string backend_;
  bool is_getting_ready_ = false;
  Clock::time_point deadline_;
  std::vector<RankEnd> blank_;
  std::vector<Process> processes_;
};

}  // namespace assay
