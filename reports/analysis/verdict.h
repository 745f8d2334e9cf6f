// Judges a report.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "reports/analysis/answers.h"
#include "reports/analysis/coverage.h"
#include "reports/model/report.h"

namespace assay {

/// A failure, short enough for a reader that stops before `cases`.
struct FailureBrief {
  std::string id;
  std::optional<std::string> host;
  std::vector<std::string> devices;
  Status status = Status::kFail;
  Cause cause = Cause::kUnknown;

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("host", self.host);
    field("devices", self.devices);
    field("status", self.status);
    field("cause", self.cause);
  }

  auto operator<=>(const FailureBrief&) const = default;
};

struct Summary {
  Verdict verdict = Verdict::kIncomplete;
  Answers answers;
  std::vector<std::string> reasons;  ///< Why the verdict is not `pass`.
  StatusCounts counts;               ///< Every status, over all cases.
  StatusCounts configuration;        ///< The part of `counts` that says nothing about hardware.
  std::map<std::string, StatusCounts> suites;
  std::vector<FailureBrief> failures;
  std::vector<std::string> suspects;  ///< The fewest devices that explain what devices caused.
  /// One short line if a device is missing or faulty, and otherwise empty.
  std::string drain_reason;
  std::vector<std::string> not_tested;
  /// By operator, how many cases were skipped for the lack of it, or ran it on the host.
  std::map<std::string, int> unimplemented;
  std::map<std::string, int> host_fallbacks;
  /// How many entries the report's other lists have, so that a reader can tell if some are lost.
  std::optional<std::map<std::string, size_t>> lengths;
  std::vector<Summary> hosts;  ///< Lines up with the hosts of a job.

  static void fields(auto& self, auto&& field) {
    field("reasons", self.reasons);
    field("counts", self.counts);
    field("configuration", self.configuration);
    field("suites", self.suites);
    field("failures", self.failures);
    field("suspects", self.suspects);
    field("drain_reason", self.drain_reason);
    field("not_tested", self.not_tested);
    field("unimplemented", self.unimplemented);
    field("host_fallbacks", self.host_fallbacks);
    field("lengths", self.lengths);
  }
};

/// A pass needs no failure, no violation of the policy and no gap in the coverage.
Summary summarize(const Report& report);

/// For Summary::lengths.
std::map<std::string, size_t> list_lengths(const Report& report);

int exit_code(Verdict verdict);

}  // namespace assay
