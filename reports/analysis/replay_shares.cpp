#include "reports/analysis/replay_shares.h"

#include <set>

#include "reports/analysis/abridge.h"
#include "reports/base/text.h"

namespace assay {

std::optional<std::vector<BoundShare>> bound_shares(const Report& report) {
  if (!report.run.workload || report.run.command != Program::kRun || is_abridged(report))
    return std::nullopt;
  auto shares = transformed(values_of<Bound>(), [](Bound bound) { return BoundShare{bound}; });
  BoundShare all;
  for (const auto& result : report.cases) {
    if (!result.call) continue;
    for (auto* share : {&shares.at(static_cast<size_t>(result.call->bound)), &all}) {
      ++share->distinct;
      share->calls += static_cast<double>(result.call->per_step);
      share->time += static_cast<double>(result.call->per_step) * result.call->seconds;
    }
  }
  for (auto& share : shares) {
    if (all.calls > 0) share.calls /= all.calls;
    if (all.time > 0) share.time /= all.time;
  }
  return shares;
}

std::vector<std::string> beyond_the_workload(const Report& report) {
  const auto& workload = report.run.workload;
  if (!workload) return {};
  std::vector<std::string> lines = {"anything that the workload " + workload->name +
                                    " does not do"};
  if (workload->partial) lines.emplace_back("the rest of the job: its recording is partial");
  for (const auto& phrase : workload->unseen) lines.push_back("in the job, " + phrase);
  std::set<std::string_view> unchecked;
  for (const auto& result : report.cases) {
    if (result.call && result.call->bound == Bound::kUnchecked && result.status == Status::kSkip)
      unchecked.insert(result.id);
  }
  if (!unchecked.empty())
    lines.push_back(counted(unchecked.size(), "distinct call") + " of the workload; see Skipped");
  return lines;
}

}  // namespace assay
