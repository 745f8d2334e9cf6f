// Finds the reports of many nodes below one folder.
#include <set>

#include "reports/analysis/saved_reports.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

struct Search {
  void look_in(const fs::path& folder, bool is_top) {
    std::error_code error;
    std::set<fs::path> entries;
    for (fs::directory_iterator next(folder, error), end; !error && next != end;
         next.increment(error))
      entries.insert(next->path());
    const auto report = folder / "report.json";
    if (error || (stops_at_reports && entries.contains(report)))
      return found.files.push_back(report);
    for (const auto& path : entries) {
      if (path == report) {
        found.files.push_back(path);
      } else if (!fs::is_directory(path, error)) {
        ++other_files;
      } else if (seen.insert(fs::canonical(path, error)).second) {
        is_top ? look_in_node(path) : look_in(path, /*is_top=*/false);
      }
    }
  }

  void look_in_node(const fs::path& folder) {
    const size_t reports = found.files.size();
    const size_t others = other_files;
    look_in(folder, /*is_top=*/false);
    std::error_code absent;
    if (found.files.size() > reports || folder.filename().string().starts_with('.') ||
        fs::equivalent(folder, out, absent))
      return;
    found.without_report.push_back(folder);
    if (other_files == others) found.empty.push_back(folder);
  }

  fs::path out;
  bool stops_at_reports;
  std::set<fs::path> seen;
  FoundReports found;
  size_t other_files = 0;
};

}  // namespace

FoundReports find_reports(const fs::path& folder, const fs::path& out, bool stops_at_reports) {
  std::error_code unreadable;
  Search search{out, stops_at_reports, {fs::canonical(folder, unreadable)}};
  search.look_in(folder, /*is_top=*/true);
  return std::move(search.found);
}

}  // namespace assay
