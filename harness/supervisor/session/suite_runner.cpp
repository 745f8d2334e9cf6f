#include "harness/supervisor/session/suite_runner.h"

#include <algorithm>
#include <map>
#include <set>

#include "harness/platform/host.h"

namespace assay {
namespace {

/// How much longer a case may take that covers most of the memory.
constexpr double kExclusiveTimeoutFactor = 30;

/// On the processor a lane is cut into many shares. Where a fresh process is dear, one serves share
/// after share.
bool reuses_processes(const Target& target) {
  return target.backend.is_processor() && !target.starts_cheaply();
}

int processes_per_device(const Execution& execution) {
  // What a process with a context takes of the host's memory, and as much again.
  constexpr int64_t kHostBytesPerProcess = int64_t{1} << 30U;
  const auto& backend = execution.target.backend;
  // A task of a job lends its ranks to one group at a time.
  if (execution.target.starts_cheaply() || execution.spans_hosts()) return 0;
  // A benchmark must not have others starting beside it.
  if (execution.options.selection.command == Program::kBench) return 1;
  if (reuses_processes(execution.target)) return execution.schedule.parallelism + 1;
  const int offered = backend.processes_per_device.value_or(1);
  if (!backend.is_accelerator()) return offered;
  const auto fitting =
      available_memory() / kHostBytesPerProcess / std::ssize(execution.target.devices);
  return static_cast<int>(std::clamp<int64_t>(fitting, 1, offered));
}

std::vector<WorkItem> plan_reproductions(const Execution& execution,
                                         const std::vector<std::string>& ids) {
  if (ids.empty()) return {};
  auto target = execution.target;
  // The hosts of a job have one LibTorch, so a pair of devices speaks for all.
  if (execution.spans_hosts()) target.devices.resize(std::min<size_t>(2, target.devices.size()));
  return plan(execution.worker.select({.filters = ids}).cases, target, execution.torch_version());
}

/// Reproductions are meant to fail, and speak of LibTorch as it is, with no fault injected.
std::vector<CaseResult> reproduce(const Execution& execution, const std::vector<WorkItem>& items,
                                  GroupPool& pool) {
  auto options = execution.schedule;
  options.fail_fast = false;
  options.deadline.reset();
  auto sound = execution.factory;
  sound.common.inject.clear();
  GroupPool own_pool(sound, 0);
  const bool shares_groups = execution.factory.common.inject.empty();
  if (!shares_groups && !pool.starts_ahead()) pool.clear();
  const auto blank = initial_results(items, execution.target.backend, options.reproducer);
  auto results = blank;
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < results.size(); ++i) {
      if (was_disturbed(results[i])) results[i] = blank[i];
    }
    Scheduler scheduler(shares_groups ? pool : own_pool, execution.target.backend, options, items,
                        results);
    scheduler.expect_failures();
    scheduler.run([](const WorkItem& /*item*/) { return true; }, true, [&] { execution.tick(""); });
  }
  return results;
}

/// An expected failure was repeated only in its own process. Where other devices do not share it,
/// its device may be at fault, and showing that takes a fresh one.
void repeat_unshared_defects(const Execution& execution, const std::vector<WorkItem>& items,
                             GroupPool& pool) {
  auto& results = execution.report.cases;
  std::map<std::string_view, std::set<std::optional<std::vector<std::string>>>> signatures;
  for (const auto& result : results) {
    if (result.was_tried()) signatures[result.id].insert(result.signature);
  }
  std::vector<const WorkItem*> unshared;
  for (size_t i = 0; i < items.size(); ++i) {
    const auto& result = results[i];
    if ((result.defect || result.is_unconfirmed()) && !result.recurred.value_or(false) &&
        signatures[result.id].size() > 1)
      unshared.push_back(&items[i]);
  }
  for (const auto& [shape, members] : lanes_of(unshared, execution.target.backend)) {
    Repeater repeater(pool, shape);
    for (const auto* item : members) {
      execution.tick("");
      const auto again = repeater.run(*item);
      results[static_cast<size_t>(item - items.data())].recurred =
          again.failed() && !again.is_environmental();
    }
  }
}

}  // namespace

SuiteRunner::SuiteRunner(const Execution& execution, bool has_batches)
    : has_batches_(has_batches),
      factory_(execution.factory),
      pool_(factory_, processes_per_device(execution)) {}

const std::vector<WorkItem>& SuiteRunner::run(const Execution& execution,
                                              const std::vector<CaseSpec>& cases) {
  const auto& backend = execution.target.backend;
  const auto& items =
      planned_.emplace_back(plan(cases, execution.target, execution.torch_version()));
  auto& results = execution.report.cases =
      initial_results(items, backend, execution.schedule.reproducer);
  KnownDefects defects(execution.listed, backend, execution.report.run.plugins,
                       backend.logical_devices || execution.spans_hosts(),
                       execution.torch_version(), items);
  const auto& reproductions =
      planned_.emplace_back(plan_reproductions(execution, defects.reproductions()));

  Scheduler scheduler(pool_, backend, execution.schedule, items, results);
  scheduler.observe(execution.observer);
  scheduler.explain_with([&](const CaseResult& failure) -> std::optional<Explanation> {
    auto listed = defects.explain(failure);
    if (listed && listed->is_confirmed) return listed;
    if (execution.is_in_baseline && execution.is_in_baseline(failure))
      return Explanation{kBaselineDefect};
    return listed;
  });
  const auto run = [&](bool keeps_groups, const Scheduler::Wanted& wanted) {
    scheduler.run(wanted, keeps_groups, [&] { execution.tick(""); });
  };
  const auto is_ordinary = [](const WorkItem& item) { return !item.spec.needs.exclusive; };

  // The groups of single devices are needed first. The process that holds several waits until each
  // has passed its basics, since one bad device would take it down.
  scheduler.start_ahead(
      [&](const WorkItem& item) { return is_ordinary(item) && item.devices.size() == 1; });
  scheduler.start_ahead([&](const WorkItem& item) { return is_ordinary(item) && item.ranks > 1; });
  run(true, [](const WorkItem& item) { return item.spec.basic && item.devices.size() == 1; });
  scheduler.start_ahead(is_ordinary);
  // A case that forks its ranks cannot start ahead, so it runs while the other groups get ready.
  run(true, [&](const WorkItem& item) {
    return item.spec.basic ||
           (pool_.starts_ahead() && item.forks_its_ranks() && !defects.may_explain(item.spec.id));
  });

  if (!reproductions.empty()) {
    defects.confirm(reproduce(execution, reproductions, pool_));
    execution.report.defects = defects.findings();
  }
  run(has_batches_ || reuses_processes(execution.target), is_ordinary);

  if (!has_batches_ || !std::ranges::all_of(items, is_ordinary)) pool_.clear();
  repeat_unshared_defects(execution, items, pool_);
  factory_.timeout = execution.factory.timeout * kExclusiveTimeoutFactor;
  run(false, std::not_fn(is_ordinary));
  factory_.timeout = execution.factory.timeout;
  add_new(execution.report.run.problems, pool_.problems());
  return items;
}

bool SuiteRunner::has_groups_for(const Execution& execution, const CaseSpec& spec) {
  if (spec.needs.exclusive) return false;
  const auto items = plan({spec}, execution.target, execution.torch_version());
  std::vector<const WorkItem*> runnable;
  for (const auto& item : items) {
    if (item.skip_reason.empty()) runnable.push_back(&item);
  }
  return std::ranges::all_of(lanes_of(runnable, execution.target.backend),
                             [&](const Lane& lane) { return pool_.has_group_for(lane.shape); });
}

}  // namespace assay
