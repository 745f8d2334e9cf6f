#include "reports/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "reports/errors.h"
#include "reports/hosts.h"
#include "reports/report_json.h"
#include "reports/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

auto identity(const Report& report) {
  const auto& run = report.run;
  return std::tie(report.machine.host, report.machine.torch.version, run.command, run.backend,
                  run.level, run.seed, run.injected, run.devices, run.plugins);
}

void absorb(Report& whole, Report part) {
  if (identity(whole) != identity(part))
    throw BadInput("its command, host, LibTorch, backend, devices, level or seed differs");
  if (whole.policy || part.policy || !whole.hosts.empty() || !part.hosts.empty())
    throw BadInput("only reports of one host, with no policy, can be merged");
  whole.run.started = std::min(whole.run.started, part.run.started);
  whole.run.seconds += part.run.seconds;
  if (whole.run.group_starts) *whole.run.group_starts += part.run.group_starts.value_or(0);
  if (!whole.baseline) whole.baseline = part.baseline;
  add_new(whole.run.filters, part.run.filters);
  add_new(whole.run.excludes, part.run.excludes);
  add_new(whole.run.problems, part.run.problems);
  for (const auto& defect : part.defects) {
    if (std::ranges::count(whole.defects, defect.id, &DefectFinding::id) == 0)
      whole.defects.push_back(defect);
  }
  for_each_list([&](auto list) { std::ranges::move(part.*list, std::back_inserter(whole.*list)); });
}

}  // namespace

Report merge_parts(const fs::path& parts, size_t total) {
  std::set<fs::path> folders;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(parts, unreadable)) folders.insert(entry.path());
  if (folders.empty()) throw BadInput(fmt::format("there are no reports in {}", parts.string()));

  std::optional<Report> whole;
  std::vector<std::string> problems;
  for (const auto& folder : folders) {
    try {
      if (!exists(folder / "report.json")) throw BadInput("it has no report.json");
      if (whole) {
        absorb(*whole, read_report(folder));
      } else {
        whole = read_report(folder);
      }
    } catch (const BadInput& error) {
      problems.push_back(fmt::format("part {}: {}", folder.filename().string(), error.what()));
    }
  }
  auto report = whole.value_or(Report{});
  add_new(report.run.problems, problems);
  if (folders.size() == total) report.run.filters.clear();
  return report;
}

}  // namespace assay
