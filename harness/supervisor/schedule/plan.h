// Places cases on devices.
#pragma once

#include "harness/supervisor/schedule/reproduction.h"
#include "harness/supervisor/schedule/run_if.h"

namespace assay {

/// A case runs on every selected device: once per disjoint set of as many as it needs, with a last
/// set that overlaps if they do not divide evenly. On logical devices it runs once.
std::vector<WorkItem> plan(const std::vector<CaseSpec>& cases, const Target& target,
                           const std::string& torch_version);

/// The results of work items before they have run: `skip` or `not_run`.
std::vector<CaseResult> initial_results(const std::vector<WorkItem>& items,
                                        const BackendInfo& backend, const Reproducer& reproducer);

bool any_in_python(const std::vector<CaseSpec>& cases);

/// Takes a case that will have no result out of the plan's counts.
void subtract_case(const CaseSpec& spec, Plan& from);

}  // namespace assay
