#include "harness/supervisor/cluster/follower.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/supervisor/process/built_for.h"
#include "harness/supervisor/process/interrupt.h"
#include "harness/supervisor/session/progress.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/model/report_json.h"

namespace assay {
namespace {

/// Paths, devices' names and --inject may differ from host to host.
Params terms_of(const Options& options, const Report& report) {
  const auto& selection = options.selection;
  Params terms = {
      {"assay", kAssayVersion},
      {"the command", std::string(name_of(selection.command))},
      {"--backend", options.backend},
      {"--devices", options.devices.count ? std::to_string(*options.devices.count) : "auto"},
      {"--level", std::string(name_of(selection.level))},
      {"--seed", std::to_string(options.seed)},
      {"--filter", fmt::format("[{}]", fmt::join(selection.filters, " "))},
      {"--exclude", fmt::format("[{}]", fmt::join(selection.excludes, " "))},
      {"--plugin", counted(options.plugins.size(), "plug-in")},
      {"--threads", std::to_string(options.threads)},
      {"--timeout", fmt::format("{:g}", options.timeout)},
      {"--duration", fmt::format("{:g}", options.duration)},
      {"--passive", selection.passive ? "on" : "off"},
      {"--baseline", options.baseline.empty() ? "off" : "on"},
      {"--strict", options.strict ? "on" : "off"}};
  if (!report.machine.torch.version.empty()) terms["LibTorch"] = report.machine.torch.version;
  if (!report.run.devices.empty()) terms["the backend"] = report.run.backend;
  return terms;
}

}  // namespace

void Follower::say_hello(const Route& route, bool ready) {
  Hello hello{session_.report.machine.host, terms_of(options_, session_.report), route.store,
              route.own};
  if (ready) {
    hello.backend = session_.target().backend;
    hello.backend->libraries.clear();
    hello.devices = session_.target().devices;
  }
  mailbox_.send_to_leader({.topic = Topic::kHello, .hello = hello});
  if (!ready) leave("");
}

std::optional<Letter> Follower::follow() {
  // After a signal, the launcher will not wait long.
  constexpr Seconds kAfterInterrupt{10};
  auto deadline = Clock::time_point::max();
  while (Clock::now() < deadline) {
    auto letter = mailbox_.take(kLeader);
    if (letter && letter->topic == Topic::kVerdict) {
      mailbox_.send_to_leader({.topic = Topic::kBye});
      return letter;
    }
    if (const auto why = mailbox_.why_lost(kLeader); !letter && !why.empty()) {
      leave("");
      session_.report.run.problems.push_back("task 0, which writes the job's report, " + why);
      return std::nullopt;
    }
    try {
      throw_if_interrupted();
      if (letter && !has_left_) obey(*letter);
    } catch (const Interrupted& error) {
      deadline = std::min(deadline, after(kAfterInterrupt));
      leave(error.what());
    } catch (const std::exception& error) {
      leave(error.what());
    }
    if (!letter) mailbox_.wait();
  }
  return std::nullopt;
}

void Follower::obey(const Letter& letter) {
  if (letter.topic == Topic::kStart) check(letter);
  if (letter.topic == Topic::kOpen && letter.batch) {
    auto batch = *letter.batch;
    const auto own = session_.launcher().common;
    batch.backends = own.backends;
    batch.data_folder = own.data_folder;
    if (!batch.inject.empty()) batch.inject = own.inject;
    if (!batch.tensor_folder.empty()) batch.tensor_folder = own.tensor_folder;
    ranks_ = std::make_unique<LocalRanks>(
        host_, batch, letter.number, Seconds(letter.timeout),
        [this] { return mailbox_.has_mail(kLeader) || !mailbox_.why_lost(kLeader).empty(); });
  }
  if (letter.topic == Topic::kNext && ranks_ && letter.assignment) {
    ranks_->start(*letter.assignment);
    mailbox_.send_to_leader({.topic = Topic::kEnds, .ends = ranks_->finish()});
  }
  if (letter.topic == Topic::kClose) ranks_.reset();
  if (letter.topic == Topic::kFinish) {
    ranks_.reset();
    session_.end_watch();
    leave("");
  }
}

void Follower::check(const Letter& start) {
  abridgement_ = start.abridgement;
  session_.narrow(start.devices);
  // A task without devices runs nothing, and the loads of a burn-in are the whole job's.
  if (auto& plan = session_.report.run.plan; plan && start.devices.empty()) {
    plan->suites.clear();
  } else if (plan) {
    plan->suites.erase("burn");
  }
  if (!start.devices.empty()) {
    session_.begin_watch();
    Progress progress(options_.environment, options_.quiet);
    const auto tick = [&](const std::string& status) {
      progress.update(session_.report.cases, session_.readings_due(), status);
      if (mailbox_.has_mail(kLeader)) throw Incomplete("the job ended first");
    };
    // A burn-in loads the whole job at once, so the leader runs it.
    if (options_.selection.command != Program::kBurn) session_.check(tick);
  }
  send_report(Topic::kChecked);
}

void Follower::send_report(Topic topic) {
  auto report = session_.report;
  if (abridgement_) abridge(report, *abridgement_);
  mailbox_.send_to_leader({.topic = topic, .text = to_json(report, summarize(report))});
}

void Follower::leave(const std::string& problem) {
  if (std::exchange(has_left_, true)) return;
  ranks_.reset();
  if (!problem.empty()) session_.report.run.problems.push_back(problem);
  session_.conclude();
  send_report(Topic::kReport);
}

}  // namespace assay
