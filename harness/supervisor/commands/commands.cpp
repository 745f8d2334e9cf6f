#include "harness/supervisor/commands/commands.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/platform/host.h"
#include "harness/platform/mnist.h"
#include "harness/supervisor/cluster/job.h"
#include "harness/supervisor/commands/ctest.h"
#include "harness/supervisor/commands/decisions.h"
#include "harness/supervisor/commands/output.h"
#include "harness/supervisor/process/worker_client.h"
#include "harness/supervisor/schedule/plan.h"
#include "harness/supervisor/session/fault_trials.h"
#include "harness/supervisor/session/run.h"
#include "reports/analysis/merge.h"
#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/base/json.h"
#include "reports/base/text.h"
#include "reports/formats/machine_text.h"
#include "reports/formats/report_folder.h"
#include "reports/model/report_json.h"

namespace assay {
namespace {

/// The hardware that was asked for, or why it is not to be had.
struct Choice {
  std::optional<Target> target;
  std::string obstacle;

  Choice(const std::vector<BackendInfo>& backends, const Options& options) {
    try {
      target = choose_devices(
          choose_meant_backend(backends, options.backend, options.devices, options.environment),
          options.devices);
    } catch (const Incomplete& error) {
      obstacle = error.what();
    }
  }
};

int probe(const Command& command) {
  const auto& options = command.options;
  const ForkServerClient server(options);
  const WorkerClient worker(server, Seconds(options.probe_timeout));
  worker.check_backend_name(options.backend);
  auto machine = probe_host(options.environment);
  machine.torch = worker.description().torch;
  machine.backends = worker.probe_backends(options.backend);

  const Choice choice(machine.backends, options);
  if (!command.ctest_resources.empty())
    write_ctest_resources(command.ctest_resources, choice.target);
  print(command.format == OutputFormat::kJson ? to_json(machine) : to_terminal(machine));
  if (!choice.target) throw Incomplete(choice.obstacle);
  if (const auto& findings = choice.target->backend.findings; !findings.empty())
    throw Incomplete(fmt::format("{}", fmt::join(findings, "; ")));
  return kExitPass;
}

struct ListedCase {
  std::string id;
  Params params;
  Level level = Level::kSmoke;
  CaseKind kind = CaseKind::kCompute;
  std::vector<std::string> requirements;
  bool would_run = false;
  std::string reason;

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("params", self.params);
    field("level", self.level);
    field("kind", self.kind);
    field("requires", self.requirements);
    field("would_run", self.would_run);
    field("reason", self.reason);
  }
};

ListedCase listed(const CaseSpec& spec, const Choice& choice, const std::string& torch_version) {
  auto reason = choice.obstacle;
  if (choice.target) {
    const auto tasks = plan({spec}, *choice.target, torch_version);
    reason = std::ranges::min(tasks, {}, &Task::skip_reason).skip_reason;
  }
  return {spec.id,        spec.params, spec.level, spec.kind, describe(spec.needs),
          reason.empty(), reason};
}

std::string table(const std::vector<ListedCase>& cases) {
  std::string text;
  for (const auto& entry : cases) {
    const auto needs =
        entry.would_run ? fmt::format("{}", fmt::join(entry.requirements, ", ")) : entry.reason;
    text += trimmed(fmt::format("{:<64} {:<8} {:<4}  {}", entry.id, name_of(entry.level),
                                entry.would_run ? "runs" : "skip", needs));
    text += '\n';
  }
  return printable(text);
}

int list(const Command& command) {
  const auto& options = command.options;
  const ForkServerClient server(options);
  const WorkerClient worker(server, Seconds(options.probe_timeout));
  worker.check_backend_name(options.backend);
  const auto specs = worker.select(options.selection).cases;
  const Choice choice(worker.probe_backends(options.backend), options);
  if (!command.ctest_folder.empty()) {
    // Missing hardware must show as failing tests, not as a ctest run without any.
    print(ctest_script(specs, choice.target, options, absolute(command.ctest_folder)));
    return kExitPass;
  }
  std::vector<ListedCase> cases;
  cases.reserve(specs.size());
  for (const auto& spec : specs)
    cases.push_back(listed(spec, choice, worker.description().torch.version));
  print(command.format == OutputFormat::kJson ? json::dump(json::encode(cases), 2) + "\n"
                                              : table(cases));
  if (!choice.target) throw Incomplete(choice.obstacle);
  return kExitPass;
}

void remark(const std::string& line) {
  fmt::print(stderr, "assay: {}\n", printable(trimmed(line)));
}

std::optional<Launch> launch_of(const Command& command) try {
  return command.under_ctest
             ? std::nullopt
             : detect_launch(command.options.environment, command.options.rendezvous);
} catch (const BadInput&) {
  if (command.options.independent) return std::nullopt;
  throw;
}

int run(const Command& command) {
  auto options = command.options;
  if (command.under_ctest) {
    // If this test goes wrong before it has a report, the empty folder tells the merge so.
    create_directories(options.out);
    if (auto granted = ctest_devices(options.environment)) options.devices.list = granted->list;
  }
  if (!options.data.empty()) read_mnist(options.data);
  if (command.in_process) run_in_process(options);
  if (const auto launch = launch_of(command)) {
    if (!options.independent) {
      return run_in_job(options, *launch,
                        {[&](const Report& report, const Options& used) {
                           return conclude(report, used, command.format);
                         },
                         remark});
    }
    const auto own = independent_options(options, *launch);
    if (!own) {
      remark("another task checks this host");
      return kExitPass;
    }
    options = *own;
  }
  const auto report = run_cases(options);
  const int code = conclude(report, options, command.format);
  const bool all_skipped =
      report.run.problems.empty() && std::ranges::all_of(report.cases, [](const auto& result) {
        return result.status == Status::kSkip;
      });
  return command.under_ctest && all_skipped ? kCtestSkipCode : code;
}

int merge(const Command& command) {
  const auto report = merge_parts(command.folder, command.total_parts);
  ReportFolder(command.options.out).write(report, summarize(report));
  return conclude(report, command.options, command.format);
}

}  // namespace

int execute(const Command& command) {
  if (command.name == "probe") return probe(command);
  if (command.name == "list") return list(command);
  if (command.list_faults) {
    print(list_faults(command.options));
    return kExitPass;
  }
  if (command.name == "selftest")
    return exit_code(run_selftest(command.options, command.full_matrix, print));
  if (command.name == "gate" || command.name == "baseline" || command.name == "compare" ||
      command.name == "fleet")
    return decide(command);
  return command.name == "merge" ? merge(command) : run(command);
}

}  // namespace assay
