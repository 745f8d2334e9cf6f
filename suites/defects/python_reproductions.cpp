// The reproductions of python_reproductions.py.
#include "fixtures/axes/python_axes.h"
#include "suites/defects/reproduction.h"

namespace assay {
namespace {

PythonCase in_python(const char* name, const Requirements& needs = {}) {
  return {name, {trigger_or_control().info}, needs};
}

const PythonCases kPythonReproductions(
    "defects/python_reproductions", {},
    {
        in_python("recomputed_dropout_draws_again"),
        in_python("inductor_pools_past_the_end", {.inductor = true}),
        in_python("inductor_drops_a_copy", {.inductor = true}),
        in_python("inductor_shifts_in_place", {.inductor = true}),
        in_python("inductor_overwrites_its_source", {.inductor = true}),
        in_python("inductor_foreach_overwrites_its_source", {.inductor = true}),
        in_python("inductor_foreach_runs_too_early", {.inductor = true}),
        in_python("inductor_foreach_applies_twice", {.inductor = true}),
        in_python("inductor_cannot_flip_a_scalar", {.inductor = true}),
        in_python("inductor_diagonal_scatter_gradient", {.inductor = true}),
        in_python("dtensor_averages_means", on_ranks(2)),
        in_python("dtensor_adds_on_every_rank", on_ranks(2)),
        in_python("dtensor_reuses_a_mask", on_ranks(2)),
        in_python("optimizer_state_dict_takes_a_step"),
    });

}  // namespace
}  // namespace assay
