// FSDP2 and HSDP.
#include "fixtures/axes/python_axes.h"

namespace assay {
namespace {

AxisInfo sharding_meshes() {
  return {"mesh", {{"fsdp", on_ranks(2)}, {"fsdp_on_3", on_ranks(3)}, {"hsdp", on_ranks(4)}}};
}

const PythonCases kShardingCases(
    "sharding/fsdp", {},
    {
        {.name = "trains",
         .axes = {sharding_meshes(), choices("model", "mlp convolutional tied"), full_and_bf16(),
                  choices("option", "plain keeps_weights accumulates offloads frozen unused"),
                  choices("optimizer", "sgd adamw_foreach adamw_fused")},
         .crossed_axes = 0},
        {.name = "on_all_devices",
         .needs = {.min_devices = 2, .rank_per_device = true, .collective = "any"}},
        {"clips", {sharding_meshes(), choices("norm", "2 inf")}},
        {"scaler",
         {sharding_meshes(), choices("optimizer", "sgd adamw_fused")},
         {.fp16 = true, .amp = true}},
    });

}  // namespace
}  // namespace assay
