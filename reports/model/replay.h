// What a report says of a recorded workload.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reports/base/fields.h"
#include "reports/base/names.h"

namespace assay {

/// The suite whose cases are a workload's calls.
constexpr std::string_view kWorkloadSuite = "workload";

/// Whether an id, or the start of a pattern, is of a workload's calls, under any command.
inline bool is_of_a_workload(std::string_view id) {
  return id.starts_with("workload.") || id.starts_with("bench.workload.") ||
         id.starts_with("burn.workload.");
}

/// The workload that a run replayed.
struct WorkloadUse {
  std::string name;    ///< That of a shipped one, or the file's.
  std::string digest;  ///< Of its content.
  std::string torch;   ///< Where it was recorded.
  std::string device;
  bool partial = false;
  std::vector<std::string> unseen;

  ASSAY_FIELDS(name, digest, torch, device, partial, unseen)
};

enum class Bound : uint8_t {
  kDerived,    ///< From the number formats, by the suites' own reference.
  kEstimated,  ///< Around the result of the host's float64 kernel.
  kUnchecked,
};
constexpr auto spellings(Bound /*tag*/) { return spelled("derived", "estimated", "unchecked"); }

struct ReplayedCall {
  std::string text;
  int64_t per_step = 0;
  Bound bound = Bound::kUnchecked;
  /// Of one call here. If it did not run here, that in a recording from a processor.
  std::optional<double> seconds;

  ASSAY_FIELDS(text, per_step, bound, seconds)
};

/// How much of a workload was held to one kind of bound.
struct BoundShare {
  Bound bound = Bound::kUnchecked;
  int64_t distinct = 0;        ///< Results, which a call has on each device.
  double calls = 0;            ///< Shares of the step.
  std::optional<double> time;  ///< Unless the time of some call is unknown.

  ASSAY_FIELDS(bound, distinct, calls, time)
};

}  // namespace assay
