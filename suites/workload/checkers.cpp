#include "suites/workload/checkers.h"

#include "harness/torch/dispatch/dtype_names.h"
#include "reports/base/text.h"

namespace assay::replay {
namespace {

std::map<std::string, Checker>& checkers() {
  static std::map<std::string, Checker> all;
  return all;
}

}  // namespace

CheckerRegistration::CheckerRegistration(
    const std::vector<std::pair<std::string, Checker>>& entries) {
  for (const auto& [names, checker] : entries) {
    for (const auto& name : split(names, ' ')) checkers()[name] = checker;
  }
}

std::optional<Verification> draw_for_derived_check(Replay& replay) try {
  replay.forget_values();
  covers(std::ranges::all_of(replay.all_inputs(), is_plain, &Input::dtype));
  for (const auto& result : replay.call.results) covers(is_plain(dtype_named(result.dtype)));
  const auto own = checkers().find(replay.call.name());
  return own == checkers().end() ? check_pointwise(replay) : own->second(replay);
} catch (const NoReference&) {
  replay.forget_values();
  return std::nullopt;
}

bool draw_valid_inputs(Replay& replay) {
  const auto dropout = replay.find_number("dropout_p");
  const bool is_derived = draw_for_derived_check(replay).has_value();
  if (!is_derived) draw_for_the_host(replay);
  // A check of attention switches it off.
  if (dropout) replay.set("dropout_p", {.real = dropout});
  return is_derived;
}

}  // namespace assay::replay
