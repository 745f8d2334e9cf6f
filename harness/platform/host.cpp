#include "harness/platform/host.h"

#include <malloc.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "harness/platform/launcher.h"
#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

/// The extensions that decide which kernels LibTorch runs, on x86-64 and on Arm.
constexpr std::array<std::string_view, 17> kExtensions = {
    "sse4_2",      "avx",         "avx2",        "fma",      "f16c",     "avx512f",
    "avx512_vnni", "avx512_bf16", "avx512_fp16", "amx_bf16", "amx_fp16", "asimd",
    "asimdhp",     "bf16",        "i8mm",        "sve",      "sve2"};

int cores_by_affinity() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

}  // namespace

int granted_cores(const fs::path& root) {
  int64_t cores = cores_by_affinity();
  for (const auto& folder : cgroup_folders("cpu", root)) {
    const auto text_of = [&](const char* file) { return read_file(folder / file).value_or(""); };
    // A group has the first file or the other two. "max" and -1 mean no limit.
    std::istringstream limit(text_of("cpu.max") + text_of("cpu.cfs_quota_us") + ' ' +
                             text_of("cpu.cfs_period_us"));
    int64_t quota = 0;
    int64_t period = 0;
    if (limit >> quota >> period && quota > 0 && period > 0)
      cores = std::min(cores, ((quota - 1) / period) + 1);
  }
  return static_cast<int>(cores);
}

CpuInfo probe_cpu() {
  std::map<std::string, std::string> first_core;
  for (const auto& line : split(read_file("/proc/cpuinfo").value_or(""), '\n')) {
    const std::string_view text = line;
    const size_t colon = text.find(':');
    if (colon == std::string_view::npos) break;
    first_core.emplace(trimmed(text.substr(0, colon)), trimmed(text.substr(colon + 1)));
  }

  CpuInfo cpu;
  const auto names = system_names();
  cpu.architecture = std::data(names.machine);
  cpu.model = first_core["model name"];
  if (cpu.model.empty()) cpu.model = trimmed(cpu.architecture + " " + first_core["CPU part"]);
  const auto flags = split(first_core["flags"] + " " + first_core["Features"], ' ');
  for (const auto extension : kExtensions) {
    if (contains(flags, extension)) cpu.instruction_sets.emplace_back(extension);
  }
  cpu.cores = granted_cores();
  cpu.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return cpu;
}

std::vector<fs::path> cgroup_folders(const std::string& controller, const fs::path& root) {
  std::vector<fs::path> folders;
  for (const auto& line : split(read_file(root / "proc/self/cgroup").value_or(""), '\n')) {
    // In the unified hierarchy, a line names no controller.
    const auto parts = split(line, ':');
    if (parts.size() < 3 || (!parts[1].empty() && !contains(split(parts[1], ','), controller)))
      continue;
    for (auto group = fs::path(parts[2]).relative_path();; group = group.parent_path()) {
      folders.push_back(root / "sys/fs/cgroup" / parts[1] / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

int64_t available_memory(const fs::path& root) {
  const auto number_after = [](const std::string& text, const std::string& label) {
    const size_t start = text.find(label);
    return start == std::string::npos
               ? 0
               : std::strtoll(text.c_str() + start + label.size(), nullptr, 10);
  };
  const auto text_of = [](const fs::path& file) { return read_file(file).value_or(""); };
  // What earlier cases freed is this process's to take again, but the kernel counts it as used.
  malloc_trim(0);
  int64_t available = 1024 * number_after(text_of(root / "proc/meminfo"), "MemAvailable:");
  for (const auto& folder : cgroup_folders("memory", root)) {
    const bool unified = read_file(folder / "memory.max").has_value();
    const int64_t limit =
        number_after(text_of(folder / (unified ? "memory.max" : "memory.limit_in_bytes")), "");
    const int64_t used =
        number_after(text_of(folder / (unified ? "memory.current" : "memory.usage_in_bytes")), "") -
        number_after(text_of(folder / "memory.stat"),
                     unified ? "inactive_file " : "total_inactive_file ");
    if (limit > 0)
      available = std::clamp<int64_t>(limit - std::max<int64_t>(used, 0), 0, available);
  }
  return available;
}

Machine probe_host(const Environment& environment) {
  const auto names = system_names();
  // Slurm's name is the one to drain, and tells apart nodes that share a machine.
  const bool in_step =
      environment.contains("SLURM_STEP_ID") && detect_launcher(environment) == Launcher::kSlurm;
  const std::string own = std::data(names.nodename);
  return {.host = in_step ? value_of(environment, "SLURMD_NODENAME", own) : own,
          .kernel = std::data(names.release),
          .launcher = std::string(name_of(detect_launcher(environment))),
          .cpu = probe_cpu(),
          .environment = reportable(environment)};
}

}  // namespace assay
