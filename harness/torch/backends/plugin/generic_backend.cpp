#include "harness/torch/backends/plugin/generic_backend.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <filesystem>

#include "harness/platform/shared_library.h"
#include "harness/torch/backends/backend.h"
#include "harness/torch/compat/torch_info.h"
#include "harness/torch/distributed/native_group.h"
#include "harness/torch/python/python_group.h"
#include "reports/base/text.h"

namespace assay {
namespace {

class GenericBackend final : public Backend {
 public:
  GenericBackend(at::DeviceType type, VendorParts parts) : type_(type), parts_(std::move(parts)) {}

  [[nodiscard]] at::DeviceType device_type() const override { return type_; }

  BackendInfo probe() override {
    BackendInfo info{.requested = true, .external = true};
    const int count = static_cast<unsigned char>(at::accelerator::deviceCount());
    for (int index = 0; index < count; ++index) info.devices.push_back(describe(index));
    if (count == 0) return info;
    info.amp = has_autocast();
    info.streams = has_streams();
    if (const auto name = group_name(); !name.empty()) info.collectives = {name};
    return info;
  }

  void set_device(at::Device device) override {
    at::globalContext().lazyInitDevice(type_);
    at::accelerator::setDeviceIndex(device.index());
  }

  void synchronize(at::Device device) override {
    at::accelerator::synchronizeDevice(device.index());
  }

  Communicator connect(const Rendezvous& rendezvous, at::Device device) override {
    if (!parts_.make_group) return connect_through_python(group_name(), rendezvous);
    const auto store = open_store(rendezvous);
    return wrap_backend(store, {type_}, c10d::ProcessGroup::CUSTOM,
                        parts_.make_group(store, rendezvous.rank, rendezvous.size, device));
  }

  std::optional<Communicator> connect_subgroup(Rendezvous whole, const std::vector<int>& ranks,
                                               at::Device device) override {
    return parts_.make_group ? Backend::connect_subgroup(whole, ranks, device)
                             : subgroup_through_python(ranks);
  }

  MemoryStats memory_stats(at::Device /*device*/) override {
    return {{}, {kMemoryFields.begin(), kMemoryFields.end()}};
  }

 private:
  [[nodiscard]] std::string type_name() const {
    return c10::DeviceTypeName(type_, /*lower_case=*/true);
  }

  [[nodiscard]] std::string group_name() const {
    return parts_.make_group ? parts_.group_name : default_python_backend(type_name());
  }

  [[nodiscard]] DeviceInfo describe(int index) const {
    const auto said =
        parts_.describe ? parts_.describe(index) : plugin::Device{type_name() + " device"};
    const auto support = [](bool offered) { return offered ? Support::kUnknown : Support::kNone; };
    return {.index = index,
            .name = said.name,
            .uuid = said.uuid,
            .memory_bytes = said.memory_bytes,
            .fp16 = support(said.fp16),
            .bf16 = support(said.bf16),
            .fp64 = support(said.fp64)};
  }

  [[nodiscard]] bool has_autocast() const {
    return at::autocast::is_autocast_available(type_) &&
           c10::Dispatcher::singleton()
               .findSchemaOrThrow("aten::mm", "")
               .hasKernelForDispatchKey(
                   at::autocast::get_autocast_dispatch_key_from_device_type(type_));
  }

  [[nodiscard]] bool has_streams() const try {
    at::globalContext().lazyInitDevice(type_);
    c10::impl::getDeviceGuardImpl(type_)->getStreamFromGlobalPool(device(0));
    return true;
  } catch (const c10::Error&) {
    return false;
  }

  at::DeviceType type_;
  VendorParts parts_;
};

std::vector<std::filesystem::path> device_libraries() {
  std::vector<std::filesystem::path> paths;
  for (const char* name : {"libtorch_hip.so", "libtorch_xpu.so"}) {
    auto path = std::filesystem::path(loaded_torch().root) / "lib" / name;
    if (exists(path)) paths.push_back(std::move(path));
  }
  return paths;
}

}  // namespace

void load_device_libraries() {
  for (const auto& path : device_libraries()) {
    const SharedLibrary library({path}, RTLD_GLOBAL);
    if (!library)
      throw std::runtime_error("LibTorch's device library does not load: " + library.error());
  }
}

bool register_generic_backend(VendorParts parts) {
  // Asking fixes LibTorch's hooks for good, and Gaudi's bridge has yet to register its own.
  if (!c10::is_privateuse1_backend_registered() && device_libraries().empty()) return false;
  const auto type = at::getAccelerator(/*checked=*/false);
  // ROCm poses as CUDA, but its devices are not NVIDIA's.
  const bool rocm = type == at::kCUDA && at::detail::getCUDAHooks().hasROCM();
  if (!type || type == at::kHPU || (type == at::kCUDA && !rocm)) return false;
  const auto name = rocm ? "rocm" : lowercase(c10::DeviceTypeName(*type, /*lower_case=*/true));
  const BackendRegistration registration(name.c_str(),
                                         std::make_unique<GenericBackend>(*type, std::move(parts)));
  return true;
}

}  // namespace assay
