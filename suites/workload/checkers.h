// Which check a call gets.
#pragma once

#include "suites/workload/replay.h"

namespace assay::replay {

/// A static object of this type gives operators a derived bound. Each entry names them without
/// their overloads, with spaces between.
struct CheckerRegistration {
  explicit CheckerRegistration(const std::vector<std::pair<std::string, Checker>>& entries);
};

/// For every operator that works element by element and has a formula, in any of its forms.
Verification check_pointwise(Replay& replay);

/// For `max` and `min` with a dimension, among others.
Verification check_selection(Replay& replay);

/// Whether its results are a list of like tensors. Of any other operator with no derived check,
/// only the first result counts, since further ones may be a kernel's own business.
bool works_on_lists(const Replay& replay);

/// Against the host's float64 kernel. Throws Unchecked.
Verification check_against_host(Replay& replay);

/// Draws the inputs of a round for the operator's derived check; nothing if it has none for this
/// call.
std::optional<Verification> draw_for_derived_check(Replay& replay);

/// Draws inputs that the call accepts, and computes no reference. Returns whether it has a derived
/// check. Throws Unchecked if there are none.
bool draw_valid_inputs(Replay& replay);

/// Draws inputs for an operator with no derived check, and tries them on the host. Throws
/// Unchecked.
void draw_for_the_host(Replay& replay);

}  // namespace assay::replay
