// Names the hardware that is at fault.
#pragma once

#include <span>

#include "reports/model/summary.h"

namespace assay {

/// A failure whose cause is `device` implicates its set of devices. These are the fewest that leave
/// no such set unexplained; devices that only ever fail together are named together.
std::vector<std::string> find_suspects(const std::vector<FailureBrief>& failures);

/// Whether the case was run again, and failed in the same way.
bool is_repeatable(const CaseResult& failure);

/// The probe's first finding of a device that is lost; empty if there is none.
std::string lost_hardware(const Report& report);

/// One line for each host that has a drain reason. It begins with the host's name, unless the
/// reports are all of one host and of no job.
std::vector<std::string> drain_lines(std::span<const Report> reports,
                                     std::span<const Summary> summaries);

/// For a scheduler. Empty unless a device is missing or faulty.
std::string drain_reason(const Report& report, const Summary& summary);

}  // namespace assay
