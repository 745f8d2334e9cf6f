#include "harness/worker/api/faults.h"

#include <atomic>
#include <map>

namespace assay {
namespace {

struct FaultRegistry {
  std::map<std::string, std::pair<FaultInfo, std::function<void(c10::DeviceType)>>> entries;
  std::atomic<bool> fired = false;
};

FaultRegistry& fault_registry() {
  static FaultRegistry instance;
  return instance;
}

}  // namespace

void register_fault(FaultInfo info, std::function<void(c10::DeviceType)> install) {
  auto& entry = fault_registry().entries[info.name];
  entry = {std::move(info), std::move(install)};
}

std::vector<FaultInfo> faults() {
  std::vector<FaultInfo> all;
  for (const auto& [name, entry] : fault_registry().entries) all.push_back(entry.first);
  return all;
}

void inject_fault(const std::string& name, c10::DeviceType device_type) {
  fault_registry().entries.at(name).second(device_type);
}

void note_fault_fired() { fault_registry().fired = true; }

bool take_fault_fired() { return fault_registry().fired.exchange(false); }

}  // namespace assay
