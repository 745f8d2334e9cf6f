// AMD's accelerators under a LibTorch that has no ROCm. One that has it gets the generic backend,
// which takes this one's name.
#include <algorithm>
#include <array>

#include "harness/platform/pci.h"
#include "harness/platform/sysfs.h"
#include "harness/torch/backends/backend.h"

namespace assay {
namespace {

/// Instinct cards up to the MI250 call themselves displays, as the graphics of a processor do.
bool is_instinct(const PciDevice& card) {
  constexpr std::array<unsigned, 4> kEarlierCards = {0x738c, 0x7408, 0x740c, 0x740f};
  return card.vendor == 0x1002 && (card.base_class == 0x12 || contains(kEarlierCards, card.device));
}

BackendInfo probe_without_rocm() {
  const auto cards = pci_devices(system_root(current_environment()));
  return {
      .reason =
          "this LibTorch was built without ROCm; for AMD GPUs, build assay against one that has it",
      .on_bus = static_cast<int>(std::ranges::count_if(cards, is_instinct))};
}

const BackendRegistration kRocm("rocm",
                                std::make_unique<AbsentBackend>(at::kHIP, probe_without_rocm));

}  // namespace
}  // namespace assay
