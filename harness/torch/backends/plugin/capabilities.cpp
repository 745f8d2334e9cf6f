#include "harness/torch/backends/plugin/capabilities.h"

#include <ATen/autocast_mode.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <set>

#include "harness/torch/compat/quiet_warnings.h"
#include "harness/torch/dispatch/kernels.h"

namespace assay {
namespace {

/// A breakdown is no refusal: the cases must meet it.
bool accepts(Backend& backend, at::Device device, at::ScalarType dtype) try {
  // A backend that turns one dtype into another may warn of it.
  const QuietWarnings quiet;
  backend.set_device(device);
  const auto values = at::ones({4}, at::kFloat).to(device).to(dtype);
  const auto sum = values + values;
  backend.synchronize(device);
  return sum.scalar_type() == dtype;
} catch (const std::exception& error) {
  return is_breakdown(error);
}

}  // namespace

bool has_autocast(at::DeviceType type) {
  return at::autocast::is_autocast_available(type) && has_autocast_kernel("aten::mm", type);
}

bool can_wait_for(at::Device device) try {
  c10::impl::getDeviceGuardImpl(device.type())->synchronizeDevice(device.index());
  return true;
} catch (const c10::Error& error) {
  if (is_breakdown(error)) throw;
  return false;
}

bool has_streams(at::Device device) try {
  c10::impl::getDeviceGuardImpl(device.type())->getStreamFromGlobalPool(device);
  return true;
} catch (const c10::Error& error) {
  return is_breakdown(error);
}

void drop_refused_formats(Backend& backend, std::vector<DeviceInfo>& devices) {
  for (const auto& [dtype, support] : {std::pair(at::kHalf, &DeviceInfo::fp16),
                                       {at::kBFloat16, &DeviceInfo::bf16},
                                       {at::kDouble, &DeviceInfo::fp64}}) {
    std::set<std::string> refusing;
    std::set<std::string> accepting;
    for (const auto& described : devices) {
      const auto device = backend.device(described.index);
      if (described.*support == Support::kNone || accepting.contains(described.name)) continue;
      const auto accepted = [&](at::ScalarType tried) { return accepts(backend, device, tried); };
      // A refusal stands only if it comes again, after fp32 has worked.
      const bool refuses = !accepted(dtype) && accepted(at::kFloat) && !accepted(dtype);
      (refuses ? refusing : accepting).insert(described.name);
    }
    for (auto& device : devices) {
      if (refusing.contains(device.name) && !accepting.contains(device.name))
        device.*support = Support::kNone;
    }
  }
}

}  // namespace assay
