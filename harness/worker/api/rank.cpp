#include "harness/worker/api/rank.h"

#include <algorithm>

#include "harness/torch/distributed/activity.h"

namespace assay {

Rank::Rank(Batch batch, std::string store_path)
    : batch_(std::move(batch)),
      store_path_(std::move(store_path)),
      backend_(&find_backend(batch_.backend)) {}

const BackendInfo& Rank::backend_info() const {
  return *std::ranges::find(batch_.backends, batch_.backend, &BackendInfo::name);
}

std::vector<int> Rank::indices() const {
  const auto share = std::ssize(batch_.devices) / batch_.ranks;
  const auto first = batch_.devices.begin() + (batch_.rank * share);
  return {first, first + share};
}

const std::vector<at::Device>& Rank::devices() {
  if (devices_.empty()) {
    // A spawned rank has another device than the process that it was forked from.
    backend_->claim(backend_info().device(indices().front()));
    for (const int index : indices()) devices_.push_back(backend_->device(index));
  }
  backend_->set_device(devices_.front());
  return devices_;
}

void Rank::use_only(const std::vector<int>& indices) {
  batch_.devices = indices;
  devices_.clear();
}

Rendezvous Rank::rendezvous() const {
  Rendezvous place{.rank = batch_.rank,
                   .size = batch_.ranks,
                   .shares_devices = batch_.shares_devices,
                   .notes_transport = batch_.notes_transport};
  if (const auto& meeting = batch_.meeting) {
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
    const auto device = devices().front();
    collectives_outlast_their_wait = backend_info().is_accelerator();
    current_collective = kInRendezvous;
    communicator_ = backend_->connect(rendezvous(), device);
    current_collective = nullptr;
  }
  return *communicator_;
}

const Communicator* Rank::subgroup(const std::vector<int>& ranks) {
  TORCH_CHECK(!ranks.empty() && ranks.front() >= 0 && ranks.back() < batch_.ranks &&
                  std::ranges::adjacent_find(ranks, std::greater_equal()) == ranks.end(),
              "a subgroup takes different ranks of the case, in ascending order");
  if (!subgroups_.contains(ranks)) {
    communicator();
    current_collective = kInRendezvous;
    subgroups_.emplace(ranks, backend_->connect_subgroup(rendezvous(), ranks, devices().front()));
    current_collective = nullptr;
  }
  const auto& group = subgroups_.at(ranks);
  return group ? &*group : nullptr;
}

void Rank::synchronize() const {
  for (const auto device : devices_) backend_->synchronize(device);
  current_collective = nullptr;
}

}  // namespace assay
