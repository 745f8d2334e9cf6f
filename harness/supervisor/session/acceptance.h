// The supervisor's side of `assay accept`: the suites, the benchmarks and a burn-in, in a set time.
#pragma once

#include "harness/supervisor/session/time_limit.h"

namespace assay {

/// When each stage is to end.
class Timetable {
 public:
  /// `in_job` leaves time between the benchmarks and the burn-in for the cases across hosts.
  Timetable(Clock::time_point start, double duration, bool in_job)
      : start_(start), duration_(duration), in_job_(in_job) {}

  [[nodiscard]] Clock::time_point end_of(Program stage) const;

  /// Makes the execution that of a burn-in for the time that is left.
  void give_the_rest_to(Execution& burn_in) const;

 private:
  Clock::time_point start_;
  double duration_;
  bool in_job_;
};

/// The cases of one stage.
std::vector<CaseSpec> cases_of_stage(const std::vector<CaseSpec>& cases, Program stage);

}  // namespace assay
