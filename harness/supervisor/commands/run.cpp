// `assay run`, `bench`, `burn` and `accept`, alone or as a task of a job.
#include "harness/supervisor/session/run.h"

#include "harness/platform/host.h"
#include "harness/platform/mnist.h"
#include "harness/supervisor/cluster/job.h"
#include "harness/supervisor/commands/commands.h"
#include "harness/supervisor/commands/ctest.h"
#include "reports/base/times.h"
#include "reports/policy/policy.h"

namespace assay {
namespace {

enum class LauncherUse : uint8_t { kAuto, kNone, kIgnore };
constexpr auto spellings(LauncherUse /*tag*/) { return spelled("auto", "none", "ignore"); }

struct RunArguments {
  RunArguments(const Environment& environment, Program program)
      : options{.worker = {environment, {}, has_stage(program, Program::kBurn)},
                .cases = {{.command = program}}},
        output(environment) {}

  RunOptions options;
  Output output;
  bool in_process = false;
  bool under_ctest = false;
  LauncherUse launcher = LauncherUse::kAuto;
  std::string rendezvous;
  double join_timeout = 120;
};

[[noreturn]] void run_for_a_debugger(const RunArguments& given) {
  const auto refuse_if = [](bool is_given, const std::string& what) {
    if (is_given) throw BadInput("--in-process writes no report that " + what);
  };
  refuse_if(!given.options.policy.empty(), "--policy could judge");
  refuse_if(!given.options.baseline.empty(), "--baseline could apply to");
  refuse_if(given.output.format != OutputFormat::kTerminal, "--format or --json could show");
  run_in_process(given.options);
}

std::optional<Launch> launch_of(const RunArguments& given) try {
  return given.under_ctest || given.launcher == LauncherUse::kIgnore
             ? std::nullopt
             : detect_launch(given.options.worker.environment, given.rendezvous);
} catch (const BadInput&) {
  if (given.launcher == LauncherUse::kNone) return std::nullopt;
  throw;
}

/// Under `--launcher none`, a host's first task checks it, provided that it sees all the devices.
int leave_to_the_first_task(const Environment& environment) {
  const auto limits_devices = [](const auto& variable) {
    return variable.first.find("_VISIBLE_") != std::string::npos &&
           !variable.first.starts_with("NVIDIA_");
  };
  if (std::ranges::any_of(environment, limits_devices)) {
    throw BadInput(
        fmt::format("--launcher none makes one report per host, but the tasks on {} may each see "
                    "other devices; start one task per host",
                    probe_host(environment).host));
  }
  remark("another task checks this host");
  return kExitPass;
}

int run(RunArguments& given) {
  auto& options = given.options;
  const auto& environment = options.worker.environment;
  if (given.output.format == OutputFormat::kTerminal)
    options.progress = is_live_terminal(environment) ? ProgressStyle::kLive : ProgressStyle::kPlain;
  if (given.under_ctest) {
    // If this test goes wrong before it has a report, the empty folder tells the merge so.
    create_directories(options.out);
    if (auto granted = ctest_devices(environment)) options.hardware.devices.list = granted->list;
  }
  if (!options.cases.data.empty()) read_mnist(options.cases.data);
  if (given.in_process) run_for_a_debugger(given);

  const auto show = [&](const Report& report, const std::filesystem::path& folder) {
    given.output.folder = folder;
    return conclude(report, given.output);
  };
  if (const auto launch = launch_of(given)) {
    if (given.launcher != LauncherUse::kNone)
      return run_in_job(options, {*launch, Seconds(given.join_timeout), show, remark});
    if (launch->local_task > 0) return leave_to_the_first_task(environment);
    const auto host = probe_host(environment).host;
    if (std::count(options.out.begin(), options.out.end(), host) == 0) options.out /= host;
  }
  const auto report = run_cases(options);
  const int code = show(report, options.out);
  const bool all_skipped = report.run.problems.empty() &&
                           std::ranges::count(report.cases, Status::kSkip, &CaseResult::status) ==
                               std::ssize(report.cases);
  return given.under_ctest && all_skipped ? kCtestSkipCode : code;
}

std::shared_ptr<RunArguments> declare_program(CLI::App& app, const Environment& environment,
                                              Program program) {
  auto given = std::make_shared<RunArguments>(environment, program);
  auto& options = given->options;
  add_running_options(app, options);
  add_workload(app, options);
  add_choice(app, "launcher", given->launcher,
             "auto (default): the tasks of srun, torchrun or mpirun form one job; none: one report "
             "per host; ignore: as if there were no launcher");
  app.add_option("--rendezvous", given->rendezvous, "Where task 0 is, if the launcher does not say")
      ->type_name("HOST[:PORT]");
  add_number(app, "--join-timeout", given->join_timeout, 1.0, kLongestTimeout,
             "How long a job waits for its tasks (default 120); one that is silent for half as "
             "long counts as lost");
  add_format(app, given->output.format);
  add_path(app, "--policy", options.policy, "FILE", "Hold the report to this policy");
  app.add_option("--inject", options.cases.inject,
                 "Inject this fault, to test that your CI reports a failure")
      ->type_name("FAULT");
  app.add_flag("--fail-fast", options.fail_fast, "Start no case after the first failure");
  app.add_flag("--dump-tensors", options.dump_tensors,
               "Save each failure's tensors for torch.load");
  return given;
}

void add_known_failures(CLI::App& app, RunOptions& options) {
  add_paths(app, "--known-defects", options.defect_files, "FILE",
            "A further list of known defects; repeatable");
  add_baseline(app, options.baseline);
}

/// `seconds` is a number, or an optional one.
CLI::Option* add_time(CLI::App& app, const std::string& name, auto& seconds,
                      const std::string& help) {
  const auto store = [&seconds, name](const std::string& text) {
    const double given = parse_duration(text).value_or(0);
    if (given <= 0)
      throw BadInput(
          fmt::format("{} must be such as 90, 90s, 10m or 1.5h, not \"{}\"", name, text));
    seconds = given;
  };
  return app.add_option_function<std::string>(name, store, help)->type_name("TIME");
}

/// An acceptance runs what its policy will ask about.
void take_needs_of_policy(RunArguments& given) try {
  auto& cases = given.options.cases;
  if (given.options.policy.empty()) return;
  const auto policy = read_policy(given.options.policy);
  cases.required = cases_needed_by(policy);
  cases.selection.level = std::max(cases.selection.level, policy.level.value_or(Level::kSmoke));
} catch (const BadInput&) {
  // The other tasks of a job would wait for this one. Task 0 tells them, or names it as differing.
  if (!launch_of(given) || given.launcher == LauncherUse::kNone) throw;
}

}  // namespace

Action declare_run(CLI::App& app, const Environment& environment) {
  const auto given = declare_program(app, environment, Program::kRun);
  auto& options = given->options;
  app.add_flag("--passive", options.cases.selection.passive,
               "Only take health readings, for a node that is running jobs")
      ->excludes("--workload");
  app.add_flag("--strict", options.cases.strict, "Count LibTorch's known defects as failures");
  add_known_failures(app, options);
  add_path(app, "--data", options.cases.data, "DIR", "MNIST's files, in place of generated images");
  app.add_flag("--in-process", given->in_process,
               "Run in this process, for a debugger; writes no report");
  app.add_flag("--ctest", given->under_ctest,
               "Use ctest's resource groups, and exit 77 if all is skipped");
  add_time(app, "--budget", options.cases.budget,
           "Only the level's most telling cases that fit this time, such as 20s or 5m")
      ->excludes("--passive", "--workload", "--in-process", "--ctest");
  return [given] { return run(*given); };
}

Action declare_bench(CLI::App& app, const Environment& environment) {
  const auto given = declare_program(app, environment, Program::kBench);
  app.add_flag("--published-floors", given->options.cases.acceptance_rules,
               "Hold a known model to a share of its published figures, as accept does");
  return [given] { return run(*given); };
}

Action declare_burn(CLI::App& app, const Environment& environment) {
  const auto given = declare_program(app, environment, Program::kBurn);
  add_time(app, "--duration", given->options.cases.duration,
           "Such as 90, 90s, 10m (default) or 1.5h");
  return [given] { return run(*given); };
}

Action declare_accept(CLI::App& app, const Environment& environment) {
  constexpr double kDefaultDuration = 15 * 60;
  const auto given = declare_program(app, environment, Program::kAccept);
  auto& options = given->options;
  // The answer is about the whole node.
  for (const char* name : {"--filter", "--exclude", "--workload", "--fail-fast"})
    app.remove_option(app.get_option(name));
  options.cases.duration = kDefaultDuration;
  options.cases.acceptance_rules = true;
  add_time(app, "--duration", options.cases.duration, "In all, such as 90s, 15m (default) or 1.5h");
  add_known_failures(app, options);
  return [given] {
    take_needs_of_policy(*given);
    return run(*given);
  };
}

}  // namespace assay
