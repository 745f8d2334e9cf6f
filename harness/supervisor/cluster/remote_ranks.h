// The ranks of a group across the tasks of a job.
#pragma once

#include <map>
#include <vector>

#include "harness/supervisor/cluster/membership.h"

namespace assay {

/// A task lends its ranks to one group at a time. Those of a lost task count as crashed.
class RemoteRanks final : public Ranks {
 public:
  /// The devices of `config` are indices into `devices`, in ascending order, with one rank each.
  RemoteRanks(Membership& membership, const std::vector<MemberDevice>& member_devices,
              GroupConfig config, Seconds timeout, const std::string& prefix);
  RemoteRanks(const RemoteRanks&) = delete;
  RemoteRanks& operator=(const RemoteRanks&) = delete;
  ~RemoteRanks() override { send_to_all({MessageType::kClose}); }

  void start(const Assignment& assignment) override;
  std::vector<RankEnd> finish() override;

 private:
  void send_to_all(const ControlMessage& message) const;
  /// Returns false while the task is still at work.
  bool take_ends(int task, std::vector<RankEnd>& ends, bool overdue) const;

  Membership& membership_;
  std::vector<const MemberDevice*> member_devices_;  ///< By rank.
  std::map<int, std::vector<size_t>> ranks_;         ///< By task.
  Seconds timeout_;
  Clock::time_point deadline_;
};

}  // namespace assay
