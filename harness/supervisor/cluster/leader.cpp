#include "harness/supervisor/cluster/leader.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/platform/limits.h"
#include "harness/supervisor/process/interrupt.h"
#include "reports/analysis/causes.h"
#include "reports/analysis/evidence.h"
#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/model/hosts.h"

namespace assay {
namespace {

/// The results that the leader holds, however many hosts there are.
constexpr size_t kResultBudget = 200'000;

Abridgement abridgement_for(const std::optional<Policy>& policy, size_t tasks) {
  Abridgement terms{kResultBudget / std::max<size_t>(1, tasks)};
  if (!policy) return terms;
  terms.required = policy->require;
  for (const auto& waiver : policy->waivers) add_new(terms.waivable, waiver.cases);
  return terms;
}

void await_briefly(Membership& membership, MessageType type, Seconds timeout) try {
  membership.await(type, [deadline = after(timeout)] {
    if (Clock::now() > deadline) throw Incomplete("not every task answered");
  });
} catch (const Incomplete&) {  // NOLINT(bugprone-empty-catch): the report names those tasks
}

void send_to_all(Membership& membership, const ControlMessage& message) {
  for (int task = 0; task < membership.size(); ++task)
    membership.channel().send_to_task(task, message);
}

}  // namespace

Leader::Leader(ProgressStyle progress, Membership& membership, Recorder& recorder, Report blank,
               std::vector<Execution> stages, std::vector<CaseSpec> cases, Timetable timetable)
    : membership_(membership),
      recorder_(recorder),
      blank_(std::move(blank)),
      stages_(std::move(stages)),
      cases_(std::move(cases)),
      timetable_(timetable),
      progress_(progress) {
  blank_.run.devices.clear();
  blank_.run.problems.clear();
  if (blank_.run.plan) blank_.run.plan->suites.clear();
  // Each host says for itself whether the baseline is for its stack.
  if (blank_.baseline) blank_.baseline->differences.clear();
}

Report Leader::lead() {
  try {
    run_tasks();
  } catch (const std::exception& error) {
    problems_.push_back(with_shortage(error.what()));
    send_to_all(membership_, {MessageType::kFinish});
    // Open MPI kills a second after it has asked.
    await_briefly(membership_, MessageType::kReport, Seconds(0.5));
  }
  auto job = compose();
  // An abridged host lacks the passes that others' failures would be held against.
  if (!is_abridged(job)) assign_causes(job);
  attach_evidence(job, std::time(nullptr));
  note_unfired_fault(job);
  recorder_.finish(job);
  return job;
}

void Leader::run_tasks() {
  const auto waiting = [&] { tick(""); };
  membership_.await(MessageType::kHello, waiting);
  differing_ = membership_.compare_settings();
  if (differing_.empty()) {
    const auto member_devices = membership_.assign_devices();
    std::map<int, std::vector<int>> devices;
    for (const auto& member_device : member_devices)
      devices[member_device.task].push_back(member_device.index);
    progress_.announce(fmt::format("{} with {}",
                                   counted(static_cast<size_t>(membership_.size()), "task"),
                                   counted(member_devices.size(), "device")));
    const auto abridgement = abridgement_for(recorder_.policy(), devices.size());
    for (int task = 0; task < membership_.size(); ++task)
      membership_.channel().send_to_task(
          task,
          {.type = MessageType::kStart, .devices = devices[task], .abridgement = abridgement});
    membership_.await(MessageType::kChecked, waiting);
    for (const auto& stage : stages_) run_across_hosts(stage, member_devices);
  }
  send_to_all(membership_, {MessageType::kFinish});
  membership_.await(MessageType::kReport, waiting);
}

void Leader::run_across_hosts(Execution stage, const std::vector<MemberDevice>& member_devices) {
  stage.tick = [this](const std::string& status) {
    tick(status.empty() ? "running cases across hosts" : status);
  };
  const auto command = stage.options.selection.command;
  auto cases = cases_of_stage(cases_, command);
  if (blank_.run.command == Program::kAccept) {
    std::erase_if(cases, [&](const CaseSpec& spec) { return !is_essential(spec, stage.options); });
    if (command == Program::kBurn) timetable_.give_the_rest_to(stage);
  }
  if (stage.options.budget && blank_.run.plan) {
    const auto is_beyond = [](const CaseSpec& spec) { return spec.level != Level::kSmoke; };
    auto& unreached = blank_.run.plan->unreached.emplace()[std::string(name_of(command))];
    for (const auto& spec : cases) {
      if (!spec.needs.can_span() || !is_beyond(spec)) continue;
      ++unreached;
      add_new(blank_.run.plan->left_out, {std::string(family_of(spec.id))});
    }
    std::erase_if(cases, is_beyond);
  }
  auto usable = usable_devices(member_devices);
  // A host that an earlier stage has found at fault would fail the others again.
  for (const auto& earlier : cross_node_runs_)
    std::erase_if(usable, [&](const auto& device) { return earlier.has_dropped(device.host); });
  cross_node_runs_.emplace_back(membership_, std::move(usable), stage).run(std::move(cases));
}

/// A task that cannot copy or connect would only bring the others down.
std::vector<MemberDevice> Leader::usable_devices(std::vector<MemberDevice> member_devices) const {
  std::erase_if(member_devices, [&](const MemberDevice& member_device) {
    const auto& member = membership_.member(member_device.task);
    if (!member.lost.empty() || member.latest != MessageType::kChecked || !member.report)
      return true;
    return std::ranges::any_of(member.report->cases, [](const CaseResult& result) {
      return is_failure(result.status) && suite_of(result.id) == "basics";
    });
  });
  return member_devices;
}

void Leader::tick(const std::string& status) {
  throw_if_interrupted();
  if (!status.empty()) progress_.update({}, 0, status);
  if (!recorder_.is_due()) return;
  auto job = compose();
  recorder_.snapshot(job);
}

Report Leader::compose() const {
  auto job = blank_;
  job.run.problems = problems_;
  auto hosts = membership_.host_reports(blank_);
  for (const auto& across : cross_node_runs_) across.add_to(job, hosts);
  std::vector<std::string> bad = differing_;
  const bool blocked =
      cross_node_runs_.empty() || std::ranges::any_of(cross_node_runs_, &CrossNodeRun::was_blocked);
  for (const auto& host : hosts) {
    if (blocked && differing_.empty() && summarize(host).verdict != Verdict::kPass)
      bad.push_back(host.machine.host);
  }
  std::set<std::string> defects;
  for (const auto& defect : job.defects) defects.insert(defect.id);
  for (auto& host : hosts) {
    if (!bad.empty() && !contains(bad, host.machine.host)) {
      host.run.blocked_by.emplace(bad.begin(),
                                  bad.begin() + std::min<ptrdiff_t>(8, std::ssize(bad)));
      if (!differing_.empty())
        host.run.problems.push_back(
            fmt::format("nothing was run, because {} differs", some_of(differing_)));
    }
    job.run.take_caveats_of(host.run);
    job.run.group_starts = job.run.group_starts.value_or(0) + host.run.group_starts.value_or(0);
    for (const auto& defect : host.defects) {
      if (defects.insert(defect.id).second) job.defects.push_back(defect);
    }
    add_host(job, std::move(host));
  }
  return job;
}

void end_tasks(Membership& membership, int code, const std::string& line) {
  send_to_all(membership, {.type = MessageType::kVerdict, .number = code, .text = line});
  await_briefly(membership, MessageType::kBye, Seconds(5));
}

}  // namespace assay
