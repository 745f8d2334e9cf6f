// Faults that the Python suites must catch: in the kernels and collectives beneath them, and in
// PyTorch's Python itself.
#include <bit>

#include "harness/selftest/faults/actions.h"
#include "harness/torch/python/python.h"
#include "harness/worker/api/faults.h"
#include "reports/base/text.h"

namespace assay::injection {
namespace {

const FaultRegistration kFaultsBeneathPython({
    among(2, {"sharding.gradients_travel_in_bf16", "c10d::_reduce_scatter_base_",
              carries_in_bf16("input_tensor"), "sharding.on_all_devices"}),
    among(2, {"tensor_parallel.partial_sums_travel_in_bf16", "c10d::allreduce_",
              in_dtype(at::kFloat, "tensors", carries_in_bf16("tensors")),
              "tensor_parallel.operators/products/*"}),
    among(2, {"pipeline.activations_travel_in_bf16", "c10d::send",
              in_dtype(at::kFloat, "tensors", carries_in_bf16("tensors")),
              "pipeline.trains/gpipe/2/*"}),
    {"lightning.unscale_skips_tail", "aten::_amp_foreach_non_finite_check_and_unscale_",
     skips_tail("self"), "lightning.dtype_contract/*/single/16_mixed"},
});

/// Each is the function of python_faults.py that has its name, without the suite.
struct PythonFaults {
  explicit PythonFaults(const std::vector<FaultInfo>& faults) {
    for (const auto& fault : faults) {
      register_fault(fault, [function = without_suite(fault.name)](at::DeviceType /*type*/) {
        // Other groups run no Python.
        if (!python::is_running()) return;
        python::call("assay.harness.selftest.faults.python_faults", "install", function,
                     std::bit_cast<uintptr_t>(&note_fault_fired));
      });
    }
  }
};

const PythonFaults kFaultsInPython({
    {"compile.inductor_ignores_a_flip", "compile.cache"},
    {"compile.autograd_ignores_a_roll", "compile.generated/aot_eager/*"},
    {"recompute.generator_is_not_restored", "recompute.layer"},
    {"recompute.autocast_is_forgotten", "recompute.layer/reentrant/*"},
    {"checkpoint.saved_bit_flips", "checkpoint.resumes", "", 2},
    {"lightning.clips_before_unscaling", "lightning.clipping/trainer/single/*/16_mixed"},
});

}  // namespace
}  // namespace assay::injection
