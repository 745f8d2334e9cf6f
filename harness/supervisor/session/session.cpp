#include "harness/supervisor/session/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "harness/platform/host.h"
#include "harness/platform/limits.h"
#include "harness/supervisor/process/libtorch.h"
#include "reports/analysis/causes.h"
#include "reports/analysis/evidence.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/times.h"

namespace assay {
namespace {

constexpr int kMostReferenceThreads = 4;

std::vector<Defect> read_defect_files(const RunOptions& options) {
  constexpr size_t kLargestList = size_t{8} << 20U;
  std::vector<Defect> defects;
  for (const auto& path : options.defect_files)
    std::ranges::move(parse_defects(read_config_file(path, kLargestList), path.string()),
                      std::back_inserter(defects));
  return defects;
}

void check_reproduction(const WorkerClient& worker, const Defect& defect) try {
  for (const auto& id : {defect.trigger, defect.control}) {
    if (worker.select({.filters = {id}}).cases.front().id != id)
      throw BadInput(id + " is not the id of one case");
  }
} catch (const BadInput& error) {
  throw BadInput(
      fmt::format("the reproduction of the known defect {}: {}", defect.id, error.what()));
}

Plan plan_of(const Catalog& catalog, const RunOptions& options) {
  Plan made{.left_out = catalog.left_out};
  for (const auto& spec : catalog.cases) ++made.suites[std::string(suite_of(spec.id))];
  const auto command = options.cases.selection.command;
  if (has_stage(command, Program::kBurn)) made.duration = options.cases.duration;
  if (command != Program::kAccept) return made;
  made.required = options.cases.required;
  made.devices_were_named =
      options.hardware.devices.count || !options.hardware.devices.list.empty();
  return made;
}

/// On an accelerator they are no skips, which would breach a policy that requires `bench.*`.
void drop_cases_of_the_processor(std::vector<CaseSpec>& cases, Plan& plan) {
  if (std::ranges::all_of(cases, [](const CaseSpec& spec) { return spec.needs.processor; })) return;
  std::erase_if(cases, [&](const CaseSpec& spec) {
    if (spec.needs.processor) subtract_case(spec, plan);
    return spec.needs.processor;
  });
}

Report blank_report(const RunOptions& options) {
  return {.run = {.assay_version = kAssayVersion,
                  .started = format_time(std::time(nullptr)),
                  .command = options.cases.selection.command,
                  .passive = options.cases.selection.passive,
                  .level = options.cases.selection.level,
                  .seed = options.cases.seed,
                  .backend = options.hardware.backend,
                  .filters = options.cases.selection.filters,
                  .excludes = options.cases.selection.excludes,
                  .plugins = options.worker.plugins,
                  .injected = options.cases.inject,
                  .threads = options.cases.threads,
                  .group_starts = 0,
                  .workload = options.cases.workload,
                  .budget = options.cases.budget},
          .machine = probe_host(options.worker.environment)};
}

}  // namespace

void note_unfired_fault(Report& report) {
  const bool struck = std::ranges::any_of(
      report.cases, [](const auto& result) { return result.injected.has_value(); });
  if (!report.run.injected.empty() && !struck && report.run.problems.empty())
    report.run.problems.emplace_back(kNeverFired);
}

Session::Session(const RunOptions& options, bool in_job)
    : report(blank_report(options)),
      options_(options),
      in_job_(in_job),
      reproducer_(options.cases, options.worker.plugins, options.out),
      listed_(read_defect_files(options)) {
  if (!options.baseline.empty()) baseline_ = read_baseline(options.baseline);
}

void Session::prepare(const ForkServerClient& server) {
  server_ = &server;
  const auto& worker = worker_.emplace(server, Seconds(options_.hardware.probe_timeout));
  report.machine.torch = worker.description().torch;
  worker.check_backend_name(options_.hardware.backend);
  worker.check_fault_name(options_.cases.inject);
  report.run.other_torch = other_active_torch(options_.worker.environment, report.machine.torch);
  if (const auto& replaced = worker.description().replaced_operators; !replaced.empty())
    report.run.replaced_operators = replaced;
  auto catalog = worker.select(options_.cases.selection);
  report.run.plan = plan_of(catalog, options_);
  for (auto& spec : catalog.cases)
    (spec.kind == CaseKind::kReading ? readings_ : cases_).push_back(std::move(spec));
  for (const auto& defect : listed_) check_reproduction(worker, defect);
  std::ranges::move(parse_defects(worker.description().known_defects, "the built-in defects"),
                    std::back_inserter(listed_));

  report.machine.backends =
      worker.probe_backends(options_.hardware.backend, options_.cases.selection.passive);
  auto backend = choose_meant_backend(report.machine.backends, options_.hardware.backend,
                                      options_.hardware.devices, options_.worker.environment);
  for (auto& device : backend.devices) {
    // Readings need neither kernels nor a context.
    if (options_.cases.selection.passive) device.unusable.reset();
  }
  if (!backend.logical_devices) drop_cases_of_the_processor(cases_, *report.run.plan);
  report.run.backend = backend.name;
  report.run.simulated = backend.simulated;
  report.run.problems = backend.findings;
  if ((options_.hardware.backend == "auto" && backend.logical_devices) || backend.on_processor)
    report.run.processor_only = true;
  // A host whose accelerators have all left the bus looks like one that never had any.
  if (is_acceptance() && options_.hardware.backend == "auto" && backend.logical_devices)
    report.run.problems.emplace_back(
        "no accelerator was found; to accept a host that should have none, give --backend cpu");
  auto request = options_.hardware.devices;
  if (has_stage(options_.cases.selection.command, Program::kBurn) && backend.logical_devices &&
      !request.count && request.list.empty()) {
    processor_load_ =
        load_for(report.machine.cpu.cores, options_.cases.threads, available_memory(), in_job_);
    request.count = processor_load_->ranks;
  }
  target_ = choose_devices(backend, request);
  target_.imports_python = options_.worker.imports_python();
  narrow(target_.devices);
}

void Session::narrow(const std::vector<int>& devices) {
  target_.devices = devices;
  report.run.devices = device_labels(target_.backend, devices);
  if (baseline_) report.baseline = baseline_->use_on(report);
}

void Session::find_python() {
  const bool for_cases = std::ranges::any_of(cases_, [&](const CaseSpec& spec) {
    return spec.needs.python &&
           ((!is_acceptance() && !options_.cases.budget) || may_fit(spec, options_.cases));
  });
  if (for_cases || target_.imports_python) target_.python = worker().find_python(target_.backend);
  if (for_cases) report.machine.python = target_.python;
}

void Session::start_python() {
  find_python();
  auto& python = target_.python;
  if (!python || python->lacks.contains(kPython)) return;
  // Inductor asks every kind of accelerator whether it is there, and a vendor's may not survive a
  // fork after that. Where the processor stands in there is no such driver, and a package that
  // imports Inductor then loads in a tenth of the time.
  const auto& backend = target_.backend;
  const bool whole = backend.external ? backend.is_processor() : report.machine.python.has_value();
  const bool lightning =
      !python->lacks.contains(kLightning) &&
      std::ranges::any_of(cases_, [](const CaseSpec& spec) { return spec.needs.lightning; });
  const auto for_suites = lightning ? Preload::kWithLightning : Preload::kSuites;
  python_server_ = worker().start_python(backend, whole ? for_suites : Preload::kTorch, *python);
  if (report.machine.python) report.machine.python = python;
}

void Session::begin_monitoring() {
  monitor_
      .emplace(factory(), target_, reproducer_,
               plan(readings_, target_, report.machine.torch.version))
      .begin();
}

void Session::check(const Tick& tick) {
  const auto command = options_.cases.selection.command;
  const auto times = timetable();
  for (const auto stage : kStages) {
    // A burn-in loads the whole job at once, so the leader runs it.
    if (!has_stage(command, stage) || (in_job_ && stage == Program::kBurn)) continue;
    if (stage == Program::kRun || !is_acceptance()) start_python();
    auto own = execution(report, stage);
    own.tick = tick;
    if (const auto budget = options_.cases.budget) {
      // The last twentieth is for the readings and the report.
      const auto time = std::chrono::duration_cast<Clock::duration>(Seconds(0.95 * *budget));
      return run_until(own, cases_, start_ + time);
    }
    if (!is_acceptance()) return execute(own, cases_);
    if (stage == Program::kBurn) times.give_the_rest_to(own);
    run_until(own, cases_of_stage(cases_, stage), times.end_of(stage));
  }
}

void Session::end_monitoring() {
  if (monitor_) monitor_->end();
}

void Session::conclude() {
  if (monitor_) monitor_->add_to(report);
  monitor_.reset();
  report.run.group_starts = *starts_;
  for (auto& problem : report.run.problems) problem = with_shortage(problem);
  assign_causes(report);
  attach_evidence(report, std::time(nullptr));
}

const WorkerClient& Session::worker() const {
  if (!worker_) throw std::logic_error("the session is not prepared");
  return *worker_;
}

Execution Session::execution(Report& into, Program stage) const {
  Execution own{worker(),
                listed_,
                factory(),
                target_,
                options_.cases,
                {reproducer_, parallelism(stage), options_.fail_fast, options_.cases.strict},
                into};
  own.options.selection.command = stage;
  auto& common = own.factory.common;
  common.notes_transport = stage == Program::kBench;
  common.measures_speed = stage != Program::kRun;
  if (processor_load_ && stage == Program::kBurn) {
    common.threads = processor_load_->threads;
  } else if (processor_load_ && std::ssize(own.target.devices) > kMostProcessorRanks) {
    own.target.devices.resize(kMostProcessorRanks);
  }
  if (stage == Program::kRun && !target_.backend.logical_devices) {
    // Only cores that would be idle.
    const int spare =
        (report.machine.cpu.cores / std::max(1, own.schedule.parallelism)) - options_.cases.threads;
    common.reference_threads = std::clamp(spare, 0, kMostReferenceThreads);
    common.shares_values = target_.devices.size() > 1 || common.reference_threads > 0;
  }
  if (baseline_) {
    // A copy, since groups ask while the report is being written.
    own.is_in_baseline = [baseline = *baseline_, host = Report{report.run, report.machine}](
                             const CaseResult& failure) { return baseline.lists(host, failure); };
  }
  return own;
}

GroupFactory Session::factory() const {
  return {
      [plain = server_, with_python = python_server_, imports = target_.imports_python](
          const GroupConfig& config, Seconds timeout) {
        const auto* server =
            with_python != nullptr && (config.python || imports) ? with_python : plain;
        return std::make_unique<LocalRanks>(*server, config, config.ranks, timeout);
      },
      {.backend = target_.backend.name,
       .backends = report.machine.backends,
       .seed = options_.cases.seed,
       .threads = options_.cases.threads,
       .tensor_folder = options_.dump_tensors ? absolute(options_.out / "tensors").string() : "",
       .data_folder = options_.cases.data.string(),
       .inject = options_.cases.inject,
       .acceptance_rules = options_.cases.acceptance_rules,
       .workload = options_.cases.selection.workload},
      Seconds(options_.cases.timeout_on(target_.backend)),
      starts_};
}

int Session::parallelism(Program stage) const {
  if (stage == Program::kBench) return is_acceptance() ? 1 : options_.parallelism.value_or(1);
  const int cores =
      std::clamp(report.machine.cpu.cores / options_.cases.threads, 1, kMostProcessorRanks);
  const auto devices = static_cast<int>(target_.devices.size());
  if (target_.backend.is_processor()) return options_.parallelism.value_or(cores);
  const bool is_sim = target_.backend.simulated && !target_.backend.rehearsed;
  return options_.parallelism.value_or(is_sim ? std::min(cores, devices) : devices);
}

}  // namespace assay
