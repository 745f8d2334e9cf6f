// The native half of the stand-ins for vendors' Python packages. Loaded into a worker, it registers
// that worker's simulated devices with LibTorch, as a vendor's library registers its real ones.
#include <ATen/ops/_to_copy_native.h>
#include <torch/library.h>

#include "harness/selftest/sim/sim.h"

namespace {

/// torch_npu/csrc/aten/common/ToKernelNpu.cpp
at::Tensor cast_without_double(const at::Tensor& self, std::optional<at::ScalarType> dtype,
                               std::optional<at::Layout> layout, std::optional<at::Device> device,
                               std::optional<bool> pinned, bool non_blocking,
                               std::optional<at::MemoryFormat> format) {
  if (dtype == at::kDouble && !device.value_or(self.device()).is_cpu()) {
    TORCH_WARN_ONCE("the device has no double, so float takes its place");
    dtype = at::kFloat;
  }
  return at::native::_to_copy(self, dtype, layout, device, pinned, non_blocking, format);
}

/// checkSupportedDataType in torch_npu/csrc/distributed/ProcessGroupHCCL.cpp
void reduce_without_bytes(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                          torch::jit::Stack* stack) {
  const auto tensors = (stack->end() - std::ssize(op.schema().arguments()))->toTensorVector();
  TORCH_CHECK(tensors.front().scalar_type() != at::kByte, "HCCL allreduce: Unsupported data type");
  op.redispatchBoxed(
      keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect),
      stack);
}

}  // namespace

extern "C" {

void standin_register(bool hpu) {
  const auto type = hpu ? at::kHPU : at::kPrivateUse1;
  assay::sim::install_runtime(type);
  assay::sim::install_kernels(type);
  assay::sim::install_autocast(type);
  if (hpu) return;
  static torch::Library aten(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__,
                             __LINE__);
  aten.impl("_to_copy", cast_without_double);
  static torch::Library c10d(torch::Library::IMPL, "c10d", c10::DispatchKey::BackendSelect,
                             __FILE__, __LINE__);
  c10d.impl("allreduce_", torch::CppFunction::makeFromBoxedFunction<reduce_without_bytes>());
}

int64_t standin_memory(int index, const char* field) {
  return assay::sim::memory_stats({at::kPrivateUse1, static_cast<at::DeviceIndex>(index)})
      .known.at(field);
}
}
