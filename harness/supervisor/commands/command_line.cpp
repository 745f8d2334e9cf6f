#include "harness/supervisor/commands/command_line.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <span>

#include "harness/supervisor/commands/completion.h"
#include "harness/supervisor/commands/output.h"
#include "harness/supervisor/process/built_for.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/base/times.h"

namespace assay {
namespace {

constexpr int kMostJobs = 256;
constexpr int kMostThreads = 1024;
constexpr double kLongestTimeout = 1e6;
constexpr double kShortestTimeout = 1e-3;
constexpr const char* kBaselineHelp = "Count the failures that `assay baseline` put here as known";

/// CLI11's own conversions take `-1` as an unsigned number, `010` as octal and `nan` as in range.
template <class Number>
Number parse_number(const std::string& option, const std::string& text, Number least, Number most) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && value >= least && value <= most) return value;
  throw BadInput(fmt::format("{} must be a {}number from {} to {}, not \"{}\"", option,
                             std::is_integral_v<Number> ? "whole " : "", least, most, text));
}

template <class Number, class Destination>
void add_number(CLI::App& app, const std::string& name, Destination& destination, Number least,
                Number most, const std::string& help, const char* type = "SECONDS") {
  app.add_option_function<std::string>(
         name,
         [=, &destination](const std::string& text) {
           destination = parse_number(name, text, least, most);
         },
         help)
      ->type_name(std::is_integral_v<Number> ? "N" : type);
}

CLI::Option* add_path(CLI::App& app, const std::string& name, std::filesystem::path& path,
                      const std::string& type, const std::string& help) {
  const auto store = [&path](const std::string& text) { path = text; };
  return app.add_option_function<std::string>(name, store, help)->type_name(type);
}

template <NamedEnum E>
CLI::Option* add_choice(CLI::App& app, const std::string& what, E& choice,
                        const std::string& help) {
  const auto store = [what, &choice](const std::string& text) {
    const auto named = from_name<E>(lowercase(text));
    if (!named) throw BadInput(unknown_name(what, text, names_of<E>()));
    choice = *named;
  };
  return app.add_option_function<std::string>("--" + what, store, help)->type_name("NAME");
}

CLI::Option* add_json(CLI::App& app, Command& command) {
  return app.add_flag_callback(
      "--json", [&] { command.format = OutputFormat::kJson; }, "Print JSON");
}

void add_format(CLI::App& app, Command& command) {
  add_choice(app, "format", command.format,
             "What to print: terminal (default), json, markdown, html, brief, or drain, which is "
             "one line for each node with a missing or faulty device")
      ->excludes(add_json(app, command));
}

std::vector<std::string> parse_plugins(const std::vector<std::string>& names) {
  std::vector<std::string> plugins;
  for (const auto& name : names) {
    if (name == kPythonPlugin) throw BadInput("--plugin needs a library's path, or python:MODULE");
    // A bare name would be looked for on the loader's path, and the command may be run again
    // elsewhere.
    auto plugin = name.starts_with(kPythonPlugin)
                      ? name
                      : std::filesystem::absolute(name).lexically_normal().string();
    if (std::ranges::count(plugins, plugin) == 0) plugins.push_back(std::move(plugin));
  }
  return plugins;
}

void add_hardware_options(CLI::App& app, Options& options) {
  app.add_option_function<std::string>(
         "--backend", [&](const std::string& name) { options.backend = lowercase(name); },
         "auto (default), cpu, cuda, hpu, rocm, sim, sim_hpu, or a plug-in's device type")
      ->type_name("NAME");
  app.add_option_function<std::vector<std::string>>(
         "--plugin",
         [&](const std::vector<std::string>& names) { options.plugins = parse_plugins(names); },
         "Load a vendor's library or Python module into each worker; repeatable")
      ->type_name("LIBRARY|python:MODULE");
  auto* count =
      app.add_option_function<std::string>(
             "--devices",
             [&](const std::string& text) { options.devices = DeviceRequest::parse(text); },
             "auto (default), a count, or devices such as 0,1 or 0-3")
          ->type_name("SPEC");
  app.add_option_function<std::vector<std::string>>(
         "--device",
         [&](const std::vector<std::string>& names) { options.devices = DeviceRequest::of(names); },
         "Exactly this device; repeatable")
      ->type_name("INDEX|LABEL|UUID")
      ->excludes(count);
  // Declared after the two above, so that it is applied after them.
  app.add_flag_callback(
      "--share-devices", [&] { options.devices.shared = true; },
      "With too few devices, run multi-rank cases with ranks sharing them");
  add_number(app, "--probe-timeout", options.probe_timeout, kShortestTimeout, kLongestTimeout,
             "Deadline of each backend's probe (default 60)");
}

void add_selection_options(CLI::App& app, Options& options) {
  add_hardware_options(app, options);
  add_choice(app, "level", options.selection.level, "smoke, standard (default) or deep");
  app.add_option("--filter", options.selection.filters, "Only the ids that match; repeatable")
      ->type_name("GLOB");
  app.add_option("--exclude", options.selection.excludes, "Not the ids that match; repeatable")
      ->type_name("GLOB");
  add_number<uint64_t>(app, "--seed", options.seed, 0, std::numeric_limits<uint64_t>::max(),
                       "Seed of all inputs (default 0)");
}

void add_running_options(CLI::App& run, Options& options) {
  add_selection_options(run, options);
  add_number(run, "--jobs", options.jobs, 1, kMostJobs,
             "Groups that run at once (default: one per device or core; for bench, 1)");
  add_number(run, "--threads", options.threads, 1, kMostThreads,
             "LibTorch's threads per rank (default 1)");
  add_number(run, "--timeout", options.timeout, kShortestTimeout, kLongestTimeout,
             "Deadline of each case (default 120)");
  // A printed reproduction has one, to which a user may add another.
  add_path(run, "--out", options.out, "DIR", "Folder of the reports (default assay-report)")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void add_job_options(CLI::App& app, Options& options) {
  app.add_option_function<std::string>(
         "--launcher",
         [&](const std::string& name) {
           options.independent = lowercase(name) == "none";
           if (!options.independent && lowercase(name) != "auto")
             throw BadInput(unknown_name("launcher", name, {"auto", "none"}));
         },
         "auto (default): the tasks of srun, torchrun or mpirun form one job; none: one report per "
         "host")
      ->type_name("NAME");
  app.add_option("--rendezvous", options.rendezvous,
                 "Where task 0 is, if the launcher does not say")
      ->type_name("HOST[:PORT]");
  add_number(app, "--join-timeout", options.join_timeout, 1.0, kLongestTimeout,
             "How long a job waits for its tasks; half as much silence loses one (default 120)");
}

CLI::App& add_program(CLI::App& app, Command& command, Program program, const std::string& help) {
  auto& options = command.options;
  auto& run = *app.add_subcommand(std::string(name_of(program)), help);
  add_running_options(run, options);
  add_job_options(run, options);
  add_format(run, command);
  add_path(run, "--policy", options.policy, "FILE", "Hold the report to this policy");
  run.add_option("--inject", options.inject, "Inject this fault, to see a pipeline turn red")
      ->type_name("FAULT");
  run.add_flag("--fail-fast", options.fail_fast, "Start no case after the first failure");
  run.add_flag("--dump-tensors", options.dump_tensors,
               "Save each failure's tensors for torch.load");
  return run;
}

void add_burn(CLI::App& app, Command& command) {
  add_program(app, command, Program::kBurn, "Load all devices, and check every result bit for bit")
      .add_option_function<std::string>(
          "--duration",
          [&](const std::string& text) {
            const auto seconds = parse_duration(text);
            if (!seconds)
              throw BadInput(
                  fmt::format("--duration must be such as 90, 90s, 10m or 1.5h, not \"{}\"", text));
            command.options.duration = *seconds;
          },
          "Such as 90, 90s, 10m (default) or 1.5h")
      ->type_name("TIME");
}

void add_decisions(CLI::App& app, Command& command) {
  const auto add = [&](const char* name, const char* help) -> CLI::App& {
    auto& decision = *app.add_subcommand(name, help);
    add_format(decision, command);
    add_path(decision, "--out", command.options.out, "DIR",
             "Folder of the results (default assay-report)");
    return decision;
  };
  const auto add_reports = [&](CLI::App& decision, const char* help) {
    decision
        .add_option_function<std::vector<std::string>>(
            "reports",
            [&](const std::vector<std::string>& files) {
              command.reports.assign(files.begin(), files.end());
            },
            help)
        ->type_name("REPORT")
        ->required();
  };
  auto& gate = add("gate", "Judge saved reports by a policy");
  add_path(gate, "--policy", command.options.policy, "FILE", "The policy");
  gate.add_flag("--init", command.init,
                "Write a starting policy from a good node: to --policy, or else to stdout");
  add_path(gate, "--baseline", command.options.baseline, "FILE", kBaselineHelp);
  add_reports(
      gate,
      "Each a report.json, or a folder with some below it; those of one host are judged together");

  auto& baseline = *app.add_subcommand(
      "baseline", "Make the repeatable failures of trusted nodes the expected ones of their stack");
  add_path(baseline, "--out", command.options.baseline, "FILE", "The file to write")->required();
  add_reports(baseline, "Each a report.json of `assay run`, or its folder");

  add_reports(add("compare", "Line up reports, and find regressions from the first"),
              "Each a report.json or its folder");

  auto& fleet = add("fleet", "Name the outliers among the nodes of a pool");
  add_path(fleet, "folder", command.folder, "DIR", "Every report.json below it is read")
      ->required();
  fleet.add_option("--hosts", command.hosts, "The hosts that must have sent one, such as n[1-64]")
      ->type_name("LIST|FILE");
  add_number(fleet, "--min-effect", command.least_effect, 0.0, 0.99,
             "How far under the median a benchmark must be to count as slow (default 0.1)",
             "SHARE");
}

void add_run(CLI::App& app, Command& command) {
  auto& options = command.options;
  auto& run = add_program(app, command, Program::kRun, "Run the suites and write the reports");
  run.add_flag("--passive", options.selection.passive,
               "Only take health readings, for a node that is running jobs");
  run.add_flag("--strict", options.strict, "Count LibTorch's known defects as failures");
  run.add_option_function<std::vector<std::string>>(
         "--known-defects",
         [&](const std::vector<std::string>& files) {
           options.defect_files.assign(files.begin(), files.end());
         },
         "A further list of known defects; repeatable")
      ->type_name("FILE");
  add_path(run, "--baseline", options.baseline, "FILE", kBaselineHelp);
  add_path(run, "--data", options.data, "DIR", "MNIST's files, in place of generated images");
  run.add_flag("--in-process", command.in_process,
               "Run in this process, for a debugger; writes no report");
  run.add_flag("--ctest", command.under_ctest,
               "Use ctest's resource groups, and exit 77 if all is skipped");
}

void add_commands(CLI::App& app, Command& command) {
  auto& probe = *app.add_subcommand("probe", "Show what this machine and LibTorch build can do");
  add_hardware_options(probe, command.options);
  add_number(probe, "--timeout", command.options.probe_timeout, kShortestTimeout, kLongestTimeout,
             "The same as --probe-timeout");
  add_json(probe, command);
  add_path(probe, "--ctest-resources", command.ctest_resources, "FILE",
           "Write ctest's resource spec file");

  auto& list =
      *app.add_subcommand("list", "Show the cases, what each requires, and whether it would run");
  add_selection_options(list, command.options);
  auto* json = add_json(list, command);
  add_choice(list, "command", command.options.selection.command,
             "Whose cases: run (default), bench or burn");
  add_path(list, "--ctest", command.ctest_folder, "DIR", "Print ctest's tests, which report to DIR")
      ->excludes(json);

  add_run(app, command);
  add_program(app, command, Program::kBench,
              "Measure the hardware's speed, and verify each result");
  add_burn(app, command);
  add_decisions(app, command);

  auto& selftest = *app.add_subcommand(
      "selftest", "Inject each fault and show which cases catch it; --filter picks faults");
  add_running_options(selftest, command.options);
  selftest.add_flag("--all", command.full_matrix, "Run every suite against each fault, to the end");
  selftest.add_flag("--list", command.list_faults,
                    "Only name the faults, and the cases that should catch them");

  auto& merge = *app.add_subcommand("merge", "Merge the reports of one ctest run");
  add_path(merge, "parts", command.folder, "DIR", "Holds one report folder per test")->required();
  add_number<size_t>(merge, "--total", command.total_parts, 1, 1'000'000,
                     "With fewer different parts than this, the run is incomplete");
  add_path(merge, "--out", command.options.out, "DIR",
           "Folder of the merged reports (default assay-report)");

  app.add_subcommand("completion", "Print the script for bash's completion");
}

[[noreturn]] void refuse_option(const std::string& option, const CLI::App& app,
                                const CLI::App& chosen) {
  std::vector<std::string> owners;
  for (const auto* other : app.get_subcommands({})) {
    if (std::ranges::count(option_names(*other), option) > 0) owners.push_back(other->get_name());
  }
  throw BadInput(owners.empty() ? unknown_name("option", option, option_names(chosen))
                                : fmt::format("{} is an option of {}, not of {}", option,
                                              some_of(owners), chosen.get_name()));
}

/// An unset variable leaves an empty word or, without quotes, lets the option take the next one.
void refuse_missing_values(const CLI::App& app, std::span<const char* const> words) {
  const auto commands = app.get_subcommands([&](const CLI::App* command) {
    return !words.empty() && command->check_name(words.front());
  });
  if (commands.empty()) return;
  const auto option_named = [&](const std::string& word) {
    return word.starts_with("--") ? commands.front()->get_option_no_throw(word) : nullptr;
  };
  std::string waiting;
  for (const std::string word : words) {
    const size_t equals = word.find('=');
    const auto name = word.substr(0, equals);
    const auto* option = option_named(name);
    if (option != nullptr && !waiting.empty())
      throw BadInput(fmt::format("{} needs a value, but {} follows it", waiting, name));
    if (option != nullptr && equals != std::string::npos &&
        trimmed(word.substr(equals + 1)).empty())
      throw BadInput(name + " is given an empty value");
    if (trimmed(word).empty())
      throw BadInput(waiting.empty() ? "an argument is empty"
                                     : waiting + " is given an empty value");
    const bool takes_next =
        option != nullptr && equals == std::string::npos && option->get_items_expected_max() > 0;
    waiting = takes_next ? name : "";
  }
}

/// `--device cuda:1` says which backend is meant.
void settle_backend(Options& options) {
  const auto& named = options.devices.backend;
  if (named.empty()) return;
  if (options.backend != "auto" && options.backend != named)
    throw BadInput(
        fmt::format("the devices are of {}, but --backend is {}", named, options.backend));
  options.backend = named;
}

void refuse_leftovers(const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  auto leftovers = app.remaining(true);
  std::erase(leftovers, "--");
  if (!leftovers.empty()) {
    const auto& word = leftovers.front();
    if (!chosen.empty() && !app.remaining().empty() && word.starts_with('-')) {
      throw BadInput(
          fmt::format("{} must come after the command {}", word, chosen.front()->get_name()));
    }
    if (word.starts_with('-'))
      refuse_option(word.substr(0, word.find('=')), app, chosen.empty() ? app : *chosen.front());
    if (!chosen.empty()) {
      const bool filters = chosen.front()->get_option_no_throw("--filter") != nullptr;
      throw BadInput(
          fmt::format("unexpected argument \"{}\"{}", word,
                      filters ? "; to choose cases, use --filter with a quoted pattern" : ""));
    }
  }
  if (!chosen.empty()) return;
  std::vector<std::string> names;
  for (const auto* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (!leftovers.empty()) throw BadInput(unknown_name("command", leftovers.front(), names));
  throw BadInput("no command given; try `assay run` or `assay --help`");
}

}  // namespace

std::vector<std::string> option_names(const CLI::App& app) {
  std::vector<std::string> names;
  for (const auto* option : app.get_options()) {
    for (const auto& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

std::optional<Command> parse_command_line(int argc, const char* const* argv,
                                          const Environment& environment) {
  Command command{.options = {.environment = environment}};
  CLI::App app("Will this machine, with this LibTorch build, train correctly?", "assay");
  app.set_version_flag(
      "--version", fmt::format("assay {}, built for LibTorch {}", kAssayVersion, kTorchVersion));
  app.allow_extras();
  app.require_subcommand(0, 1);
  app.footer("Exit codes: 0 pass, 1 fail, 2 bad input, 3 incomplete.");
  add_commands(app, command);
  for (auto* subcommand : app.get_subcommands({})) {
    // Otherwise a repeatable option would swallow the stray words after it.
    for (auto* option : subcommand->get_options()) {
      if (option->nonpositional()) option->allow_extra_args(false);
    }
  }
  refuse_missing_values(app, std::span(argv, static_cast<size_t>(argc)).subspan(1));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw BadInput(error.what());
  }
  refuse_leftovers(app);
  settle_backend(command.options);
  command.name = app.get_subcommands().front()->get_name();
  if (command.name == "completion") {
    print(completion_script(app));
    return std::nullopt;
  }
  if (const auto program = from_name<Program>(command.name))
    command.options.selection.command = *program;
  command.options.quiet = command.format != OutputFormat::kTerminal;
  if (command.in_process && !command.options.policy.empty())
    throw BadInput("--in-process writes no report that --policy could judge");
  if (command.in_process && !command.options.baseline.empty())
    throw BadInput("--in-process writes no report that --baseline could apply to");
  if (command.in_process && command.options.quiet)
    throw BadInput("--in-process writes no report that --format or --json could show");
  if (command.format == OutputFormat::kDrain &&
      (command.name == "compare" || command.name == "fleet"))
    throw BadInput("--format drain speaks of faulty devices; use it with run, bench, burn or gate");
  return command;
}

}  // namespace assay
