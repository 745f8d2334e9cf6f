// What changed from one report to another.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "reports/model/report.h"

namespace assay {

/// What became of a case id on all devices together: the last of these that holds for any.
enum class CaseState : uint8_t { kMissing, kPass, kSkip, kOnHost, kNotRun, kKnown, kWrong };
constexpr auto spellings(CaseState /*tag*/) {
  return spelled("missing", "pass", "skip", "host fallback", "not run", "known", "fail");
}

struct CaseSummary {
  CaseState state = CaseState::kMissing;
  double margin = 0;
  std::string dtype;
  std::string defect;
  size_t passes = 0;
  size_t failures = 0;
  CaseKind kind = CaseKind::kCompute;
  bool has_run = false;  ///< To an outcome that was not the environment's doing.
};

using CaseSummaries = std::map<std::string, CaseSummary>;

CaseSummaries summarize_cases(const Report& report);

struct CaseChange {
  std::string id;
  CaseState before = CaseState::kMissing;
  CaseState after = CaseState::kMissing;
  std::optional<double> margin;  ///< Of a wrong result: its worst error over its bound.

  ASSAY_FIELDS(id, before, after, margin)
};

/// The worst margin of one `suite.case` and dtype, over the ids that both reports pass.
struct MarginPair {
  std::string family;
  std::string dtype;
  double before = 0;
  double after = 0;

  static void fields(auto& self, auto&& field) {
    field("case", self.family);
    ASSAY_OWN_NAMES(dtype, before, after);
  }
};

/// The medians over the devices.
struct BenchmarkRatio {
  std::string id;
  std::string unit;
  double before = 0;
  double after = 0;
  double ratio = 0;
  bool within_noise = false;
  bool slowest_is_slower = false;      ///< The slowest device, beyond the noise.
  bool measured_alike = false;         ///< With as many devices and threads.
  std::vector<std::string> slower_on;  ///< The devices that are slower beyond the noise.

  ASSAY_FIELDS(id, unit, before, after, ratio, within_noise, slowest_is_slower, measured_alike,
               slower_on)
};

struct Changes {
  size_t compared = 0;            ///< The ids that both have run.
  size_t passed_over = 0;         ///< Those that the first has run and the other was not asked for.
  std::vector<std::string> gaps;  ///< Why the comparison cannot pass, even with no regression.
  std::vector<std::string> limits;       ///< Why not everything could be compared.
  std::vector<std::string> regressions;  ///< One line for each kind.
  std::vector<CaseChange> newly_failing;
  std::vector<CaseChange> went_missing;
  std::vector<CaseChange> newly_passing;
  std::vector<MarginPair> margins;
  std::vector<BenchmarkRatio> benchmarks;

  ASSAY_FIELDS(compared, passed_over, gaps, limits, regressions, newly_failing, went_missing,
               newly_passing, margins, benchmarks)
};

Changes compare_reports(const Report& before, const Report& after);

}  // namespace assay
