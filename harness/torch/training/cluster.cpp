#include "harness/torch/training/cluster.h"

#include <fmt/format.h>

#include <stdexcept>

#include "reports/base/host_list.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr int kDefaultPort = 12910;

class Variables {
 public:
  explicit Variables(const Environment& environment) : environment_(environment) {}

  [[nodiscard]] bool has(const std::string& name) const { return environment_.contains(name); }
  [[nodiscard]] std::string text(const std::string& name, std::string_view fallback = "") const {
    return value_of(environment_, name, fallback);
  }

  [[nodiscard]] std::optional<int> number(const std::string& name) const {
    if (!has(name)) return std::nullopt;
    const auto value = parse_int(trimmed(text(name)));
    if (!value || *value < 0)
      throw std::invalid_argument(
          fmt::format("{} must be a whole number, not \"{}\"", name, text(name)));
    return value;
  }

 private:
  const Environment& environment_;
};

void read_torchrun(const Variables& variables, ClusterEnvironment& cluster) {
  cluster.world_size = variables.number("WORLD_SIZE");
  cluster.rank = variables.number("RANK");
  cluster.local_rank = variables.number("LOCAL_RANK").value_or(0);
  cluster.node_rank = variables.number("GROUP_RANK").value_or(0);
  cluster.rendezvous.launcher_hosts_store =
      variables.text("TORCHELASTIC_USE_AGENT_STORE") == "True";
}

void read_slurm(const Variables& variables, ClusterEnvironment& cluster) {
  cluster.world_size = variables.number("SLURM_NTASKS");
  cluster.rank = variables.number("SLURM_PROCID");
  cluster.local_rank = variables.number("SLURM_LOCALID").value_or(0);
  cluster.node_rank = variables.number("SLURM_NODEID").value_or(0);
  cluster.nodes = variables.number("SLURM_NNODES");
  cluster.tasks_per_node = variables.number("SLURM_NTASKS_PER_NODE");
  if (const auto hosts = expand_host_list(variables.text("SLURM_NODELIST")); !hosts.empty())
    cluster.rendezvous.address = hosts.front();
  if (const auto job = variables.number("SLURM_JOB_ID"))
    cluster.rendezvous.port = 15000 + (*job % 10000);
}

void read_openmpi(const Variables& variables, ClusterEnvironment& cluster) {
  cluster.world_size = variables.number("OMPI_COMM_WORLD_SIZE");
  cluster.rank = variables.number("OMPI_COMM_WORLD_RANK");
  cluster.local_rank = variables.number("OMPI_COMM_WORLD_LOCAL_RANK").value_or(0);
  cluster.tasks_per_node = variables.number("OMPI_COMM_WORLD_LOCAL_SIZE");
  // Open MPI's NODE_RANK counts processes on a node, not nodes. This holds for its default mapping.
  cluster.node_rank = cluster.rank.value_or(0) / std::max(1, cluster.tasks_per_node.value_or(1));
  if (cluster.world_size != cluster.tasks_per_node && !variables.has("MASTER_ADDR")) {
    throw std::invalid_argument(
        "across nodes under Open MPI, pass rank 0's host with `mpirun -x MASTER_ADDR=HOST`");
  }
}

}  // namespace

Communicator ClusterEnvironment::connect(Backend& backend, at::Device device, int rank_in_group,
                                         int size) const {
  auto own = rendezvous;
  own.rank = rank_in_group;
  own.size = size;
  return backend.connect(own, device);
}

void ClusterEnvironment::validate(int processes, int node_count) const {
  const auto require = [&](std::optional<int> started, int wanted, const char* what) {
    if (started && started != wanted) {
      throw std::invalid_argument(fmt::format(
          "{} started {} {}, but devices and num_nodes ask for {}", name, *started, what, wanted));
    }
  };
  require(nodes, node_count, "nodes");
  require(tasks_per_node, processes, "tasks per node");
  require(world_size, processes * node_count, "tasks");
}

std::shared_ptr<ClusterEnvironment> detect_cluster(const Environment& environment) {
  const Variables variables(environment);
  auto cluster = std::make_shared<ClusterEnvironment>();
  auto& place = cluster->rendezvous;
  place = {.address = "127.0.0.1", .port = kDefaultPort};
  const auto job_name = variables.text("SLURM_JOB_NAME");
  if (variables.has("TORCHELASTIC_RUN_ID")) {
    cluster->name = "torchrun";
    read_torchrun(variables, *cluster);
  } else if (variables.has("SLURM_NTASKS") && job_name != "bash" && job_name != "interactive") {
    cluster->name = "slurm";
    read_slurm(variables, *cluster);
  } else if (variables.number("OMPI_COMM_WORLD_SIZE") > 1) {
    cluster->name = "openmpi";
    read_openmpi(variables, *cluster);
  } else {
    cluster->local_rank = variables.number("LOCAL_RANK").value_or(0);
    cluster->node_rank =
        variables.number(variables.has("NODE_RANK") ? "NODE_RANK" : "GROUP_RANK").value_or(0);
  }
  cluster->started_ranks = cluster->name != "none" || variables.has("LOCAL_RANK");
  place.address = variables.text("MASTER_ADDR", place.address);
  place.port = variables.number("MASTER_PORT").value_or(place.port);
  return cluster;
}

}  // namespace assay
