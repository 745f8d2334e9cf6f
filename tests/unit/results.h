// Made-up results, for the tests of what judges them.
#pragma once

#include "reports/model/report.h"

namespace assay {

using Names = std::vector<std::string>;

inline CaseResult result_on(std::vector<std::string> devices, Status status,
                            const std::string& sign = "check") {
  CaseResult result{.id = "suite.case", .devices = std::move(devices), .status = status};
  if (is_failure(status)) {
    result.cause = Cause::kUnknown;
    result.signature = {{sign}};
    result.recurred = true;
  }
  return result;
}

}  // namespace assay
