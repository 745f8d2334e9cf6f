#include "harness/platform/launcher.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "reports/base/errors.h"
#include "reports/base/host_list.h"
#include "reports/base/text.h"
#include "reports/base/unique_fd.h"

namespace assay {
namespace {

constexpr int kMostTasks = 1 << 20;

/// Below the ports that the kernel hands out. The steps of one job get neighbouring ones.
int port_of(const std::string& job, int step) {
  constexpr unsigned kFirst = 15000;
  constexpr unsigned kCount = 17000;
  unsigned hash = 0;
  for (const char letter : job)
    hash = ((hash + static_cast<unsigned char>(letter)) * 1009) % kCount;
  return static_cast<int>(kFirst + ((hash + static_cast<unsigned>(step)) % kCount));
}

Launch from_torchrun(const Environment& environment) {
  const auto number = [&](const char* name) { return number_in(environment, name); };
  Launch launch{
      .task = number("RANK"),
      .tasks = number("WORLD_SIZE"),
      .local_task = number("LOCAL_RANK"),
      .node = number_in(environment, "GROUP_RANK", 0),
      .one_host = number("WORLD_SIZE") == number_in(environment, "LOCAL_WORLD_SIZE", 1),
      .port = number_in(environment, "MASTER_PORT", 29500),
      .launcher_hosts_store = value_of(environment, "TORCHELASTIC_USE_AGENT_STORE") == "True",
      .key = value_of(environment, "TORCHELASTIC_RUN_ID") + "." +
             value_of(environment, "TORCHELASTIC_RESTART_COUNT")};
  const int per_node = std::max(1, number_in(environment, "LOCAL_WORLD_SIZE", 1));
  for (int task = 0; task < launch.tasks; ++task)
    launch.expected_hosts.push_back(fmt::format("node-rank-{}", task / per_node));
  return launch;
}

Launch from_openmpi(const Environment& environment) {
  const auto number = [&](const char* name) { return number_in(environment, name); };
  Launch launch{.task = number("OMPI_COMM_WORLD_RANK"),
                .tasks = number("OMPI_COMM_WORLD_SIZE"),
                .local_task = number_in(environment, "OMPI_COMM_WORLD_LOCAL_RANK", 0),
                .one_host = number("OMPI_COMM_WORLD_SIZE") ==
                            number_in(environment, "OMPI_COMM_WORLD_LOCAL_SIZE", 1),
                .key = value_of(environment, "PMIX_NAMESPACE",
                                value_of(environment, "OMPI_MCA_ess_base_jobid"))};
  launch.port = number_in(environment, "MASTER_PORT", port_of(launch.key, 0));
  // Open MPI's NODE_RANK counts processes on a node, not nodes. This holds for its default mapping.
  launch.tasks_per_node = std::max(1, number_in(environment, "OMPI_COMM_WORLD_LOCAL_SIZE", 1));
  launch.node = launch.task / *launch.tasks_per_node;
  // Open MPI does not say where rank 0 is. That is the first host of an allocation, or mpirun's
  // own.
  const auto allocation = expand_host_list(value_of(environment, "SLURM_JOB_NODELIST"));
  if (!allocation.empty()) launch.addresses.push_back(allocation.front());
  const auto uri =
      value_of(environment, "OMPI_MCA_orte_hnp_uri");  // 12.0;tcp://10.0.0.1,10.1.0.1:34271
  constexpr std::string_view kScheme = "tcp://";
  if (const size_t start = uri.find(kScheme); start != std::string::npos) {
    const auto rest = uri.substr(start + kScheme.size());
    launch.addresses.push_back(rest.substr(0, rest.find_first_of(",:")));
  }
  // Open MPI 5 has no such variable, but names the job after the host: prterun-HOST-PID@1.
  const size_t first = launch.key.find('-');
  const size_t last = launch.key.rfind('-');
  if (launch.key.find('@') != std::string::npos && first < last)
    launch.addresses.push_back(launch.key.substr(first + 1, last - first - 1));
  return launch;
}

/// `counts` reads `2(x3),1`. Slurm's default fills one node after the other.
std::vector<std::string> hosts_in_blocks(const std::vector<std::string>& nodes,
                                         const std::string& counts, int tasks) {
  std::vector<std::string> hosts;
  auto node = nodes.begin();
  for (const auto& entry : split(counts, ',')) {
    const size_t times = entry.find("(x");
    const int each = parse_int(entry.substr(0, times)).value_or(0);
    int left = times == std::string::npos
                   ? 1
                   : parse_int(entry.substr(times + 2, entry.size() - times - 3)).value_or(0);
    for (; left > 0 && node != nodes.end() && each > 0 && each <= tasks - std::ssize(hosts); --left)
      hosts.insert(hosts.end(), static_cast<size_t>(each), *node++);
  }
  return std::ssize(hosts) == tasks ? hosts : std::vector<std::string>();
}

Launch from_slurm(const Environment& environment) {
  const auto job = value_of(environment, "SLURM_JOB_ID");
  const auto step = parse_int(value_of(environment, "SLURM_STEP_ID"));
  // The shell of salloc may be a step too, with a number beyond any int.
  if (!step || *step < 0) return {};
  const auto nodes = expand_host_list(
      value_of(environment, "SLURM_STEP_NODELIST", value_of(environment, "SLURM_NODELIST")));
  Launch launch{.task = number_in(environment, "SLURM_PROCID"),
                .tasks = number_in(environment, "SLURM_STEP_NUM_TASKS"),
                .local_task = number_in(environment, "SLURM_LOCALID", 0),
                .node = number_in(environment, "SLURM_NODEID", 0),
                .tasks_per_node = parse_int(value_of(environment, "SLURM_NTASKS_PER_NODE")),
                .one_host = nodes.size() == 1,
                .key = fmt::format("{}.{}", job, *step)};
  // A batch script sets MASTER_PORT once for all its steps.
  constexpr int kPortsPerJob = 1000;
  launch.port = environment.contains("MASTER_PORT")
                    ? number_in(environment, "MASTER_PORT") + (*step % kPortsPerJob)
                    : port_of(job, *step);
  if (!nodes.empty()) launch.addresses.push_back(nodes.front());
  if (environment.contains("SLURM_LAUNCH_NODE_IPADDR"))
    launch.addresses.push_back(environment.at("SLURM_LAUNCH_NODE_IPADDR"));
  launch.expected_hosts =
      hosts_in_blocks(nodes, value_of(environment, "SLURM_STEP_TASKS_PER_NODE"), launch.tasks);
  return launch;
}

/// `srun --pty bash` gives task 0 a terminal, and the shells of the other tasks end at once. Such a
/// shell starts each command in a process group of its own, which a task's script does not.
bool is_typed_at_a_terminal(const Environment& environment) {
  const auto task = parse_int(value_of(environment, "SLURM_TASK_PID"));
  return environment.contains("SLURM_PTY_PORT") && task && getpgid(*task) != getpgrp() &&
         UniqueFd(open("/dev/tty", O_RDONLY | O_CLOEXEC));
}

}  // namespace

int number_in(const Environment& environment, const std::string& name,
              std::optional<int> fallback) {
  if (fallback && !environment.contains(name)) return *fallback;
  const auto value = parse_int(trimmed(value_of(environment, name)));
  if (!value || *value < 0 || *value > kMostTasks)
    throw BadInput(
        fmt::format("{} must be a whole number, not \"{}\"; --launcher none ignores the launcher",
                    name, value_of(environment, name)));
  return *value;
}

Launcher detect_launcher(const Environment& environment) {
  // The innermost launcher wins: torchrun and mpirun are often started inside a Slurm step.
  if (environment.contains("TORCHELASTIC_RUN_ID")) return Launcher::kTorchrun;
  if (environment.contains("OMPI_COMM_WORLD_SIZE")) return Launcher::kOpenMpi;
  const bool is_task =
      environment.contains("SLURM_STEP_NUM_TASKS") && !is_typed_at_a_terminal(environment);
  return is_task ? Launcher::kSlurm : Launcher::kNone;
}

Launch read_launch(const Environment& environment) {
  using enum Launcher;
  const auto launcher = detect_launcher(environment);
  Launch launch;
  if (launcher == kTorchrun && environment.contains("WORLD_SIZE"))
    launch = from_torchrun(environment);
  if (launcher == kOpenMpi) launch = from_openmpi(environment);
  if (launcher == kSlurm) launch = from_slurm(environment);
  launch.launcher = launcher;
  // Under srun, the variable may name the first node of the allocation, which is not in every step.
  const bool knows_better = launcher == kSlurm && value_of(environment, "SLURM_STEP_NODELIST") !=
                                                      value_of(environment, "SLURM_JOB_NODELIST");
  if (environment.contains("MASTER_ADDR") && (!knows_better || launch.addresses.empty()))
    launch.addresses = {environment.at("MASTER_ADDR")};
  if (launch.one_host && !launch.launcher_hosts_store) launch.addresses = {"127.0.0.1"};
  return launch;
}

}  // namespace assay
