// The part that a vendor already has: a device type in LibTorch. This one has two devices whose
// memory is the host's. It moves data itself, leaves arithmetic to LibTorch's fallback, and has no
// mish at all. Nothing here knows of assay.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/library.h>

#include <cstring>

namespace toy {
namespace {

constexpr auto kToy = c10::DeviceType::PrivateUse1;

c10::DeviceIndex& current() {
  thread_local c10::DeviceIndex index = 0;
  return index;
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
  [[nodiscard]] c10::DeviceType type() const override { return kToy; }
  [[nodiscard]] c10::DeviceIndex deviceCount() const noexcept override { return 2; }
  [[nodiscard]] c10::Device getDevice() const override { return {kToy, current()}; }
  void setDevice(c10::Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current() = device.index();
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const auto earlier = getDevice();
    setDevice(device);
    return earlier;
  }
  [[nodiscard]] c10::Stream getStream(c10::Device device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override {}
};

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* block = c10::alloc_cpu(bytes);
    return {block, block, c10::free_cpu, {kToy, current()}};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
};

/// The same memory, as a host tensor.
at::Tensor mapped(const at::Tensor& tensor) {
  return tensor.is_cpu()
             ? tensor
             : at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.dtype());
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                         std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> device, std::optional<bool> /*pinned*/) {
  const c10::OptionalDeviceGuard on_device(device);
  return at::detail::empty_strided_generic(sizes, strides, c10::GetAllocator(kToy),
                                           c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                           c10::dtype_or_default(dtype));
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  const c10::OptionalDeviceGuard on_device(device);
  return at::detail::empty_generic(sizes, c10::GetAllocator(kToy),
                                   c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                   c10::dtype_or_default(dtype), format);
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the operator's signature
const at::Tensor& resize(const at::Tensor& tensor, at::IntArrayRef sizes,
                         std::optional<at::MemoryFormat> /*format*/) {
  if (tensor.sizes() == sizes) return tensor;
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  const auto& storage = tensor.storage();
  const size_t bytes =
      static_cast<size_t>(tensor.storage_offset() + tensor.numel()) * tensor.itemsize();
  if (bytes <= storage.nbytes()) return tensor;
  const c10::DeviceGuard on_device(tensor.device());
  auto larger = storage.allocator()->allocate(bytes);
  if (storage.nbytes() > 0) std::memcpy(larger.get(), storage.data(), storage.nbytes());
  storage.set_data_ptr_noswap(std::move(larger));
  storage.set_nbytes(bytes);
  return tensor;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

at::Tensor copy(const at::Tensor& source, const at::Tensor& target, bool /*non_blocking*/) {
  if (target.numel() > 0) mapped(target).copy_(mapped(source));
  return target;
}

at::Tensor resize_and_copy(const at::Tensor& source, const at::Tensor& target) {
  return copy(source, target.resize_(source.sizes()), false);
}

void fall_back(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  TORCH_CHECK_NOT_IMPLEMENTED(op.operator_name().name != "aten::mish",
                              "Could not run 'aten::mish' on toy");
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

[[maybe_unused]] const bool kRegistered = [] {
  static Allocator allocator;
  static Hooks hooks;
  c10::register_privateuse1_backend("toy");
  c10::SetAllocator(kToy, &allocator);
  at::RegisterPrivateUse1HooksInterface(&hooks);
  return true;
}();

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize);
  library.impl("_copy_from", copy);
  library.impl("_copy_from_and_resize", resize_and_copy);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("unfold", at::native::unfold);
  library.impl("_reshape_alias", at::native::_reshape_alias);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<fall_back>());
}

}  // namespace
}  // namespace toy
