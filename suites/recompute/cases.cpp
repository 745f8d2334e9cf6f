// Activation checkpointing.
#include "fixtures/axes/python_axes.h"

namespace assay {
namespace {

AxisInfo recompute_forms() { return choices("form", "reentrant non_reentrant selective"); }

const PythonCases kRecomputeCases(
    "recompute/activations", {},
    {
        {"layer",
         {recompute_forms(),
          choices("layer",
                  "dropout channel_dropout attention_dropout gumbel noise batch_norm nested"),
          training_precisions()}},
        {"model", {recompute_forms(), choices("model", "mlp convolutional tied"), full_and_bf16()}},
        {"running_statistics", {choices("form", "reentrant non_reentrant")}},
    });

}  // namespace
}  // namespace assay
