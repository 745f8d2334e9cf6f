#include "harness/worker/api/rank.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/torch/dispatch/recording.h"
#include "harness/torch/distributed/activity.h"

namespace assay {

Rank::Rank(GroupConfig config, std::string store_path)
    : config_(std::move(config)),
      store_path_(std::move(store_path)),
      backend_(&find_backend(config_.backend)) {}

const BackendInfo& Rank::backend_info() const {
  return *std::ranges::find(config_.backends, config_.backend, &BackendInfo::name);
}

std::vector<int> Rank::indices() const {
  const auto share = std::ssize(config_.devices) / config_.ranks;
  const auto first = config_.devices.begin() + (config_.rank * share);
  return {first, first + share};
}

const std::vector<at::Device>& Rank::devices() {
  if (devices_.empty()) {
    const Unobserved unobserved;
    // A spawned rank has another device than the process that it was forked from.
    backend_->claim(backend_info(), indices().front());
    for (const int index : indices()) {
      if (!confirmed_.contains(index))
        backend_->confirm(backend_info().device(index), backend_->device(index));
      confirmed_.insert(index);
    }
    for (const int index : indices()) devices_.push_back(backend_->device(index));
  }
  backend_->set_device(devices_.front());
  return devices_;
}

void Rank::use_only(const std::vector<int>& indices) {
  config_.devices = indices;
  devices_.clear();
}

Rendezvous Rank::rendezvous() const {
  Rendezvous place{.rank = config_.rank,
                   .size = config_.ranks,
                   .shares_devices = config_.shares_devices,
                   .notes_transport = config_.notes_transport};
  if (const auto& meeting = config_.meeting) {
    place.address = meeting->address;
    place.port = meeting->port;
    place.launcher_hosts_store = true;
    place.prefix = meeting->prefix;
    place.own_address = meeting->own_address;
  } else {
    place.file = store_path_;
  }
  return place;
}

const Communicator& Rank::communicator() {
  if (!communicator_) {
    const Recording::Inside inside;
    const auto device = devices().front();
    collectives_outlast_their_wait = backend_info().is_accelerator();
    current_collective = kInRendezvous;
    communicator_ = config_.python ? backend_->connect_in_python(rendezvous(), device)
                                   : backend_->connect(rendezvous(), device);
    current_collective = nullptr;
  }
  return *communicator_;
}

const Communicator* Rank::subgroup(const std::vector<int>& ranks) {
  TORCH_CHECK(!ranks.empty() && ranks.front() >= 0 && ranks.back() < config_.ranks &&
                  std::ranges::adjacent_find(ranks, std::greater_equal()) == ranks.end(),
              "a subgroup takes different ranks of the case, in ascending order");
  if (!subgroups_.contains(ranks)) {
    communicator();
    current_collective = kInRendezvous;
    const Recording::Inside inside;
    auto& made =
        subgroups_
            .emplace(ranks, backend_->connect_subgroup(rendezvous(), ranks, devices().front()))
            .first->second;
    current_collective = nullptr;
    if (auto* recording = Recording::active()) {
      const auto name = fmt::format("group_{}", fmt::join(ranks, "_"));
      recording->add_setting(fmt::format("{} = dist.new_group({})", name, ranks));
      if (made) made->name_in_python(name);
    }
  }
  const auto& group = subgroups_.at(ranks);
  return group ? &*group : nullptr;
}

void Rank::synchronize() const {
  for (const auto device : devices_) backend_->synchronize(device);
  current_collective = nullptr;
}

}  // namespace assay
