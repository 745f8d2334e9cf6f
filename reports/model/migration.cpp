// Brings the reports of earlier releases up to date as they are read.
#include <algorithm>

#include "reports/base/text.h"
#include "reports/model/report_json.h"

namespace assay {
namespace {

// Before revision 2, these facts were only in the words of a message. The words are those of
// that release, and must not follow today's.
void read_from_message(CaseResult& result) {
  const auto& message = result.message;
  const auto after = [&](std::string_view start) {
    return message.starts_with(start) ? Boxed(message.substr(start.size())) : Boxed<std::string>();
  };
  if (result.status == Status::kPass) result.warning = after("Warning: ");
  if (const auto rest = after("Not implemented: "); rest && result.status == Status::kSkip)
    result.missing_operator = first_line(*rest);
  for (const char* doubt : {"\nIn a fresh process it failed in another way", "\nOrder-dependent: ",
                            "\nIt passes in a fresh process", "\nIt then passed on the same",
                            "\nThe run ended before the case could be repeated"}) {
    if (!result.repeatable && message.find(doubt) != std::string::npos) result.repeatable = false;
  }
}

}  // namespace

void migrate(Report& report) {
  if (report.run.revision) return;
  report.run.revision = kReportRevision;
  std::ranges::for_each(report.cases, read_from_message);
  for (auto& backend : report.machine.backends) {
    if (backend.probe_failed && backend.reason.find("hung: no answer") != std::string::npos)
      backend.probe_hung = true;
  }
  std::ranges::for_each(report.hosts, migrate);
}

}  // namespace assay
