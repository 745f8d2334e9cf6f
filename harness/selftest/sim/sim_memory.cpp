// The operators that only allocate, view, copy or fill bytes. Every check calls several, and they
// need no host tensors to stand in for the simulated ones.
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/as_strided_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <cstring>

#include "harness/selftest/sim/device_faults.h"
#include "harness/selftest/sim/sim.h"
#include "harness/torch/dispatch/dirty_memory.h"

namespace assay::sim {
namespace {

c10::DispatchKeySet keys_of(std::optional<at::Device> device) {
  return c10::DispatchKeySet(backend_key(c10::device_or_default(device).type()));
}

void require_pageable(std::optional<bool> pinned) {
  TORCH_CHECK(!pinned.value_or(false), "only the host's memory can be pinned");
}

/// No cache hands out the blocks that a case has dirtied, as a GPU's does.
at::Tensor dirtied(at::Tensor tensor) {
  DirtyHostMemory::apply_to(tensor.storage());
  return tensor;
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                 std::optional<bool> pinned, std::optional<at::MemoryFormat> format) {
  require_pageable(pinned);
  const c10::OptionalDeviceGuard guard(device);
  return dirtied(at::detail::empty_generic(sizes, &allocator(), keys_of(device),
                                           c10::dtype_or_default(dtype), format));
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                         std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> device, std::optional<bool> pinned) {
  require_pageable(pinned);
  const c10::OptionalDeviceGuard guard(device);
  return dirtied(at::detail::empty_strided_generic(sizes, strides, &allocator(), keys_of(device),
                                                   c10::dtype_or_default(dtype)));
}

/// Whether its values are one run of bytes, which no injected fault has to see go by.
bool is_plain(const at::Tensor& tensor) {
  return !has_device_fault() && tensor.has_storage() && tensor.numel() > 0 &&
         tensor.is_non_overlapping_and_dense() && !tensor.is_conj() && !tensor.is_neg() &&
         !tensor._is_zerotensor();
}

void copy(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& to = torch::jit::peek(stack, 0, 3).toTensor();
  const auto& from = torch::jit::peek(stack, 1, 3).toTensor();
  if (!is_plain(to) || !is_plain(from) || to.dtype() != from.dtype() ||
      to.sizes() != from.sizes() || to.strides() != from.strides() || to.is_alias_of(from))
    return run_on_host(op, stack);
  std::memcpy(to.mutable_data_ptr(), from.const_data_ptr(), to.nbytes());
  torch::jit::drop(stack, 2);
}

void fill(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& tensor = torch::jit::peek(stack, 0, 2).toTensor();
  if (!is_plain(tensor) || tensor.scalar_type() != at::kByte) return run_on_host(op, stack);
  const uint8_t byte = torch::jit::peek(stack, 1, 2).toScalar().toByte();
  std::memset(tensor.mutable_data_ptr(), byte, tensor.nbytes());
  torch::jit::drop(stack, 1);
}

}  // namespace

void add_memory_kernels(torch::Library& aten) {
  aten.impl("empty.memory_format", empty);
  aten.impl("empty_strided", empty_strided);
  aten.impl("as_strided", at::native::as_strided_tensorimpl);
  aten.impl("copy_", torch::CppFunction::makeFromBoxedFunction<copy>());
  aten.impl("fill_.Scalar", torch::CppFunction::makeFromBoxedFunction<fill>());
}

}  // namespace assay::sim
