#include "reports/report.h"

#include <fmt/format.h>

namespace assay {

std::string_view suite_of(std::string_view id) { return id.substr(0, id.find('.')); }

std::string_view family_of(std::string_view id) { return id.substr(0, id.find('/')); }

std::string failure_details(const CaseResult& result) {
  std::string text = result.message;
  if (result.cause) text += fmt::format("\ncause: {}", name_of(*result.cause));
  text += fmt::format("\nreproduce: {}", result.reproduce);
  for (const auto& log : result.ranks.value_or(std::vector<RankLog>{})) {
    if (!log.stack.empty()) text += fmt::format("\nstack of rank {}:\n{}", log.rank, log.stack);
    if (!log.output.empty()) text += fmt::format("\noutput of rank {}:\n{}", log.rank, log.output);
  }
  return text;
}

}  // namespace assay
