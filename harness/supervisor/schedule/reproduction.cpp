#include "harness/supervisor/schedule/reproduction.h"

#include <fmt/format.h>

#include <cmath>

#include "reports/base/text.h"

namespace assay {

Reproducer::Reproducer(CaseOptions options, std::vector<std::string> plugins,
                       const std::filesystem::path& out)
    : options_(std::move(options)), plugins_(std::move(plugins)) {
  // Not the report's own folder, nor one that `fleet` would find below it.
  if ((out / "").lexically_normal().parent_path().filename() == out_) out_ += "-2";
}

std::string Reproducer::command(const std::vector<const WorkItem*>& items,
                                const std::string& backend) const {
  const auto& [selection, seed, threads, timeout, duration, budget, data, inject, strict, workload,
               workload_argument, required, acceptance_rules] = options_;
  // What a reading has seen under load, it will not see at rest.
  const bool needs_load = items.front()->spec.kind == CaseKind::kReading &&
                          has_stage(selection.command, Program::kBurn);
  auto program = needs_load ? Program::kBurn : selection.command;
  if (program == Program::kAccept) program = program_of(items.front()->spec.id);
  auto command = fmt::format("{}assay {} --backend {}", spans_hosts ? "LAUNCHER " : "",
                             name_of(program), shell_quoted(backend));
  for (const auto& plugin : plugins_) command += " --plugin " + shell_quoted(plugin);
  for (const int index : items.front()->distinct_devices()) {
    if (!spans_hosts) command += fmt::format(" --device {}", index);
  }
  if (program == Program::kBurn) command += fmt::format(" --duration {}", std::ceil(duration));
  if (program == Program::kBench && acceptance_rules) command += " --published-floors";
  if (selection.passive) command += " --passive";
  if (workload) command += " --workload " + shell_quoted(workload_argument);
  if (items.front()->shares_a_device()) command += " --share-devices";
  command += fmt::format(" --seed {} --out {}", seed, out_);
  if (threads != 1) command += fmt::format(" --threads {}", threads);
  if (timeout) command += fmt::format(" --timeout {:g}", *timeout);
  if (!data.empty()) command += " --data " + shell_quoted(absolute(data).string());
  if (!inject.empty()) command += " --inject " + inject;
  if (strict) command += " --strict";
  if (needs_load && !workload) command += " --filter burn.memory";
  if (items.size() > 1) command += " --jobs 1";

  // A history that is too long to spell out is that of the run's own selection.
  constexpr size_t kMostIds = 512;
  if (items.size() <= kMostIds) {
    for (const auto* item : items) command += " --filter " + item->spec.id;
    return command;
  }
  command += fmt::format(" --level {}", name_of(selection.level));
  // Any budget gives the cases its order, and this one cuts none of them off.
  if (budget) command += " --budget 24h";
  for (const auto& filter : selection.filters) command += " --filter " + shell_quoted(filter);
  for (const auto& glob : selection.excludes) command += " --exclude " + shell_quoted(glob);
  return command;
}

}  // namespace assay
