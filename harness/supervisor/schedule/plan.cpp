#include "harness/supervisor/schedule/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reports/base/text.h"

namespace assay {
namespace {

std::vector<std::vector<int>> device_sets(const CaseSpec& spec, const Target& target) {
  const auto& needs = spec.needs;
  const auto& all = target.devices;
  const ptrdiff_t count = std::ssize(all);
  const ptrdiff_t width = std::max<ptrdiff_t>(needs.width(), needs.rank_per_device ? count : 1);
  if (needs.whole_host) return {{all.front()}};
  if (target.elastic) {
    std::vector<int> devices(static_cast<size_t>(width));
    std::iota(devices.begin(), devices.end(), 0);
    return {devices};
  }
  if (width > count && target.shared && needs.can_share() && spec.kind == CaseKind::kCompute) {
    auto devices = all;
    while (std::ssize(devices) < width) devices.push_back(devices[devices.size() - all.size()]);
    return {devices};
  }
  if (width >= count) return {all};
  std::vector<std::vector<int>> sets;
  if (needs.each_pair && !target.backend.logical_devices) {
    for (auto first = all.begin(); first != all.end(); ++first) {
      for (auto second = first + 1; second != all.end(); ++second)
        sets.push_back({*first, *second});
    }
    return sets;
  }
  for (ptrdiff_t start = 0; start < count; start += width) {
    const auto first = all.begin() + std::min(start, count - width);
    sets.emplace_back(first, first + width);
    if (target.backend.logical_devices) break;
  }
  return sets;
}

std::vector<int> without_repeats(const std::vector<int>& devices) {
  const auto again = std::find(devices.begin() + 1, devices.end(), devices.front());
  return {devices.begin(), again};
}

/// Not the folder of the report that prints the command, nor one that `fleet` would find below it.
std::string folder_for_reproductions(const std::filesystem::path& out) {
  const std::string usual = "assay-reproduction";
  return (out / "").lexically_normal().parent_path().filename() == usual ? usual + "-2" : usual;
}

}  // namespace

bool shares_a_device(const Task& task) { return without_repeats(task.devices) != task.devices; }

std::vector<Task> plan(const std::vector<CaseSpec>& cases, const Target& target,
                       const std::string& torch_version) {
  std::vector<Task> tasks;
  for (const auto& spec : cases) {
    for (const auto& devices : device_sets(spec, target)) {
      auto& task =
          tasks.emplace_back(Task{spec, devices, spec.needs.ranks,
                                  skip_reason(spec.needs, target, devices, torch_version)});
      const bool is_given_ranks = spec.needs.takes_running_ranks && !target.backend.logical_devices;
      if (is_given_ranks) task.spec.needs.own_process = false;
      if (is_given_ranks || spec.needs.rank_per_device || spec.needs.fewer_ranks_do)
        task.ranks = static_cast<int>(devices.size());
      const bool ran = task.skip_reason.empty();
      if (ran && spec.kind == CaseKind::kConfiguration) break;
    }
  }
  return tasks;
}

std::vector<CaseResult> initial_results(const std::vector<Task>& tasks, const BackendInfo& backend,
                                        const Options& options) {
  std::vector<CaseResult> results;
  results.reserve(tasks.size());
  for (const auto& task : tasks) {
    results.push_back(
        {.id = task.spec.id,
         .params = task.spec.params,
         .devices = device_labels(backend, task.devices),
         .status = task.skip_reason.empty() ? Status::kNotRun : Status::kSkip,
         .kind = task.spec.kind,
         .message = task.skip_reason.empty() ? "the run ended first" : task.skip_reason,
         .reproduce = reproduce_command({&task}, backend.name, options)});
    if (!task.skip_reason.empty()) results.back().unmet_requirement = true;
    if (task.spec.needs.whole_host) results.back().devices.clear();
    if (shares_a_device(task)) results.back().shared_device = true;
  }
  return results;
}

std::string reproduce_command(const std::vector<const Task*>& tasks, const std::string& backend,
                              const Options& options) {
  const auto program = options.selection.command;
  auto command = fmt::format("{}assay {} --backend {}", options.spans_hosts ? "LAUNCHER " : "",
                             name_of(program), shell_quoted(backend));
  for (const auto& plugin : options.plugins) command += " --plugin " + shell_quoted(plugin);
  for (const int index : without_repeats(tasks.front()->devices)) {
    if (!options.spans_hosts) command += fmt::format(" --device {}", index);
  }
  if (program == Program::kBurn)
    command += fmt::format(" --duration {}", std::ceil(options.duration));
  if (options.selection.passive) command += " --passive";
  if (shares_a_device(*tasks.front())) command += " --share-devices";
  command += fmt::format(" --seed {}", options.seed);
  command += " --out " + folder_for_reproductions(options.out);
  if (options.threads != 1) command += fmt::format(" --threads {}", options.threads);
  if (options.timeout != kDefaultTimeout)
    command += fmt::format(" --timeout {:g}", options.timeout);
  if (!options.data.empty()) command += " --data " + shell_quoted(absolute(options.data).string());
  if (!options.inject.empty()) command += " --inject " + options.inject;
  if (options.strict) command += " --strict";
  if (tasks.size() > 1) command += " --jobs 1";
  // A history that is too long to spell out is that of the run's own selection.
  constexpr size_t kMostIds = 512;
  if (tasks.size() <= kMostIds) {
    for (const auto* task : tasks) command += " --filter " + task->spec.id;
    return command;
  }
  command += fmt::format(" --level {}", name_of(options.selection.level));
  for (const auto& filter : options.selection.filters)
    command += " --filter " + shell_quoted(filter);
  for (const auto& glob : options.selection.excludes) command += " --exclude " + shell_quoted(glob);
  return command;
}

}  // namespace assay
