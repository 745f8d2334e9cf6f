// torch.compile.
#include "fixtures/axes/python_axes.h"

namespace assay {
namespace {

/// `aot_eager` stops before Inductor, so what fails with it is the fault of Dynamo or AOTAutograd.
AxisInfo compilers() { return {"compiler", {{"aot_eager"}, {"inductor", {.inductor = true}}}}; }

AxisInfo program_batches() {
  constexpr int kBatches = 12;
  AxisInfo axis{"batch"};
  for (int batch = 0; batch < kBatches; ++batch)
    axis.points.push_back(
        {std::to_string(batch), {}, batch == 0 ? Level::kStandard : Level::kDeep});
  return axis;
}

/// Inductor takes a second for each kernel, and autocast doubles their number.
AxisInfo compiled_models(Level mlp, Level others) {
  return {"model", {{"mlp", {}, mlp}, {"convolutional", {}, others}, {"tied", {}, others}}};
}

const PythonCases kProgramCases(
    "compile/programs", {},
    {
        {"generated", {compilers(), choices("mode", "inference training"), program_batches()}},
        {"idioms", {compilers(), choices("kind", "updates overlaps pooling scattering")}},
    });

const PythonCases kCompiledModelCases(
    "compile/models", {},
    {
        {"model", {compilers(), compiled_models(Level::kDeep, Level::kStandard)}},
        {"mixed_precision",
         {compilers(), compiled_models(Level::kStandard, Level::kDeep)},
         {.bf16 = true, .amp = true}},
        {"optimizer",
         {compilers(), {"optimizer", {{"sgd_foreach", {}, Level::kDeep}, {"adamw_foreach"}}}}},
        {"cuda_graphs", {}, {.min_cuda_gpus = 1, .inductor = true}},
    });

const PythonCases kCompilerFeatureCases(
    "compile/features", {},
    {
        {"dynamic_shapes", {compilers()}},
        {"memory_budget", {compilers(), {"budget", {{"0"}, {"0.5", {}, Level::kDeep}, {"1"}}}}},
        {"cache", {}, {.inductor = true}},
        {"flex_attention", {}, {.inductor = true}},
    });

}  // namespace
}  // namespace assay
