// Reports as text for a terminal. Text from a report never carries an escape sequence there.
#pragma once

#include <string>
#include <vector>

#include "reports/report.h"
#include "reports/verdict.h"

namespace assay {

/// The suites, the failures with their commands, the skips by reason, what was not tested, and
/// last the verdict.
std::string to_terminal(const Report& report, const Summary& summary, bool color);

/// What `assay probe` prints.
std::string to_terminal(const Machine& machine);

/// `n17: cuda:0, cuda:1, LibTorch 2.14.1, level standard, seed 0`
std::string run_heading(const Report& report);

/// `PASS`, with a warning if the devices were simulated or a fault was injected.
std::string verdict_heading(const Report& report, const Summary& summary);

/// `fail clipping.by_norm/dp on cuda:0,cuda:1`
std::string result_heading(const CaseResult& result);

std::vector<std::string> defect_lines(const Report& report);

}  // namespace assay
