// Shortens a host's report, so that task 0 of a large job can hold them all.
#pragma once

#include <string>
#include <vector>

#include "reports/model/report.h"

namespace assay {

struct Abridgement {
  size_t budget = 0;                  ///< A report with no more results stays whole.
  std::vector<std::string> required;  ///< Patterns of which a policy asks whether they passed.
  std::vector<std::string> waivable;  ///< Patterns whose failures a policy may waive.

  static void fields(auto& self, auto&& field) {
    ASSAY_OWN_NAMES(budget, required);
    field("excusable", self.waivable);
  }
};

/// Keeps one result of each sort, the waivable failures, and other failures up to a quarter of the
/// budget, and counts the rest. The verdict stays what it was, under that policy too.
void abridge(Report& host, const Abridgement& terms);

/// Whether the report, or that of one of its hosts, is.
bool is_abridged(const Report& report);

}  // namespace assay
