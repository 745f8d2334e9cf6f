// What a worker process keeps from one case to the next: its devices and its process group.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "harness/protocol/messages.h"
#include "harness/torch/backends/backend.h"

namespace assay {

/// It touches a device only when asked for one, so a case that has not asked can still fork.
class Rank {
 public:
  /// The ranks of the group meet in the file `store_path`, unless `config` names a meeting.
  Rank(GroupConfig config, std::string store_path);

  [[nodiscard]] const GroupConfig& config() const { return config_; }
  [[nodiscard]] Backend& backend() const { return *backend_; }
  /// As it was probed.
  [[nodiscard]] const BackendInfo& backend_info() const;

  /// This rank's share of the group's devices, as the backend numbers them.
  [[nodiscard]] std::vector<int> indices() const;

  /// The same devices. The first is made current. Throws WrongDevice.
  const std::vector<at::Device>& devices();

  /// Of a process that has held other devices before, or will.
  void use_only(const std::vector<int>& indices);

  /// Connects on the first call, which every rank must make.
  const Communicator& communicator();

  /// The group of these ranks, in ascending order; null on any other. Every rank must make the
  /// call.
  const Communicator* subgroup(const std::vector<int>& ranks);

  void synchronize() const;

  /// What cases keep for later ones, by name.
  std::map<std::string, std::shared_ptr<void>> cached;
  /// What the latest case keeps for its own repeat.
  std::shared_ptr<void> of_latest_case;

 private:
  [[nodiscard]] Rendezvous rendezvous() const;

  GroupConfig config_;
  std::string store_path_;
  Backend* backend_;
  std::vector<at::Device> devices_;
  std::set<int> confirmed_;
  std::optional<Communicator> communicator_;
  std::map<std::vector<int>, std::optional<Communicator>> subgroups_;
};

}  // namespace assay
