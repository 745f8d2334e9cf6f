#include "harness/torch/training/strategy.h"

#include <fmt/format.h>

#include <future>
#include <stdexcept>

#include "harness/torch/distributed/spawn.h"
#include "harness/torch/training/replica.h"

namespace assay {
namespace {

/// One replica per chunk, each on its device and thread.
at::Tensor parallel_forward(const Strategy& strategy, const at::Tensor& input) {
  auto& backend = strategy.backend();
  const auto indices = strategy.own_devices();
  const auto chunks = input.chunk(std::ssize(indices));
  const bool with_gradients = at::GradMode::is_enabled();

  // All are copied before any runs, since the root's buffers change during its forward.
  std::vector<ModulePtr> replicas = {strategy.module()};
  for (size_t i = 1; i < chunks.size(); ++i)
    replicas.push_back(replica_on(*strategy.module(), backend, backend.device(indices[i])));
  std::vector<std::future<at::Tensor>> running;
  running.reserve(chunks.size());
  for (size_t i = 0; i < chunks.size(); ++i) {
    running.push_back(std::async(std::launch::async, [&, i] {
      const auto device = backend.device(indices[i]);
      backend.set_device(device);
      const at::AutoGradMode mode(with_gradients);
      return strategy.precision().forward(*replicas[i], chunks[i].to(device));
    }));
  }
  Tensors outputs;
  for (auto& replica : running) outputs.push_back(replica.get().to(strategy.root_device()));
  return at::cat(outputs);
}

}  // namespace

void Strategy::validate() const {
  if (parts.devices.size() != 1 || parts.nodes != 1) {
    throw std::invalid_argument(
        fmt::format("the {} strategy takes one device on one node", name()));
  }
}

void Strategy::setup(ModulePtr module) {
  backend().set_device(root_device());
  precision().convert_module(*module);
  module_to_device(*module);
  module_ = std::move(module);
}

at::Tensor Strategy::forward(const at::Tensor& input, bool /*sync*/) {
  if (own_devices().size() > 1) return parallel_forward(*this, input);
  return precision().forward(*module_, input.to(root_device()));
}

void DataParallel::validate() const {
  if (parts.nodes != 1) throw std::invalid_argument("dp runs on one node; ddp2 spans several");
}

int Ddp::global_rank() const {
  const auto& launch = parts.cluster->launch;
  return parts.cluster->has_launcher() ? launch.task
                                       : (launch.node * processes_per_node()) + local_rank();
}

const Communicator* Ddp::communicator() {
  if (!communicator_) {
    if (!parts.cluster->started_ranks && processes_per_node() > 1) {
      throw std::invalid_argument(fmt::format(
          "{} needs its ranks started by srun, torchrun or mpirun; ddp_spawn starts its own",
          name()));
    }
    backend().set_device(root_device());
    communicator_ = parts.cluster->connect(backend(), root_device(), global_rank(), world_size());
  }
  return &*communicator_;
}

void Ddp::setup(ModulePtr module) {
  sync_.reset();
  Strategy::setup(std::move(module));
  sync_ = std::make_unique<GradientSync>(*this->module(), *communicator(), options);
}

at::Tensor Ddp::forward(const at::Tensor& input, bool sync) {
  return sync_->forward([&] { return Strategy::forward(input, sync); }, sync);
}

std::string DdpSpawn::launch(const std::function<std::string()>& body) {
  if (!needs_launch()) return body();
  const auto answers =
      spawn_ranks(processes_per_node(), [&](int rank, const std::string& store_path) {
        auto& cluster = *parts.cluster;
        cluster.started_ranks = true;
        cluster.launch.local_task = rank;
        if (parts.nodes == 1) cluster.store_file = store_path;
        if (on_spawn) on_spawn(own_devices().front());
        return SpawnAnswer{body()};
      });
  return answers.front();
}

std::shared_ptr<Strategy> make_strategy(StrategyKind kind, const StrategyParts& parts,
                                        const DdpOptions& options) {
  if (kind == StrategyKind::kSingle) return std::make_shared<Strategy>(parts);
  if (kind == StrategyKind::kDp) return std::make_shared<DataParallel>(parts);
  if (kind == StrategyKind::kDdp) return std::make_shared<Ddp>(parts, options);
  if (kind == StrategyKind::kDdpSpawn) return std::make_shared<DdpSpawn>(parts, options);
  return std::make_shared<Ddp2>(parts, options);
}

}  // namespace assay
