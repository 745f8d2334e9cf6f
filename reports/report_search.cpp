#include "reports/report_search.h"

#include <set>

namespace assay {
namespace {

namespace fs = std::filesystem;

struct Search {
  void look_in(const fs::path& folder, int depth) {
    std::error_code error;
    if (!seen.insert(fs::canonical(folder, error)).second) return;
    std::set<fs::path> entries;
    for (fs::directory_iterator next(folder, error), end; !error && next != end;
         next.increment(error))
      entries.insert(next->path());
    const auto report = folder / "report.json";
    if (error || (stops_at_reports && entries.contains(report)))
      return found.files.push_back(report);
    if (entries.empty() && depth == 1 && !folder.filename().string().starts_with('.') &&
        !fs::equivalent(folder, out, error))
      found.empty_folders.push_back(folder);
    for (const auto& path : entries) {
      if (path == report) {
        found.files.push_back(path);
      } else if (fs::is_directory(path, error)) {
        look_in(path, depth + 1);
      }
    }
  }

  fs::path out;
  bool stops_at_reports;
  std::set<fs::path> seen;
  FoundReports found;
};

}  // namespace

FoundReports find_reports(const fs::path& folder, const fs::path& out, bool stops_at_reports) {
  Search search{out, stops_at_reports};
  search.look_in(folder, 0);
  return std::move(search.found);
}

}  // namespace assay
