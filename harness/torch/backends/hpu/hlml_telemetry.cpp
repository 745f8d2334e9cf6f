#include "harness/platform/pci.h"
#include "harness/platform/sysfs.h"
#include "harness/torch/backends/hpu/hlml.h"
#include "reports/base/text.h"

namespace assay {
namespace {

void* find_gaudi(const SharedLibrary& hlml, const std::string& address) {
  // The bridge may have started it already, which is an error of no consequence.
  hlml.call("hlml_init");
  const auto count = hlml.number<unsigned>("hlml_device_get_count").value_or(0);
  for (unsigned index = 0; index < count; ++index) {
    void* card = nullptr;
    HlmlPciInfo pci{};
    if (hlml.call("hlml_device_get_handle_by_index", index, &card) == 0 &&
        hlml.call("hlml_device_get_pci_info", card, &pci) == 0 && address == pci.address.data())
      return card;
  }
  return nullptr;
}

Telemetry read_gaudi(const SharedLibrary& hlml, void* card) {
  using Counter = unsigned long long;  // NOLINT(google-runtime-int)
  unsigned unused = 0;
  if (hlml.call("hlml_device_get_temperature", card, 0, &unused) == kHlmlLost)
    return {.lost = "hlml says that the card is lost"};
  Telemetry telemetry{
      .uncorrected = hlml.number<Counter>("hlml_device_get_total_ecc_errors", card,
                                          /*uncorrected*/ 1, /*volatile*/ 0),
      .lifetime_uncorrected =
          hlml.number<Counter>("hlml_device_get_total_ecc_errors", card, 1, /*aggregate*/ 1),
      .pcie_width = hlml.number<unsigned>("hlml_device_get_curr_pcie_link_width", card),
      .pcie_replays = hlml.number<unsigned>("hlml_device_get_pcie_replay_counter", card),
      .temperature = hlml.number<unsigned>("hlml_device_get_temperature", card, /*the die*/ 0),
      .clock = hlml.number<unsigned>("hlml_device_get_clock_info", card, /*the whole chip*/ 0)};
  if (const auto pending =
          hlml.number<unsigned>("hlml_device_get_replaced_rows_pending_status", card))
    telemetry.remap_pending = *pending != 0;
  if (const auto reasons =
          hlml.number<Counter>("hlml_device_get_current_clocks_throttle_reasons", card))
    telemetry.slowdown = {.power_cap = *reasons % 2 == 1, .thermal = *reasons / 2 % 2 == 1};
  if (const auto milliwatts = hlml.number<unsigned>("hlml_device_get_power_usage", card))
    telemetry.power = static_cast<double>(*milliwatts) / 1000;
  return telemetry;
}

}  // namespace

ReadTelemetry open_hlml_telemetry(const DeviceInfo& device) {
  const auto hlml = load_hlml();
  void* card = find_gaudi(hlml, device.bus_id);
  const auto root = system_root(current_environment());
  const auto widest = LinkLimits::lower(
      parse_int(read_attribute(root / "sys/bus/pci/devices" / device.bus_id / "max_link_width")),
      slot_limits(root, device.bus_id).width);
  return [=] {
    auto telemetry = card == nullptr ? Telemetry() : read_gaudi(hlml, card);
    telemetry.pcie_max_width = widest;
    return telemetry;
  };
}

}  // namespace assay
