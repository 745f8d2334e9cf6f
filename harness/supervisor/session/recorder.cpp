#include "harness/supervisor/session/recorder.h"

#include <algorithm>
#include <ctime>

#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"

namespace assay {

Recorder::Recorder(const std::filesystem::path& out, const std::filesystem::path& policy)
    : policy_(policy.empty() ? std::nullopt : std::optional(read_policy(policy))), folder_(out) {}

void Recorder::snapshot(Report& report) {
  constexpr Seconds kShortestInterval{2};
  const auto begun = Clock::now();
  auto& problems = report.run.problems;
  problems.emplace_back("the run had not finished when this was written");
  report.run.seconds = elapsed();
  try {
    folder_.write(report, summarize(report));
  } catch (...) {
    problems.pop_back();
    throw;
  }
  problems.pop_back();
  next_snapshot_ = after(std::max<Seconds>(kShortestInterval, 50 * (Clock::now() - begun)));
}

void Recorder::finish(Report& report) const {
  report.run.seconds = elapsed();
  if (policy_) apply_policy(*policy_, {&report, 1}, std::time(nullptr));
  try {
    folder_.write(report, summarize(report));
  } catch (const Incomplete& error) {
    add_new(report.run.problems, {error.what()});
    // What a policy allows is a report that is there.
    if (report.policy) report.policy->allows_incomplete = false;
  }
}

}  // namespace assay
