// PyTorch Lightning's own Trainer and Fabric. docs/lightning.md maps its tests to these.
#include "fixtures/axes/python_axes.h"

namespace assay {
namespace {

constexpr auto kConfiguration = CaseKind::kConfiguration;

AxisInfo front_ends() { return choices("front", "trainer fabric"); }

/// Lightning refuses its FSDP strategy on a processor.
AxisInfo lightning_strategies() {
  auto fsdp = on_ranks(2);
  fsdp.accelerator = true;
  return {"strategy",
          {{"single"}, {"ddp", on_ranks(2)}, {"model_parallel", on_ranks(2)}, {"fsdp", fsdp}}};
}

/// Its model-parallel strategy refuses the fp16 scaler.
bool takes_precision(const Params& labels) {
  return labels.at("strategy") != "model_parallel" || labels.at("precision") != "16-mixed";
}

/// Trainer cannot clip the shards of FSDP by their norm.
bool can_clip(const Params& labels) {
  return takes_precision(labels) && (labels.at("strategy") != "fsdp" ||
                                     labels.at("front") != "trainer" || labels.at("by") != "norm");
}

const PythonCases kLightningSteps(
    "lightning/steps", {.lightning = true},
    {
        {.name = "dtype_contract",
         .axes = {front_ends(), lightning_strategies(), training_precisions()},
         .where = takes_precision},
        {"gradients_unscaled",
         {front_ends(), choices("accumulation", "1 2")},
         {.ranks = 2, .fp16 = true, .amp = true, .collective = "any"}},
        {"fused_parity_with_scaler",
         {front_ends(), choices("optimizer", "adamw adamw_fused")},
         {.fp16 = true, .amp = true}},
        {.name = "clipping",
         .axes = {front_ends(), lightning_strategies(), choices("by", "norm value"),
                  training_precisions()},
         .crossed_axes = 3,
         .where = can_clip},
        {"ddp_options",
         {choices("option",
                  "bucket_cap_mb gradient_as_bucket_view static_graph find_unused_parameters")},
         on_ranks(2)},
        {"tensor_parallel", {front_ends()}, on_ranks(2)},
        {"data_parallel", {}, {.min_cuda_gpus = 2, .devices_in_one_process = true}},
        {"sync_batchnorm", {}, {.ranks = 2, .accelerator = true, .collective = "any"}},
    });

const PythonCases kLightningStages(
    "lightning/stages", {.lightning = true},
    {
        {"all_stages", {lightning_strategies(), choices("fits", "fit inference_only")}},
        {"converges", {full_and_bf16()}},
        {"checkpoint_round_trip", {lightning_strategies()}},
        {"multiple_optimizers"},
    });

const PythonCases kLightningConnector(
    "lightning/connector", {.lightning = true},
    {
        {.name = "selects", .axes = {front_ends()}, .kind = kConfiguration},
        {.name = "keeps_custom_plugins", .axes = {front_ends()}, .kind = kConfiguration},
        {.name = "dp_ranks", .kind = kConfiguration},
        {"accelerator"},
    });

}  // namespace
}  // namespace assay
