// Pipeline parallelism.
#include "fixtures/axes/python_axes.h"

namespace assay {
namespace {

bool has_enough_layers(const Params& labels) {
  return labels.at("schedule") != "interleaved" || labels.at("ranks") == "2";
}

const PythonCases kPipelineCases("pipeline/schedules", {},
                                 {
                                     {.name = "trains",
                                      .axes = {choices("schedule", "gpipe 1f1b interleaved"),
                                               {"ranks", {{"2", on_ranks(2)}, {"4", on_ranks(4)}}},
                                               choices("model", "mlp transformer"),
                                               choices("microbatches", "4 6")},
                                      .crossed_axes = 2,
                                      .where = has_enough_layers},
                                 });

}  // namespace
}  // namespace assay
