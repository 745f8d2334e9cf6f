// What the leader knows of the tasks of its job.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/cluster/control_channel.h"

namespace assay {

/// One device of the job, and the task that drives it.
struct MemberDevice {
  int task = 0;
  int index = 0;  ///< As that task numbers it.
  std::string host;
  std::string label;  ///< As the host's report names it.
};

/// While a group runs, its thread must hold `mutex` to touch a member; host_reports() takes it.
class Membership {
 public:
  struct Member {
    std::optional<TaskInfo> hello;
    std::optional<Report> report;
    std::optional<std::vector<RankEnd>> ends;
    MessageType latest = MessageType::kHeartbeat;
    std::vector<std::string> problems;
    std::string lost;  ///< Why the job no longer counts on it.
  };

  Membership(const Launch& launch, ControlChannel& channel)
      : launch_(launch), channel_(channel), members_(static_cast<size_t>(launch.tasks)) {}

  [[nodiscard]] int size() const { return launch_.tasks; }
  [[nodiscard]] ControlChannel& channel() const { return channel_; }

  /// After taking in its messages.
  Member& member(int task);

  /// Waits until each task has got as far as `type`, or is lost. `tick` may throw.
  void await(MessageType type, const std::function<void()>& tick);

  /// Notes, on the tasks that differ from most, in what. Returns their hosts.
  std::vector<std::string> compare_settings();

  /// Gives each device to the first task of its host that sees it. The devices are
  /// sorted by host.
  std::vector<MemberDevice> assign_devices();

  /// The place in the store, as this task reaches it and is reached.
  [[nodiscard]] StoreLocation store_location_of(int task, const std::string& prefix) const;

  /// One for each host, from its tasks' latest reports, or from `blank` where there are none. A
  /// task that has not sent its last one is a problem.
  [[nodiscard]] std::vector<Report> host_reports(const Report& blank) const;

  mutable std::mutex mutex;

 private:
  [[nodiscard]] std::vector<std::string> task_hosts() const;
  void absorb(Report& host, Report part, int task) const;

  const Launch& launch_;
  ControlChannel& channel_;
  std::vector<Member> members_;
  /// By task, its devices' numbers in the host's report.
  std::map<int, std::map<int, int>> numbers_;
  std::string public_address_;  ///< Of task 0's host.
};

}  // namespace assay
