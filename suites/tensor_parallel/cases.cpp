// DTensor, and the kinds of parallelism that are built on it.
#include "fixtures/axes/python_axes.h"

namespace assay {
namespace {

bool size_matters(const Params& labels) {
  return labels.at("size") == "uneven" || labels.at("placement") == "rows" ||
         labels.at("placement") == "columns";
}

const PythonCases kDTensorCases(
    "tensor_parallel/dtensor", on_ranks(2),
    {
        {"redistribute",
         {{"mesh", {{"2"}, {"3", on_ranks(3)}, {"2x2", on_ranks(4)}}},
          {"size", {{"even", {}, Level::kDeep}, {"uneven"}, {"tiny", {}, Level::kDeep}}}}},
        {.name = "operators",
         .axes = {choices("kind", "pointwise reductions products movement normalizations losses"),
                  choices("placement", "replicate rows columns partial"),
                  choices("size", "even uneven")},
         .where = size_matters},
        {"gathers_twice"},
        {"writes_through_a_slice"},
    });

const PythonCases kParallelLayerCases(
    "tensor_parallel/layers", on_ranks(2),
    {
        {"transformer",
         {{"split",
           {{"column_row"},
            {"sequence"},
            {"with_fsdp", on_ranks(4), Level::kDeep},
            {"sequence_with_fsdp", on_ranks(4)}}},
          full_and_bf16()}},
        {"parallel_loss", {choices("variant", "plain ignored weighted sum")}},
        {"context", {choices("mask", "causal none"), choices("rotation", "allgather alltoall")}},
        {"experts", {choices("routing", "random one_expert")}},
    });

}  // namespace
}  // namespace assay
