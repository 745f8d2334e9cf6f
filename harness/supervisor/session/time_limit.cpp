#include "harness/supervisor/session/time_limit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "harness/supervisor/session/suite_runner.h"
#include "reports/base/text.h"
#include "reports/model/hosts.h"

namespace assay {
namespace {

/// First those that catch the most for their time. Then the lower levels, and within one, each
/// family in turn: so any start of the list is a broad sample. Python says the least about hardware
/// for its time, so its best cases follow `smoke`, and its others come last.
/// After them come those that would spend seconds on starting ranks for themselves alone.
void sort_by_worth(std::vector<CaseSpec>& cases, const Target& target) {
  std::map<std::pair<Level, std::string_view>, int> turns;
  std::vector<std::tuple<int, int, Level, int, size_t>> keys;
  for (const auto& spec : cases) {
    const bool is_early = spec.priority || spec.level == Level::kSmoke;
    const auto& needs = spec.needs;
    const bool starts_ranks = !target.starts_cheaply() && needs.own_process &&
                              !needs.takes_running_ranks && !needs.collective.empty();
    const int tier = starts_ranks ? 4 : (is_early ? 0 : 2) + (needs.python ? 1 : 0);
    keys.emplace_back(tier, spec.turn(), spec.level, turns[{spec.level, family_of(spec.id)}]++,
                      keys.size());
  }
  std::ranges::sort(keys);
  cases =
      transformed(keys, [&](const auto& key) { return std::move(cases[std::get<size_t>(key)]); });
}

/// Each further case on such a device would cost a deadline, and say nothing new.
bool has_broken_device(const Report& report) {
  return std::ranges::any_of(report.cases, [](const CaseResult& result) {
    return result.status == Status::kTimeout ||
           (is_failure(result.status) && suite_of(result.id) == "basics");
  });
}

/// What a batch has found joins the report, also if the batch is cut short.
void absorb_batch(Report& batch, Report& whole) {
  const auto is_late = [](const CaseResult& result) {
    return result.status == Status::kNotRun && result.message == kOutOfTime;
  };
  // A case that reached only some devices counts as not reached, unless it has found something.
  std::set<std::string> dropped;
  for (const auto& result : batch.cases) {
    if (is_late(result)) dropped.insert(result.id);
  }
  for (const auto& result : batch.cases) {
    if (is_failure(result.status) || result.is_unconfirmed()) dropped.erase(result.id);
  }
  std::erase_if(batch.cases, [&](const CaseResult& result) {
    return is_late(result) || dropped.contains(result.id);
  });
  std::erase_if(batch.benchmarks,
                [&](const Benchmark& rate) { return dropped.contains("bench." + rate.id); });
  for_each_list(
      [&](auto list) { std::ranges::move(batch.*list, std::back_inserter(whole.*list)); });
  for (const auto& defect : batch.defects) {
    if (std::ranges::count(whole.defects, defect.id, &DefectFinding::id) == 0)
      whole.defects.push_back(defect);
  }
  add_new(whole.run.problems, batch.run.problems);
}

/// What a batch has taken. On an accelerator, starting its groups can take longer than its cases.
struct Cost {
  Seconds to_start;
  Seconds per_case;
};

Cost cost_of(const Execution& execution, const Report& batch, Seconds time) {
  constexpr Seconds kLeastPerCase{1e-3};
  const auto& target = execution.target;
  const auto at_once = static_cast<double>(execution.schedule.parallelism);
  Seconds in_cases{};
  std::set<std::string_view> ids;
  for (const auto& result : batch.cases) {
    if (result.status == Status::kNotRun) continue;
    ids.insert(result.id);
    const auto width =
        target.backend.logical_devices ? 1 : static_cast<double>(result.devices.size());
    in_cases += Seconds(result.seconds * std::clamp(width, 1.0, at_once) / at_once);
  }
  return {std::max(time - in_cases, Seconds()),
          std::max(kLeastPerCase, in_cases / std::max<double>(1, static_cast<double>(ids.size())))};
}

/// The runner is for the suites. Benchmarks and loads have groups of their own.
Cost run_batch(const Execution& execution, SuiteRunner& runner, const std::vector<CaseSpec>& cases,
               Clock::time_point deadline) {
  const auto start = Clock::now();
  Report batch{.run = {.plugins = execution.report.run.plugins}};
  const auto stage = name_of(execution.options.selection.command);
  auto own = execution.into(batch);
  // A burn-in has its own.
  if (execution.options.selection.command != Program::kBurn) own.schedule.deadline = deadline;
  own.schedule.ignores_deadline = [&](const CaseSpec& spec) {
    return is_essential(spec, execution.options);
  };
  own.tick = [&](const std::string& status) {
    const auto is_open = [](const CaseResult& result) { return result.status == Status::kNotRun; };
    const auto done = std::ranges::count_if(batch.cases, std::not_fn(is_open));
    execution.tick(fmt::format(
        "{}: {}", stage,
        status.empty()
            ? counted(execution.report.cases.size() + static_cast<size_t>(done), "result")
            : status));
  };
  try {
    if (!cases.empty() && execution.options.selection.command == Program::kRun) {
      runner.run(own, cases);
    } else if (!cases.empty()) {
      execute(own, cases);
    }
  } catch (...) {
    absorb_batch(batch, execution.report);
    throw;
  }
  const auto cost = cost_of(execution, batch, Clock::now() - start);
  absorb_batch(batch, execution.report);
  return cost;
}

/// Every device takes a batch before the next begins, so that like devices run the same cases and
/// can be compared. The time of each batch tells how large the next may be.
void fill_the_time(const Execution& execution, SuiteRunner& runner, std::span<const CaseSpec> cases,
                   Cost cost, Clock::time_point end) {
  auto& report = execution.report;
  // Groups that go on running need no second start, but a case may want another kind.
  const auto to_start_groups =
      runner.keeps_all_groups() ? std::exchange(cost.to_start, {}) : Seconds();
  while (!cases.empty()) {
    if (has_broken_device(report) ||
        (execution.schedule.fail_fast &&
         std::ranges::any_of(report.cases, is_failure, &CaseResult::status))) {
      // A policy may waive that failure, and the rest would then seem only not to have fitted.
      if (execution.options.budget)
        report.run.problems.push_back("a failure ended the run, with " +
                                      counted(cases.size(), "case") + " to go");
      return;
    }
    const auto rest = Seconds(end - Clock::now()) - cost.to_start;
    // Half, while there will be time to start another batch.
    const double fitting = (rest > 3 * cost.to_start ? rest / 2 : rest) / cost.per_case;
    if (fitting < 1) return;
    const auto size = static_cast<size_t>(std::min(fitting, static_cast<double>(cases.size())));
    std::vector<CaseSpec> batch;
    std::ranges::copy_if(cases.first(size), std::back_inserter(batch), [&](const CaseSpec& spec) {
      return rest >= 2 * to_start_groups || runner.has_groups_for(execution, spec);
    });
    if (!batch.empty()) cost = run_batch(execution, runner, batch, end);
    cases = cases.subspan(size);
  }
}

void note_unreached(const std::vector<CaseSpec>& cases, Program stage, Report& report) {
  if (!report.run.plan) return;
  auto& plan = *report.run.plan;
  std::set<std::string_view> reached;
  for (const auto& result : report.cases) reached.insert(result.id);
  auto& unreached = plan.unreached ? *plan.unreached : plan.unreached.emplace();
  for (const auto& spec : cases) {
    if (reached.contains(spec.id)) continue;
    ++unreached[std::string(name_of(stage))];
    subtract_case(spec, plan);
    add_new(plan.left_out, {std::string(family_of(spec.id))});
  }
}

}  // namespace

bool is_essential(const CaseSpec& spec, const CaseOptions& options) {
  constexpr auto kAtAnyLevel =
      spelled("basics.*", "accelerator.*", "health.*", "operators.mm", "operators.addmm",
              "bench.gemm/fp32/256", "bench.gemm/bf16/8192", "bench.gemm/fp16/8192", "bench.copy",
              "bench.host_to_device", "bench.peer_copy/forth", "bench.all_reduce/1m",
              "bench.all_reduce/256m", "burn.*");
  constexpr auto kAtSmoke = spelled("collectives.*", "strategies.*");
  const auto matches = [&](std::string_view pattern) {
    return id_matches(std::string(pattern), spec.id);
  };
  if (options.budget) return spec.basic || matches("accelerator.available");
  return std::ranges::any_of(kAtAnyLevel, matches) ||
         (spec.level == Level::kSmoke && std::ranges::any_of(kAtSmoke, matches)) ||
         std::ranges::any_of(options.required, matches);
}

bool may_fit(const CaseSpec& spec, const CaseOptions& options) {
  // Python takes seconds to start, and one of its cases can take a minute.
  constexpr double kLeastDurationForPython = 600;
  constexpr double kLeastBudgetForPython = 120;
  const bool is_long = options.budget ? options.budget >= kLeastBudgetForPython
                                      : options.duration >= kLeastDurationForPython;
  return !spec.needs.python || is_long || is_essential(spec, options);
}

void run_until(const Execution& execution, const std::vector<CaseSpec>& cases,
               Clock::time_point end) {
  std::vector<CaseSpec> essential;
  std::vector<CaseSpec> others;
  for (const auto& spec : cases) {
    if (is_essential(spec, execution.options)) {
      essential.push_back(spec);
    } else if (may_fit(spec, execution.options)) {
      others.push_back(spec);
    }
  }
  if (!has_broken_device(execution.report)) {
    sort_by_worth(others, execution.target);
    // The best cases share the start of the first batch, since a short budget has no time for two.
    const auto rest = std::ranges::find_if(others, [&](const CaseSpec& spec) {
      return !execution.options.budget || !spec.priority || spec.needs.python;
    });
    auto first = essential;
    first.insert(first.end(), others.begin(), rest);
    SuiteRunner runner(execution,
                       /*has_batches=*/execution.options.selection.command == Program::kRun);
    const auto cost = run_batch(execution, runner, first, end);
    fill_the_time(execution, runner, {rest, others.end()}, cost, end);
  } else if (!essential.empty()) {
    execution.report.run.problems.push_back(fmt::format(
        "`assay {}` was left out, because a case hung or a device failed its basic checks",
        name_of(execution.options.selection.command)));
  }
  note_unreached(cases, execution.options.selection.command, execution.report);
}

}  // namespace assay
