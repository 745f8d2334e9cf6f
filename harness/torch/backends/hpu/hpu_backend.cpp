// Intel Gaudi, through the vendor's bridge, which only loads as a Python package.
#include <fmt/format.h>

#include <cstdlib>
#include <utility>

#include "harness/torch/backends/backend.h"
#include "harness/torch/backends/hpu/gaudi_inventory.h"
#include "harness/torch/backends/hpu/hlml.h"
#include "harness/torch/python/python.h"
#include "harness/torch/python/python_group.h"
#include "reports/base/errors.h"

namespace assay {
namespace {

class HpuBackend final : public Backend {
 public:
  [[nodiscard]] at::DeviceType device_type() const override { return at::kHPU; }

  /// A process has one card, which the bridge always calls hpu:0.
  [[nodiscard]] at::Device device(int /*index*/) const override { return {at::kHPU, 0}; }

  BackendInfo probe() override {
    auto info = take_gaudi_inventory(current_environment());
    info.one_device_per_process = true;
    info.external = true;
    if (info.devices.empty()) return info;
    try {
      prepare();
    } catch (const BadInput& error) {
      info.reason = fmt::format("the Gaudi bridge does not load: {}", error.what());
      return info;
    }
    info.amp = true;
    info.collectives = {"hccl"};
    info.settings["mode"] = lazy_ ? "lazy" : "eager";
    info.versions["bridge"] =
        python::evaluate("getattr(habana_frameworks.torch, '__version__', 'unknown')");
    return info;
  }

  void prepare() override {
    // The bridge's own default differs between releases, and only this one suits stock PyTorch.
    setenv("PT_HPU_LAZY_MODE", "0", /*overwrite=*/0);
    lazy_ = value_of(current_environment(), "PT_HPU_LAZY_MODE") != "0";
    python::import_module("habana_frameworks.torch");
  }

  /// The bridge takes its card on first use, by this variable.
  void claim(const DeviceInfo& device) override {
    const auto& module = device.details.at("module_id");
    setenv("HLS_MODULE_ID", module.c_str(), 1);
    if (python::is_running())
      python::evaluate(fmt::format("os.environ.update(HLS_MODULE_ID={})", python::literal(module)));
  }

  void mark_step() override {
    if (lazy_) python::evaluate("habana_frameworks.torch.core.mark_step()");
  }

  void synchronize(at::Device /*device*/) override {
    python::evaluate("habana_frameworks.torch.hpu.synchronize()");
  }

  Communicator connect(const Rendezvous& rendezvous, at::Device /*device*/) override {
    return connect_through_python("hccl", rendezvous);
  }

  std::optional<Communicator> connect_subgroup(Rendezvous /*whole*/, const std::vector<int>& ranks,
                                               at::Device /*device*/) override {
    return subgroup_through_python(ranks);
  }

  MemoryStats memory_stats(at::Device device) override {
    // The bridge has no statistics until it has a card.
    if (!std::exchange(has_card_, true)) at::empty({1}, device);
    MemoryStats stats;
    for (const auto field : kMemoryFields) {
      const auto value = python::evaluate(
          fmt::format("habana_frameworks.torch.hpu.memory_stats().get('{}')", field));
      if (value == "None") {
        stats.unknown.emplace_back(field);
      } else {
        stats.known[std::string(field)] = std::stoll(value);
      }
    }
    return stats;
  }

  std::optional<int64_t> free_memory(at::Device device) override {
    const auto known = memory_stats(device).known;
    if (!known.contains("Limit") || !known.contains("InUse")) return std::nullopt;
    return known.at("Limit") - known.at("InUse");
  }

  ReadTelemetry open_telemetry(const DeviceInfo& device) override {
    return open_hlml_telemetry(device);
  }

 private:
  bool lazy_ = false;
  bool has_card_ = false;
};

const BackendRegistration kHpu("hpu", std::make_unique<HpuBackend>());

}  // namespace
}  // namespace assay
