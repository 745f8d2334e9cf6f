// Runs a batch of cases as GoogleTest tests.
#pragma once

#include <functional>
#include <string>

#include "harness/protocol/messages.h"

namespace assay {

/// Whoever paces a batch and takes its results.
struct CaseSource {
  std::function<Assignment()> next_case;
  std::function<void(const std::string& id, const Outcome&)> after_case;
};

/// At most once per process. It runs as many cases as the batch has ids, and with none never ends.
void execute_batch(const Batch& batch, const std::string& store_path, const CaseSource& source);

}  // namespace assay
