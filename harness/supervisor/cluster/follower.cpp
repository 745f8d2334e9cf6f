#include "harness/supervisor/cluster/follower.h"

#include "harness/supervisor/process/interrupt.h"
#include "harness/supervisor/session/progress.h"
#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/model/report_json.h"

namespace assay {

void Follower::send_hello(const Params& terms, const Route& route, bool ready) {
  TaskInfo hello{session_.report.machine.host, terms, route.store, route.own};
  if (ready) {
    hello.backend = session_.target().backend;
    hello.backend->libraries.clear();
    hello.devices = session_.target().devices;
  }
  channel_.send_to_leader({.type = MessageType::kHello, .hello = hello});
  if (!ready) leave("");
}

std::optional<ControlMessage> Follower::follow() {
  // After a signal, the launcher will not wait long.
  constexpr Seconds kAfterInterrupt{10};
  auto deadline = Clock::time_point::max();
  while (Clock::now() < deadline) {
    auto message = channel_.take(kLeader);
    if (message && message->type == MessageType::kVerdict) {
      channel_.send_to_leader({.type = MessageType::kBye});
      return message;
    }
    if (const auto why = channel_.why_lost(kLeader); !message && !why.empty()) {
      leave("");
      session_.report.run.problems.push_back("task 0, which writes the job's report, " + why);
      return std::nullopt;
    }
    try {
      throw_if_interrupted();
      if (message && !has_left_) handle(*message);
    } catch (const Interrupted& error) {
      deadline = std::min(deadline, after(kAfterInterrupt));
      leave(error.what());
    } catch (const std::exception& error) {
      leave(error.what());
    }
    if (!message) channel_.wait();
  }
  return std::nullopt;
}

void Follower::handle(const ControlMessage& message) {
  if (message.type == MessageType::kStart) check(message);
  if (message.type == MessageType::kOpen && message.config) {
    auto config = *message.config;
    const auto own = session_.factory().common;
    config.backends = own.backends;
    config.data_folder = own.data_folder;
    if (!config.inject.empty()) config.inject = own.inject;
    if (!config.tensor_folder.empty()) config.tensor_folder = own.tensor_folder;
    ranks_ = std::make_unique<LocalRanks>(
        server_, config, message.number, Seconds(message.timeout),
        [this] { return channel_.has_message(kLeader) || !channel_.why_lost(kLeader).empty(); });
  }
  if (message.type == MessageType::kNext && ranks_ && message.assignment) {
    ranks_->start(*message.assignment);
    channel_.send_to_leader({.type = MessageType::kEnds, .ends = ranks_->finish()});
  }
  if (message.type == MessageType::kClose) ranks_.reset();
  if (message.type == MessageType::kFinish) {
    ranks_.reset();
    session_.end_monitoring();
    leave("");
  }
}

void Follower::check(const ControlMessage& start) {
  abridgement_ = start.abridgement;
  session_.narrow(start.devices);
  // A task without devices runs nothing, and the loads of a burn-in are the whole job's.
  if (auto& plan = session_.report.run.plan; plan && start.devices.empty()) {
    plan->suites.clear();
  } else if (plan) {
    plan->suites.erase("burn");
  }
  if (!start.devices.empty()) {
    session_.begin_monitoring();
    Progress progress(progress_);
    const auto tick = [&](const std::string& status) {
      progress.update(session_.report.cases, session_.readings_due(), status);
      if (channel_.has_message(kLeader)) throw Incomplete("the job ended first");
    };
    session_.check(tick);
  }
  send_report(MessageType::kChecked);
}

void Follower::send_report(MessageType type) {
  auto report = session_.report;
  if (abridgement_) abridge(report, *abridgement_);
  channel_.send_to_leader({.type = type, .text = to_json(report, summarize(report))});
}

void Follower::leave(const std::string& problem) {
  if (std::exchange(has_left_, true)) return;
  ranks_.reset();
  if (!problem.empty()) session_.report.run.problems.push_back(problem);
  session_.conclude();
  send_report(MessageType::kReport);
}

}  // namespace assay
