// All the cases of this worker.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/protocol/messages.h"
#include "harness/worker/api/axis.h"

namespace assay {

class Context;

/// One index per axis.
using Combination = std::vector<size_t>;

/// A `suite.case`: one function over its axes.
struct Family {
  std::string name;
  std::vector<AxisInfo> axes;
  std::function<void(Context&, const Combination&)> run;
  Requirements needs;
  std::function<Requirements(const Combination&)> further_needs;
  std::function<bool(const Combination&)> is_valid;
  Level level = Level::kSmoke;
  /// If set, the levels sample the combinations (see server/catalog.h), crossing this many axes in
  /// full.
  std::optional<size_t> crossed_axes;
  /// If there are any, `standard` covers only single values and the pairs of these axes, and `deep`
  /// all pairs.
  std::vector<std::pair<size_t, size_t>> paired_axes;
  /// Further combinations for `standard`. Those that are not valid are left out.
  std::function<std::vector<Combination>()> listed;
  CaseKind kind = CaseKind::kCompute;
  bool basic = false;
  bool by_name_only = false;  ///< No level and no pattern selects it.
  /// For a case that is yet to run: work for another thread that fills its shared values.
  std::function<std::function<void()>(Context&, const Combination&)> prepare;
  std::function<ReplayedCall(const Combination&)> call;  ///< For the calls of a workload.
};

/// Sorted by suite, and within a suite in the order of their registration.
const std::vector<Family>& families();

void register_family(Family family);

/// What registers the families of a workload; empty in a worker without that suite.
std::function<void(const WorkloadFile&)>& workload_loader();

/// The text of suites/priorities.txt; empty in a worker without the suites.
std::string& built_in_priorities();

/// The built-in list of known defects, as JSON.
std::string& built_in_defects();

}  // namespace assay
