#include "reports/analysis/replay_shares.h"

#include <set>

#include "reports/analysis/abridge.h"
#include "reports/base/text.h"

namespace assay {

std::optional<std::vector<BoundShare>> bound_shares(const Report& report) {
  const auto& run = report.run;
  const bool is_filtered = !run.filters.empty() || !run.excludes.empty();
  if (!run.workload || run.command != Program::kRun || is_filtered || is_abridged(report))
    return std::nullopt;
  double calls = 0;
  double seconds = 0;
  bool is_timed = true;
  auto shares = transformed(values_of<Bound>(), [](Bound bound) { return BoundShare{bound}; });
  for (const auto& result : report.cases) {
    if (!result.call) continue;
    const auto count = static_cast<double>(result.call->per_step);
    const double time = count * result.call->seconds.value_or(0);
    auto& share = shares.at(static_cast<size_t>(result.call->bound));
    ++share.distinct;
    share.calls += count;
    share.time = share.time.value_or(0) + time;
    calls += count;
    seconds += time;
    is_timed = is_timed && (count == 0 || result.call->seconds);
  }
  for (auto& share : shares) {
    if (calls > 0) share.calls /= calls;
    share.time =
        is_timed && seconds > 0 ? std::optional(share.time.value_or(0) / seconds) : std::nullopt;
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
