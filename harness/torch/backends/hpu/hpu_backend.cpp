// Intel Gaudi, through the vendor's bridge, which only loads as a Python package.
#include <fmt/format.h>

#include <cstdlib>

#include "harness/torch/backends/backend.h"
#include "harness/torch/backends/hpu/gaudi_inventory.h"
#include "harness/torch/backends/hpu/hlml.h"
#include "harness/torch/python/python.h"
#include "harness/torch/python/python_group.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay {
namespace {

/// Python keeps a copy of the environment.
void set_variable(const char* name, const std::string& value) {
  setenv(name, value.c_str(), 1);
  if (python::is_running())
    python::evaluate(fmt::format("os.environ.update({}={})", name, python::literal(value)));
}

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
    info.versions["bridge"] = python::call(python::kBridge, "version_of", "habana-torch-plugin");
    return info;
  }

  void prepare() override {
    // The bridge's own default differs between releases, and only this one suits stock PyTorch.
    if (std::getenv("PT_HPU_LAZY_MODE") == nullptr) set_variable("PT_HPU_LAZY_MODE", "0");
    lazy_ = value_of(current_environment(), "PT_HPU_LAZY_MODE") != "0";
    python::import_package("habana_frameworks.torch");
  }

  /// The bridge takes its card on first use, by HLS_MODULE_ID. If it cannot have that one, it takes
  /// any other, unless the list of modules is set too (backend/synapse_helpers/device.cpp).
  void claim(const BackendInfo& probed, int index) override {
    const auto module_of = [](const DeviceInfo& device) { return device.details.at("module_id"); };
    set_variable("HLS_MODULE_ID", module_of(probed.device(index)));
    set_variable(kVisibleModules, joined(transformed(probed.devices, module_of), ","));
  }

  void confirm(const DeviceInfo& probed, at::Device /*device*/) override {
    const auto environment = current_environment();
    await_gaudi(probed, environment);
    try {
      python::evaluate("habana_frameworks.torch.hpu.init()");
    } catch (const std::runtime_error& error) {
      await_gaudi(probed, environment);
      throw WrongDevice(
          fmt::format("the Gaudi at {} is operational, but could not be acquired; does "
                      "another process hold it? {}",
                      probed.bus_id, error.what()));
    }
    if (const auto held = held_gaudi(environment); !held.empty())
      require_same_device(probed, {.uuid = probed.uuid, .bus_id = held});
  }

  void seed(at::Device device, uint64_t value) override {
    Backend::seed(device, value);
    python::evaluate(fmt::format("habana_frameworks.torch.hpu.random.manual_seed({})", value));
  }

  void mark_step() override {
    if (lazy_) python::evaluate("habana_frameworks.torch.core.mark_step()");
  }

  void synchronize(at::Device /*device*/) override {
    mark_step();
    python::evaluate("habana_frameworks.torch.hpu.synchronize()");
  }

  Communicator connect(const Rendezvous& rendezvous, at::Device device) override {
    return connect_through_python("hccl", rendezvous, device);
  }

  std::optional<Communicator> connect_subgroup(Rendezvous /*whole*/, const std::vector<int>& ranks,
                                               at::Device device) override {
    return subgroup_through_python(ranks, device);
  }

  MemoryStats memory_stats(at::Device /*device*/) override {
    std::map<std::string, int64_t> given;
    for (const auto field : kMemoryFields) {
      const auto value = python::evaluate(
          fmt::format("habana_frameworks.torch.hpu.memory_stats().get('{}')", field));
      if (value != "None") given.emplace(field, std::stoll(value));
    }
    return MemoryStats::of(given);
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
};

const BackendRegistration kHpu("hpu", std::make_unique<HpuBackend>());

}  // namespace
}  // namespace assay
