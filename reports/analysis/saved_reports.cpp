#include "reports/analysis/saved_reports.h"

#include <sstream>

#include "reports/analysis/integrity.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/text.h"
#include "reports/model/report_json.h"

namespace assay {
namespace {

Report checked_report(std::istream& stream, bool is_brief, const std::string& origin) try {
  auto [report, saved] = decode_report(stream, is_brief);
  check_integrity(report, saved);
  return std::move(report);
} catch (const std::runtime_error& error) {
  throw BadInput(origin + "not a valid report: " + one_line(error.what(), 400));
}

Report read_report_file(const std::filesystem::path& path, bool is_brief) {
  std::error_code absent;
  const auto file = is_directory(path, absent) ? path / "report.json" : path;
  return checked_report(*open_input(file, kLargestReport), is_brief, file.string() + ": ");
}

}  // namespace

Report parse_report(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return checked_report(stream, /*is_brief=*/false, "");
}

Report read_report(const std::filesystem::path& path) { return read_report_file(path, false); }

Report read_report_briefly(const std::filesystem::path& path) {
  return read_report_file(path, true);
}

std::optional<SummarizedReport> read_report_head(const std::filesystem::path& file) try {
  auto head = decode_report_head(file);
  if (!head || !head->report.hosts.empty()) return std::nullopt;
  const auto& saved = head->summary;
  check_lists(head->report, saved);
  const bool adds_up = failures_in(saved.counts) == saved.failures.size() &&
                       (saved.verdict == Verdict::kPass) == saved.reasons.empty();
  return adds_up ? std::move(head) : std::nullopt;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace assay
