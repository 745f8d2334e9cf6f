// Simulated devices under the name `rocm` or `xpu`, as STANDIN_VENDOR says, and the functions of
// hip_runtime_api.h that describe AMD's. No LibTorch for either vendor takes part.
#include <ATen/detail/XPUHooksInterface.h>
#include <ATen/ops/_to_copy_native.h>
#include <torch/library.h>

#include <cstdio>
#include <cstring>
#include <memory>

#include "harness/include/assay/plugin.h"
#include "harness/selftest/sim/sim.h"
#include "tests/standins/gpu_cards.h"

namespace {

struct XpuHooks final : at::XPUHooksInterface {
  void init() const override {}
};

/// An Arc A-series GPU refuses any kernel with a double in it, with an exception of SYCL's.
at::Tensor cast_without_double(const at::Tensor& self, std::optional<at::ScalarType> dtype,
                               std::optional<at::Layout> layout, std::optional<at::Device> device,
                               std::optional<bool> pinned, bool non_blocking,
                               std::optional<at::MemoryFormat> format) {
  const char* only = std::getenv("STANDIN_NO_FP64_ON");
  if (dtype == at::kDouble && self.is_xpu() &&
      (only == nullptr || *only - '0' == self.get_device()))
    throw std::runtime_error("Required aspect fp64 is not supported on the device");
  return at::native::_to_copy(self, dtype, layout, device, pinned, non_blocking, format);
}

char card(int index) { return standin::cards().at(static_cast<size_t>(index)); }

}  // namespace

ASSAY_PLUGIN(registry) {
  const char* given = std::getenv("STANDIN_VENDOR");
  const std::string vendor = given == nullptr ? "rocm" : given;
  const auto type = vendor == "xpu" ? at::kXPU : at::kPrivateUse1;
  if (type == at::kXPU) {
    // LibTorch has chosen its hooks by now, so they are replaced where they lie.
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast)
    new (const_cast<at::XPUHooksInterface*>(&at::detail::getXPUHooks())) XpuHooks();
    static torch::Library aten(torch::Library::IMPL, "aten", c10::DispatchKey::XPU, __FILE__,
                               __LINE__);
    aten.impl("_to_copy", cast_without_double);
  } else {
    c10::register_privateuse1_backend(vendor);
  }
  assay::sim::install_runtime(type);
  assay::sim::install_kernels(type);
  registry.add_device_type(vendor, [] { return static_cast<int>(standin::cards().size()); });
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int hipGetDeviceCount(int* count) {
  *count = static_cast<int>(standin::cards().size());
  return 0;
}

int hipDeviceGetName(char* name, int length, int /*device*/) {
  std::snprintf(name, static_cast<size_t>(length), "AMD Instinct (simulated)");
  return 0;
}

int hipDeviceGetPCIBusId(char* address, int length, int device) {
  std::snprintf(address, static_cast<size_t>(length), "0000:1%c:00.0", card(device));
  return 0;
}

/// Sixteen characters, with no zero after them.
int hipDeviceGetUuid(void* uuid, int device) {
  std::memset(uuid, card(device), 16);
  return 0;
}

int hipDeviceTotalMem(size_t* bytes, int /*device*/) {
  *bytes = size_t{192} << 30U;
  return 0;
}

int hipMemGetInfo(size_t* free, size_t* total) {
  *free = size_t{1280} << 20U;
  return hipDeviceTotalMem(total, 0);
}
}
// NOLINTEND(readability-identifier-naming)
