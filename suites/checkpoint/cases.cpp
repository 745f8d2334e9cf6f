// Distributed checkpoints.
#include "fixtures/axes/python_axes.h"

namespace assay {
namespace {

AxisInfo ways_to_save() { return choices("saving", "sync async"); }

const PythonCases kCheckpointCases("checkpoint/distributed", on_ranks(2),
                                   {
                                       {"saving_changes_nothing",
                                        {choices("layout", "whole ddp fsdp"), ways_to_save(),
                                         choices("when", "before_first_step later")}},
                                       {"resumes",
                                        {choices("layout", "ddp fsdp"), ways_to_save(),
                                         choices("optimizer", "sgd adamw_fused")}},
                                       {"resumes_elsewhere",
                                        {{"change",
                                          {{"2_to_1"},
                                           {"1_to_2"},
                                           {"fsdp_to_tensor"},
                                           {"tensor_to_fsdp", {}, Level::kDeep},
                                           {"2_to_3", on_ranks(3)},
                                           {"4_to_2", on_ranks(4)},
                                           {"2x2_to_4", on_ranks(4), Level::kDeep}}},
                                         {"saving", {{"sync"}, {"async", {}, Level::kDeep}}}}},
                                   });

}  // namespace
}  // namespace assay
