// Runs the CPU's kernels on simulated tensors in place. Unlike LibTorch's cpu_fallback, which
// copies, this keeps strides, views and undeclared writes, and refuses mixed devices.
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <cstring>
#include <deque>

#include "harness/selftest/sim/device_faults.h"
#include "harness/selftest/sim/sim.h"
#include "harness/torch/compat/quiet_warnings.h"
#include "harness/torch/dispatch/boxed_tensors.h"
#include "harness/torch/training/batch_norm_steps.h"

namespace assay::sim {
namespace {

/// A tensor with the geometry of `like`, over `storage`.
at::Tensor over(const c10::Storage& storage, const at::Tensor& like) {
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(storage), c10::DispatchKeySet(backend_key(storage.device_type())), like.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(),
                                                      like.storage_offset());
  tensor._set_conj(like.is_conj());
  tensor._set_neg(like.is_neg());
  return tensor;
}

at::DataPtr copied_to_device(const c10::Storage& host, at::Device device) {
  const c10::DeviceGuard guard(device);
  auto block = allocator().allocate(host.nbytes());
  if (host.nbytes() > 0) std::memcpy(block.get(), host.data(), host.nbytes());
  return block;
}

/// One call's simulated arguments, each with a host tensor that aliases its memory.
class HostAliases {
 public:
  explicit HostAliases(const c10::OperatorHandle& op) : name_(op.operator_name().name) {}

  c10::IValue to_host(const c10::IValue& value) {
    if (value.isDevice() && !value.toDevice().is_cpu()) {
      note_device(value.toDevice());
      return at::Device(at::kCPU);
    }
    return map_tensors(value, [&](const at::Tensor& tensor) { return alias_of(tensor); });
  }

  /// Passes on any resizing that the kernel did.
  void update_originals() {
    for (const auto& [device, host] : storages_) {
      if (host.data() == device.data()) continue;
      device.set_data_ptr_noswap(copied_to_device(host, device.device()));
      device.set_nbytes(host.nbytes());
    }
    for (const auto& [original, alias] : tensors_) {
      auto* impl = original.unsafeGetTensorImpl();
      const auto storage = device_storage(alias.storage());
      if (!storage.is_alias_of(original.storage())) impl->set_storage_keep_dtype(storage);
      if (alias.sizes() != original.sizes() || alias.strides() != original.strides() ||
          alias.storage_offset() != original.storage_offset()) {
        impl->set_sizes_and_strides(alias.sizes(), alias.strides(), alias.storage_offset());
      }
    }
  }

  c10::IValue to_device(const c10::IValue& value) {
    return map_tensors(value, [&](const at::Tensor& result) {
      for (const auto& [original, alias] : tensors_) {
        if (alias.is_same(result)) return original;
      }
      if (!result.defined() || !device_) return result;
      // Autograd's zeros have no memory to move.
      const auto host =
          result._is_zerotensor() ? at::zeros(result.sizes(), result.scalar_type()) : result;
      auto placed = over(device_storage(host.storage()), host);
      if (!name_.starts_with("aten::empty")) note_use(placed.storage().data());
      return placed;
    });
  }

  void note_duration(double seconds) const {
    if (device_) note_kernel(name_, *device_, other_device_, seconds);
  }

 private:
  void note_device(at::Device device) {
    if (!device.has_index()) device = c10::impl::getDeviceGuardImpl(device.type())->getDevice();
    TORCH_CHECK(crosses_devices() || !device_ || device_ == device, name_,
                ": expected all tensors to be on the same device, but found ",
                device_.value_or(device), " and ", device);
    if (device_ != device) other_device_ = device_;
    device_ = device;
  }

  [[nodiscard]] bool crosses_devices() const { return name_ == "aten::copy_"; }

  at::Tensor alias_of(const at::Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    if (tensor.is_cpu()) {
      // As on a GPU, scalars and indices may stay on the host.
      const bool indexes = !tensor.is_floating_point() &&
                           (name_ == "aten::index" || name_ == "aten::_index_put_impl_");
      TORCH_CHECK(tensor.dim() == 0 || indexes || crosses_devices(), name_,
                  ": expected all tensors to be on the same device, but found a cpu tensor");
      tensors_.emplace_back(tensor, tensor);
      return tensor;
    }
    note_device(tensor.device());
    note_use(tensor.storage().data());
    tensors_.emplace_back(tensor, over(host_storage(tensor.storage()), tensor));
    return tensors_.back().second;
  }

  c10::Storage host_storage(const c10::Storage& device) {
    for (const auto& [known, host] : storages_) {
      if (known.is_alias_of(device)) return host;
    }
    // A collective outlives the call, so the alias keeps the device's memory alive.
    auto block = c10::InefficientStdFunctionContext::makeDataPtr(
        device.mutable_data(), [device](void* /*block*/) {}, at::kCPU);
    storages_.emplace_back(device, c10::Storage(c10::Storage::use_byte_size_t(), device.nbytes(),
                                                std::move(block), c10::GetCPUAllocator(), true));
    return storages_.back().second;
  }

  c10::Storage device_storage(const c10::Storage& host) {
    for (const auto& [device, known] : storages_) {
      if (known.is_alias_of(host)) return device;
    }
    for (const auto& [original, alias] : tensors_) {
      if (original.is_cpu() && original.storage().is_alias_of(host)) return host;
    }
    TORCH_INTERNAL_ASSERT(device_.has_value());
    storages_.emplace_back(c10::Storage(c10::Storage::use_byte_size_t(), host.nbytes(),
                                        copied_to_device(host, *device_), &allocator(), true),
                           host);
    return storages_.back().first;
  }

  const std::string& name_;
  std::optional<at::Device> device_;
  std::optional<at::Device> other_device_;  ///< Of a copy between two.
  std::vector<std::pair<c10::Storage, c10::Storage>> storages_;
  std::vector<std::pair<at::Tensor, at::Tensor>> tensors_;
};

/// Without the time in which others had the processor, for which a device would not be slower.
double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
}

/// The fallback is not asked for operators that have a generic kernel, although for these that
/// kernel needs a vendor's help or is not what a device runs.
constexpr std::array kNotGeneric = {
    "copy_",  "convolution", "convolution_backward", "native_layer_norm", "native_group_norm",
    "resize_"};

}  // namespace

c10::DispatchKey backend_key(at::DeviceType type) {
  return c10::computeDispatchKey(at::kFloat, at::kStrided, at::Device(type));
}

void run_on_host(const c10::OperatorHandle& op, std::vector<c10::IValue>* stack) {
  HostAliases aliases(op);
  const auto first = stack->size() - op.schema().arguments().size();
  for (size_t i = first; i < stack->size(); ++i) (*stack)[i] = aliases.to_host((*stack)[i]);
  // That clock takes a system call.
  const bool is_timed = has_device_fault();
  const double start = is_timed ? thread_seconds() : 0;
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  if (is_timed) aliases.note_duration(thread_seconds() - start);
  aliases.update_originals();
  for (size_t i = first; i < stack->size(); ++i) (*stack)[i] = aliases.to_device((*stack)[i]);
}

void install_kernels(at::DeviceType type) {
  static std::deque<torch::Library> libraries;
  const auto library = [&](const char* space) -> torch::Library& {
    return libraries.emplace_back(torch::Library::IMPL, space, backend_key(type), __FILE__,
                                  __LINE__);
  };
  const auto on_host = torch::CppFunction::makeFromBoxedFunction<run_on_host>;
  // Replacing a kernel draws a warning, which is beside the point here.
  const QuietWarnings quiet;

  library("_").fallback(on_host());
  // Before 2.10, each vendor must say what autograd does with an operator that it has no rule for.
  const auto autograd =
      type == at::kHPU ? c10::DispatchKey::AutogradHPU : c10::DispatchKey::AutogradPrivateUse1;
  if (!c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(autograd)) {
    libraries.emplace_back(torch::Library::IMPL, "_", autograd, __FILE__, __LINE__)
        .fallback(torch::CppFunction::makeFallthrough());
  }
  install_collectives(type);
  auto& aten = library("aten");
  for (const char* name : kNotGeneric) aten.impl(name, on_host());
  // The fallback would serve it, but cases ask whether a backend has this one.
  aten.impl("_fused_adagrad_", on_host());
  if (type == at::kHPU) return;
  add_memory_kernels(aten);
  // As CUDA does and Gaudi does not, so that both of SyncBatchNorm's paths run.
  aten.impl("batch_norm_stats", batch_norm_formulas::stats);
  aten.impl("batch_norm_gather_stats_with_counts", batch_norm_formulas::gather_stats_with_counts);
  aten.impl("batch_norm_elemt", batch_norm_formulas::elemt);
  aten.impl("batch_norm_backward_reduce", batch_norm_formulas::backward_reduce);
  aten.impl("batch_norm_backward_elemt", batch_norm_formulas::backward_elemt);
}

}  // namespace assay::sim
