// `assay gate --init`.
#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "reports/model/report.h"

namespace assay {

struct StartingPolicy {
  std::string text;
  std::vector<std::string> notes;  ///< How far under the measured rates its floors are.
};

/// A policy that these reports of one good node pass. Throws BadInput if they are not that.
StartingPolicy starting_policy(const std::vector<Report>& reports, std::time_t now);

}  // namespace assay
