// Strategies: how one module's work is spread over devices and processes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/torch/training/cluster.h"
#include "harness/torch/training/gradient_sync.h"
#include "harness/torch/training/precision.h"

namespace assay {

enum class StrategyKind : uint8_t { kSingle, kDp, kDdp, kDdpSpawn, kDdp2 };
constexpr auto spellings(StrategyKind /*tag*/) {
  return spelled("single", "dp", "ddp", "ddp_spawn", "ddp2");
}

/// A user may set any of these on a strategy. The connector fills in the rest.
struct StrategyParts {
  std::string accelerator;
  std::vector<int> devices;  ///< Of this node, in order.
  std::shared_ptr<PrecisionPlugin> precision;
  std::shared_ptr<ClusterEnvironment> cluster;
  int nodes = 1;
};

/// The single-device strategy, and the base of the others.
class Strategy {
 public:
  explicit Strategy(StrategyParts given = {}) : parts(std::move(given)) {}
  virtual ~Strategy() = default;

  [[nodiscard]] virtual StrategyKind kind() const { return StrategyKind::kSingle; }
  [[nodiscard]] std::string name() const { return std::string(name_of(kind())); }
  [[nodiscard]] virtual int world_size() const { return 1; }
  [[nodiscard]] virtual int global_rank() const { return 0; }
  [[nodiscard]] virtual int local_rank() const { return 0; }
  [[nodiscard]] bool is_global_zero() const { return global_rank() == 0; }

  /// The devices that this process drives. The first is the root.
  [[nodiscard]] virtual std::vector<int> own_devices() const { return {parts.devices.front()}; }
  [[nodiscard]] Backend& backend() const { return find_backend(parts.accelerator); }
  [[nodiscard]] at::Device root_device() const { return backend().device(own_devices().front()); }
  [[nodiscard]] PrecisionPlugin& precision() const { return *parts.precision; }

  /// Throws std::invalid_argument if the completed parts do not suit this strategy.
  virtual void validate() const;

  /// Runs `body` on the strategy's ranks, and returns what it returned here, or on rank 0 if the
  /// ranks had to be started for it.
  virtual std::string launch(const std::function<std::string()>& body) { return body(); }
  [[nodiscard]] virtual bool needs_launch() const { return false; }

  /// The group of all ranks; null for a strategy that has one process. Connects on the first call.
  virtual const Communicator* communicator() { return nullptr; }

  void module_to_device(Module& module) const { module.to(root_device()); }

  /// Converts the module, moves it to the root device, and takes charge of it.
  virtual void setup(ModulePtr module);
  [[nodiscard]] const ModulePtr& module() const { return module_; }

  /// The output is on the root device. With `sync` off, the backward that follows only accumulates.
  virtual at::Tensor forward(const at::Tensor& input, bool sync);
  at::Tensor operator()(const at::Tensor& input) { return forward(input, true); }

  /// With no prefix of any wrapper.
  [[nodiscard]] NamedTensors state_dict() const { return module_->state_dict(); }

  StrategyParts parts;

 private:
  ModulePtr module_;
};

/// One process, and a thread per device. It splits the input along dimension 0.
class DataParallel : public Strategy {
 public:
  using Strategy::Strategy;
  [[nodiscard]] StrategyKind kind() const override { return StrategyKind::kDp; }
  [[nodiscard]] std::vector<int> own_devices() const override { return parts.devices; }
  void validate() const override;
};

/// One process per device, started from outside.
class Ddp : public Strategy {
 public:
  explicit Ddp(StrategyParts given = {}, const DdpOptions& ddp_options = {})
      : Strategy(std::move(given)), options(ddp_options) {}

  [[nodiscard]] StrategyKind kind() const override { return StrategyKind::kDdp; }
  [[nodiscard]] int world_size() const override { return parts.nodes * processes_per_node(); }
  [[nodiscard]] int global_rank() const override;
  [[nodiscard]] int local_rank() const override { return parts.cluster->launch.local_task; }
  [[nodiscard]] std::vector<int> own_devices() const override {
    return {parts.devices.at(static_cast<size_t>(local_rank()))};
  }
  void validate() const override { parts.cluster->validate(processes_per_node(), parts.nodes); }

  const Communicator* communicator() override;
  void setup(ModulePtr module) override;
  at::Tensor forward(const at::Tensor& input, bool sync) override;

  /// Call it after setup().
  [[nodiscard]] const GradientSync& gradient_sync() const { return *sync_; }

  DdpOptions options;

 protected:
  [[nodiscard]] virtual int processes_per_node() const {
    return static_cast<int>(parts.devices.size());
  }

 private:
  std::optional<Communicator> communicator_;
  std::unique_ptr<GradientSync> sync_;
};

/// The same, but it forks its own ranks unless something else has started them.
class DdpSpawn : public Ddp {
 public:
  using Ddp::Ddp;
  [[nodiscard]] StrategyKind kind() const override { return StrategyKind::kDdpSpawn; }
  std::string launch(const std::function<std::string()>& body) override;
  [[nodiscard]] bool needs_launch() const override { return !parts.cluster->started_ranks; }

  /// Called first in each fork, with the index of its device.
  std::function<void(int device)> on_spawn;
};

/// One process per node: dp inside it, and DDP across nodes.
class Ddp2 : public Ddp {
 public:
  using Ddp::Ddp;
  [[nodiscard]] StrategyKind kind() const override { return StrategyKind::kDdp2; }
  [[nodiscard]] int global_rank() const override { return parts.cluster->launch.node; }
  [[nodiscard]] int local_rank() const override { return 0; }
  [[nodiscard]] std::vector<int> own_devices() const override { return parts.devices; }
  /// Lightning takes the node count from num_nodes alone, whatever the launcher's task count.
  void validate() const override {}

 protected:
  [[nodiscard]] int processes_per_node() const override { return 1; }
};

std::shared_ptr<Strategy> make_strategy(StrategyKind kind, const StrategyParts& parts = {},
                                        const DdpOptions& options = {});

}  // namespace assay
