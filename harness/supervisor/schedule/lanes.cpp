#include "harness/supervisor/schedule/lanes.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace assay {
namespace {

bool is_one_process_on_several(const WorkItem& item) {
  return item.ranks == 1 && item.devices.size() > 1 && !item.spec.needs.own_process;
}

/// Without a switch, a GPU can map the memory of at most 8 peers in one process.
std::optional<int> block_of(const std::vector<int>& devices) {
  constexpr int kDevicesPerBlock = 8;
  const auto [least, most] = std::ranges::minmax(devices);
  const int block = least / kDevicesPerBlock;
  return block == most / kDevicesPerBlock ? std::optional(block) : std::nullopt;
}

}  // namespace

std::vector<Lane> lanes_of(const std::vector<const WorkItem*>& items, const BackendInfo& backend) {
  std::vector<Lane> lanes;
  std::map<std::tuple<std::vector<int>, int, std::string, bool>, size_t> lane_of;
  for (const auto* item : items) {
    const auto block = block_of(item->devices);
    // On the processor, one process takes a case on each device in turn, and so compiles it once.
    const bool takes_turns = backend.on_processor && !backend.one_device_per_process &&
                             item->ranks == 1 && !item->spec.needs.own_process;
    const bool joint =
        !backend.logical_devices && (takes_turns || is_one_process_on_several(*item)) && block;
    const auto& needs = item->spec.needs;
    const auto devices = joint ? std::vector<int>() : item->devices;
    const auto own = item->only_forks_its_ranks() ? "forks"
                     : needs.own_process          ? item->spec.id
                                                  : "";
    const auto [place, is_new] = lane_of.try_emplace(
        {joint ? std::vector{-1, block.value_or(0)} : devices, item->ranks, own, needs.python},
        lanes.size());
    if (is_new) lanes.push_back({{{own}, devices, item->ranks}});
    auto& [shape, members] = lanes[place->second];
    members.push_back(item);
    shape.spec.needs += needs;
    for (const int device : item->devices) {
      if (!contains(shape.devices, device)) shape.devices.push_back(device);
    }
  }
  return lanes;
}

bool serves(const WorkItem& started_for, const WorkItem& shape) {
  if (started_for.spec.needs.python != shape.spec.needs.python) return false;
  if (is_one_process_on_several(started_for) && is_one_process_on_several(shape)) {
    return std::ranges::all_of(shape.devices,
                               [&](int device) { return contains(started_for.devices, device); });
  }
  return std::tie(started_for.devices, started_for.ranks, started_for.spec.id) ==
         std::tie(shape.devices, shape.ranks, shape.spec.id);
}

}  // namespace assay
