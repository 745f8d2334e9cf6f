#include "harness/supervisor/session/acceptance.h"

#include <algorithm>
#include <array>

namespace assay {

Clock::time_point Timetable::end_of(Program stage) const {
  // The last twentieth is for the readings and the report.
  constexpr std::array kAlone = {0.4, 0.6, 0.95};
  constexpr std::array kInJob = {0.3, 0.45, 0.95};
  const Seconds time(duration_ * (in_job_ ? kInJob : kAlone).at(static_cast<size_t>(stage)));
  return start_ + std::chrono::duration_cast<Clock::duration>(time);
}

void Timetable::give_the_rest_to(Execution& burn_in) const {
  constexpr double kLeastShare = 0.2;
  const auto end = end_of(Program::kBurn);
  burn_in.schedule.deadline = end;
  burn_in.options.duration = std::max(Seconds(end - Clock::now()).count(), kLeastShare * duration_);
}

std::vector<CaseSpec> cases_of_stage(const std::vector<CaseSpec>& cases, Program stage) {
  std::vector<CaseSpec> own;
  std::ranges::copy_if(cases, std::back_inserter(own),
                       [&](const CaseSpec& spec) { return program_of(spec.id) == stage; });
  return own;
}

}  // namespace assay
