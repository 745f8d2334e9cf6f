// Runs a group's cases as GoogleTest tests.
#pragma once

#include <functional>
#include <string>

#include "harness/protocol/messages.h"

namespace assay {

/// Whoever hands out the cases and takes their results.
struct CaseSource {
  std::function<Assignment()> next_case;
  std::function<void(const std::string& id, const Outcome&)> after_case;
};

/// At most once per process. It runs as many cases as `config` has ids, and with none never ends.
void execute_cases(const GroupConfig& config, const std::string& store_path,
                   const CaseSource& source);

}  // namespace assay
