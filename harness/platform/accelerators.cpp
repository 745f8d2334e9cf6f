#include "harness/platform/accelerators.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/platform/sysfs.h"
#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr unsigned kIntel = 0x8086;

/// Instinct cards up to the MI250 are displays without VGA. So are the graphics of some
/// processors, whose ids lie outside this range.
bool is_instinct(const PciDevice& card) {
  return card.base_class == kPciProcessingAccelerator ||
         (card.base_class == kPciDisplay && card.subclass == 0x80 && card.device >= 0x6000 &&
          card.device < 0x8000);
}

/// The graphics of an Intel processor always have this address.
bool is_in_a_slot(const PciDevice& card) { return !card.address.starts_with("0000:00:02."); }

const std::vector<AcceleratorVendor>& vendors() {
  static const std::vector<AcceleratorVendor> kAll = {
      {"rocm",
       0x1002,
       is_instinct,
       "",
       {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
        "GPU_DEVICE_ORDINAL"}},
      {"xpu",
       kIntel,
       [](const auto& card) { return card.base_class == kPciDisplay && is_in_a_slot(card); },
       "",
       {"ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR"}},
      // Huawei's management controllers are displays, and its processors' ZIP engines have lower
      // ids.
      {"npu",
       0x19e5,
       [](const auto& card) {
         return card.base_class == kPciProcessingAccelerator && card.device >= 0xd000;
       },
       "/dev/davinci[0-9]*",
       {"ASCEND_RT_VISIBLE_DEVICES"}},
      {"musa", 0x1ed5, &PciDevice::is_display_or_accelerator, "", {"MUSA_VISIBLE_DEVICES"}},
      // Google's and Amazon's other cards are those of the network, the disks and the display.
      {"xla",
       0x1ae0,
       [](const auto& card) {
         return card.base_class == kPciUnassigned || card.base_class == kPciProcessingAccelerator;
       },
       "/dev/accel[0-9]*",
       {"TPU_VISIBLE_CHIPS"}},
      {"neuron",
       0x1d0f,
       [](const auto& card) {
         return card.base_class == kPciSystemPeripheral && card.device >> 12U == 7;
       },
       "/dev/neuron[0-9]*",
       {"NEURON_RT_VISIBLE_CORES"}}};
  return kAll;
}

bool is_card_of(const AcceleratorVendor& vendor, const PciDevice& card) {
  return card.vendor == vendor.pci_vendor && vendor.is_accelerator(card);
}

/// Of any vendor but those who give that class to FPGAs, to parts of a processor, or to cards that
/// are told apart elsewhere.
bool is_processing_accelerator(const PciDevice& card) {
  constexpr std::array<unsigned, 7> kOthers = {kIntel, 0x19e5, 0x1022, 0x10ee,
                                               0x1172, 0x1da3, 0x10de};
  return card.base_class == kPciProcessingAccelerator && !contains(kOthers, card.vendor);
}

/// With the cards of any model that the backend shows, such as a Radeon.
std::vector<PciDevice> cards_of(const BackendInfo& info,
                                const std::optional<AcceleratorVendor>& vendor,
                                const std::filesystem::path& root) {
  auto cards = pci_devices(root);
  std::set<std::pair<unsigned, unsigned>> shown;
  for (const auto& card : cards) {
    if (std::ranges::count(info.devices, card.address, &DeviceInfo::bus_id) > 0)
      shown.emplace(card.vendor, card.device);
  }
  std::erase_if(cards, [&](const PciDevice& card) {
    return !shown.contains({card.vendor, card.device}) &&
           !(vendor ? is_card_of(*vendor, card) : is_processing_accelerator(card));
  });
  return cards;
}

bool has_granted_render_node(const std::filesystem::path& root, const PciDevice& card) {
  return std::ranges::any_of(
      matching(root / "sys/bus/pci/devices" / card.address / "drm", "renderD*"),
      [&](const auto& node) {
        return is_granted_file(root / "dev/dri" / node.filename(), O_RDWR);
      });
}

/// Whether a variable chooses among the devices. If so, all that it names must be shown.
bool is_chosen_by_variable(BackendInfo& info, const AcceleratorVendor& vendor,
                           const Environment& environment) {
  bool is_chosen = false;
  // One list may choose from another, so the shortest holds.
  std::map<size_t, std::string> lists;
  for (const auto& name : vendor.visibility_variables) {
    auto entries = split(value_of(environment, name), ',');
    std::erase_if(entries, [](const auto& entry) { return trimmed(entry).empty(); });
    // Intel's selector also reads `level_zero:*` or `level_zero:gpu`, which hide no GPU.
    const auto names_a_device = [](const std::string& entry) {
      return entry.find_first_of("0123456789") != std::string::npos;
    };
    if (std::ranges::none_of(entries, names_a_device)) continue;
    is_chosen = true;
    if (environment.at(name).find_first_of(":*") == std::string::npos && !contains(entries, "-1"))
      lists.emplace(entries.size(), name);
  }
  if (!lists.empty() && lists.begin()->first > info.devices.size()) {
    info.add_misconfiguration(fmt::format(
        "{} names {}, but LibTorch shows {}; correct the list, or look for the device",
        lists.begin()->second, counted(lists.begin()->first, "device"), info.devices.size()));
  }
  return is_chosen;
}

void find_hidden_devices(BackendInfo& info, const AcceleratorVendor& vendor,
                         const std::vector<PciDevice>& cards, const std::filesystem::path& root) {
  constexpr const char* kRemedy = "see the kernel's log, and reset it or reboot";
  const bool has_addresses = std::ranges::count(info.devices, "", &DeviceInfo::bus_id) == 0;
  size_t granted = 0;
  if (!vendor.device_files.empty()) {
    for (const auto& file :
         matching(root, std::filesystem::path(vendor.device_files).relative_path()))
      granted += is_granted_file(file, O_RDONLY) ? 1 : 0;
  } else {
    for (const auto& card : cards) {
      if (!card.responds || !has_granted_render_node(root, card)) continue;
      if (!has_addresses) {
        ++granted;
      } else if (std::ranges::count(info.devices, card.address, &DeviceInfo::bus_id) == 0) {
        info.findings.push_back(fmt::format(
            "the device at {} is granted to this process, but LibTorch does not show it; {}",
            card.address, kRemedy));
      }
    }
  }
  if (granted > info.devices.size()) {
    info.findings.push_back(fmt::format(
        "{} are granted to this process, but LibTorch shows {}; find the missing one, {}",
        counted(granted, "device"), info.devices.size(), kRemedy));
  }
}

}  // namespace

std::optional<AcceleratorVendor> vendor_of_backend(const std::string& backend) {
  const auto found = std::ranges::find(vendors(), backend, &AcceleratorVendor::backend);
  return found == vendors().end() ? std::nullopt : std::optional(*found);
}

AcceleratorVendor declared_vendor(unsigned pci_vendor, const std::string& device_files,
                                  const std::string& visibility_variable) {
  const auto known = std::ranges::find(vendors(), pci_vendor, &AcceleratorVendor::pci_vendor);
  return {"",
          pci_vendor,
          known == vendors().end() ? &PciDevice::is_display_or_accelerator : known->is_accelerator,
          device_files,
          {visibility_variable}};
}

void count_against_bus(BackendInfo& info, const std::optional<AcceleratorVendor>& vendor,
                       const Environment& environment) {
  const auto root = system_root(environment);
  const auto cards = cards_of(info, vendor, root);
  info.on_bus = static_cast<int>(cards.size());
  std::set<std::string> drivers;
  for (const auto& card : cards) drivers.insert(card.driver);
  for (const auto& driver : drivers) {
    // vfio-pci hands a card to a virtual machine.
    if (!driver.empty() && driver != "vfio-pci")
      add_new(info.findings, dropped_cards(cards, driver));
  }
  // With no device at all, the software is the likelier cause, and the run cannot pass anyway.
  if (vendor && !info.devices.empty() && !is_chosen_by_variable(info, *vendor, environment))
    find_hidden_devices(info, *vendor, cards, root);
}

std::vector<std::string> visibility_variables() {
  // Those of the two vendors that have inventories of their own.
  std::vector<std::string> names = {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES",
                                    "HABANA_VISIBLE_DEVICES", "HABANA_VISIBLE_MODULES"};
  for (const auto& vendor : vendors()) add_new(names, vendor.visibility_variables);
  return names;
}

std::string foreign_accelerator(const Environment& environment) {
  for (const auto& card : listed_pci_devices(system_root(environment))) {
    const auto vendor =
        std::ranges::find_if(vendors(), [&](const auto& one) { return is_card_of(one, card); });
    if (vendor == vendors().end() && !is_processing_accelerator(card)) continue;
    return fmt::format("an accelerator at {} (PCI id {:04x}:{:04x}{})", card.address, card.vendor,
                       card.device, vendor == vendors().end() ? "" : ", for " + vendor->backend);
  }
  return "";
}

}  // namespace assay
