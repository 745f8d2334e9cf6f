// What `gate`, `compare` and `fleet` answer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/formats/document.h"

namespace assay {

struct Decision {
  Document document;
  std::string json;
  std::string viewer_data = "{}";
  std::optional<std::string> junit;
  std::vector<std::string> drain_reasons;  ///< One for each host whose hardware is at fault.
  std::vector<std::string> gaps;           ///< What was not checked.
};

}  // namespace assay
