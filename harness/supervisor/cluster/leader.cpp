#include "harness/supervisor/cluster/leader.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/platform/limits.h"
#include "harness/supervisor/process/interrupt.h"
#include "reports/analysis/causes.h"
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
  for (const auto& waiver : policy->waivers) add_new(terms.excusable, waiver.cases);
  return terms;
}

void await_briefly(Roster& roster, Topic topic, Seconds patience) try {
  roster.await(topic, [deadline = after(patience)] {
    if (Clock::now() > deadline) throw Incomplete("not every task answered");
  });
} catch (const Incomplete&) {  // NOLINT(bugprone-empty-catch): the report names those tasks
}

void tell_everyone(Roster& roster, const Letter& letter) {
  for (int task = 0; task < roster.size(); ++task) roster.mailbox().send_to_task(task, letter);
}

}  // namespace

Leader::Leader(const Options& options, Roster& roster, Recorder& recorder, Report blank,
               std::optional<Stage> local, std::vector<CaseSpec> cases)
    : options_(options),
      roster_(roster),
      recorder_(recorder),
      blank_(std::move(blank)),
      local_(std::move(local)),
      cases_(std::move(cases)),
      progress_(options.environment, options.quiet) {
  blank_.run.devices.clear();
  blank_.run.problems.clear();
  if (blank_.run.plan) blank_.run.plan->suites.clear();
  // Each host says for itself whether the baseline is for its stack.
  if (blank_.baseline) blank_.baseline->differences.clear();
}

Report Leader::lead() {
  try {
    conduct();
  } catch (const std::exception& error) {
    problems_.push_back(with_shortage(error.what()));
    tell_everyone(roster_, {Topic::kFinish});
    // Open MPI kills a second after it has asked.
    await_briefly(roster_, Topic::kReport, Seconds(0.5));
  }
  auto job = compose();
  // An abridged host lacks the passes that others' failures would be held against.
  if (!is_abridged(job)) assign_causes(job);
  note_unstruck_fault(job);
  recorder_.finish(job);
  return job;
}

void Leader::conduct() {
  const auto waiting = [&] { tick(""); };
  roster_.await(Topic::kHello, waiting);
  differing_ = roster_.compare_terms();
  if (differing_.empty()) {
    const auto seats = roster_.assign_devices();
    std::map<int, std::vector<int>> devices;
    for (const auto& seat : seats) devices[seat.task].push_back(seat.index);
    progress_.announce(fmt::format("{} with {}",
                                   counted(static_cast<size_t>(roster_.size()), "task"),
                                   counted(seats.size(), "device")));
    const auto abridgement = abridgement_for(recorder_.policy(), devices.size());
    for (int task = 0; task < roster_.size(); ++task)
      roster_.mailbox().send_to_task(
          task, {.topic = Topic::kStart, .devices = devices[task], .abridgement = abridgement});
    roster_.await(Topic::kChecked, waiting);
    if (local_) {
      local_->tick = [this](const std::string& status) {
        tick(status.empty() ? "running cases across hosts" : status);
      };
      span_.emplace(roster_, fit_seats(seats), *local_).run(cases_);
    }
  }
  tell_everyone(roster_, {Topic::kFinish});
  roster_.await(Topic::kReport, waiting);
}

/// A task that cannot copy or connect would only bring the others down.
std::vector<Seat> Leader::fit_seats(std::vector<Seat> seats) const {
  std::erase_if(seats, [&](const Seat& seat) {
    const auto& member = roster_.member(seat.task);
    if (!member.lost.empty() || member.latest != Topic::kChecked || !member.report) return true;
    return std::ranges::any_of(member.report->cases, [](const CaseResult& result) {
      return is_failure(result.status) && suite_of(result.id) == "basics";
    });
  });
  return seats;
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
  auto hosts = roster_.host_reports(blank_);
  if (span_) span_->add_to(job, hosts);
  std::vector<std::string> bad = differing_;
  const bool blocked = !span_ || span_->was_blocked();
  for (const auto& host : hosts) {
    if (blocked && differing_.empty() && summarize(host).verdict != Verdict::kPass)
      bad.push_back(host.machine.host);
  }
  std::set<std::string> defects;
  for (const auto& defect : job.defects) defects.insert(defect.id);
  for (auto& host : hosts) {
    if (!bad.empty() && std::ranges::count(bad, host.machine.host) == 0) {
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

void dismiss(Roster& roster, int code, const std::string& line) {
  tell_everyone(roster, {.topic = Topic::kVerdict, .number = code, .text = line});
  await_briefly(roster, Topic::kBye, Seconds(5));
}

}  // namespace assay
