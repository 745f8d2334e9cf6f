#include "harness/torch/training/cluster.h"

#include <fmt/format.h>

namespace assay {

Communicator ClusterEnvironment::connect(Backend& backend, at::Device device, int rank,
                                         int size) const {
  TORCH_CHECK(launch.launcher != Launcher::kOpenMpi || !launch.addresses.empty(),
              "across nodes under Open MPI, pass rank 0's host with `mpirun -x MASTER_ADDR=HOST`");

  return backend.connect(
      {.rank = rank,
       .size = size,
       .file = store_file,
       .address = launch.addresses.empty() ? "127.0.0.1" : launch.addresses.front(),
       .port = launch.port,
       .launcher_hosts_store = launch.launcher_hosts_store},
      device);
}

void ClusterEnvironment::validate(int processes, int nodes) const {
  const auto require = [&](int started, int wanted, const char* what) {
    if (has_launcher() && started != wanted) {
      throw std::invalid_argument(
          fmt::format("{} started {} {}, but devices and num_nodes ask for {}",
                      name_of(launch.launcher), started, what, wanted));
    }
  };
  require(launch.tasks_per_node.value_or(processes), processes, "tasks per node");
  require(launch.tasks, processes * nodes, "tasks");
}

std::shared_ptr<ClusterEnvironment> detect_cluster(const Environment& environment) {
  constexpr int kLightningsPort = 12910;
  auto cluster = std::make_shared<ClusterEnvironment>();
  auto& launch = cluster->launch = read_launch(environment);
  cluster->started_ranks = cluster->has_launcher() || environment.contains("LOCAL_RANK");
  if (cluster->has_launcher()) return cluster;
  // As Lightning tells the processes that it starts itself.
  launch.local_task = number_in(environment, "LOCAL_RANK", 0);
  launch.node = number_in(environment, "NODE_RANK", number_in(environment, "GROUP_RANK", 0));
  launch.port = number_in(environment, "MASTER_PORT", kLightningsPort);
  return cluster;
}

}  // namespace assay
