// What the leader of a job and its tasks say to each other. The leader is a part of task 0.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/process/ranks.h"
#include "reports/analysis/abridge.h"

namespace assay {

constexpr int kLeader = -1;

enum class MessageType : uint8_t {
  kHeartbeat,   ///< Both ways: the sender lives.
  kHello,       ///< The task has probed.
  kStart,       ///< Check these devices alone; there may be none.
  kChecked,     ///< With the task's report so far.
  kOpen,        ///< Start this task's ranks of a group.
  kNext,        ///< Run the group's next case.
  kPeerFailed,  ///< A rank elsewhere has broken off.
  kEnds,        ///< The answer to kNext.
  kClose,       ///< End the ranks.
  kFinish,      ///< Take the readings, and report.
  kReport,      ///< The task's last report. An interrupted task sends it unasked.
  kVerdict,     ///< The job's report is written; exit with this code.
  kBye
};
/// These words, and the keys below, are also read by tasks of other releases.
constexpr auto spellings(MessageType /*tag*/) {
  return spelled("beat", "hello", "start", "checked", "open", "next", "hurry", "ends", "close",
                 "finish", "report", "verdict", "bye");
}

/// Later releases must keep `host` and `terms`, by which a job names a task of another release.
struct TaskInfo {
  std::string host;
  Params terms;  ///< What must be the same in every task.
  std::string store_address;
  std::string own_address;
  std::optional<BackendInfo> backend;  ///< Absent if the task cannot take part.
  std::optional<std::vector<int>> devices;

  ASSAY_FIELDS(host, terms, store_address, own_address, backend, devices)
};

struct ControlMessage {
  MessageType type = MessageType::kHeartbeat;
  int from = 0;
  std::optional<TaskInfo> hello;
  /// kOpen: the task's ranks. kVerdict: the exit code.
  int number = 0;
  std::string text;  ///< A report, or the verdict in a line.
  std::vector<int> devices;
  std::optional<Abridgement> abridgement;
  std::optional<GroupConfig> config;
  double timeout = 0;
  std::vector<RankEnd> ends;
  std::optional<Assignment> assignment;

  static void fields(auto& self, auto&& field) {
    field("topic", self.type);
    ASSAY_OWN_NAMES(from, hello, number, text, devices, abridgement, config, timeout, ends,
                    assignment);
  }
};

}  // namespace assay
