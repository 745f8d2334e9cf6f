// `assay list`.
#include <fmt/format.h>

#include "harness/supervisor/commands/commands.h"
#include "harness/supervisor/commands/ctest.h"
#include "harness/supervisor/commands/hardware.h"
#include "harness/supervisor/commands/workload_listing.h"
#include "harness/supervisor/schedule/plan.h"
#include "harness/supervisor/session/observation.h"
#include "reports/base/json.h"
#include "reports/base/text.h"

namespace assay {
namespace {

struct ListedCase {
  std::string id;
  Params params;
  Level level = Level::kSmoke;
  CaseKind kind = CaseKind::kCompute;
  std::vector<std::string> requirements;
  bool would_run = false;
  std::string reason;

  static void fields(auto& self, auto&& field) {
    ASSAY_OWN_NAMES(id, params, level, kind);
    field("requires", self.requirements);
    ASSAY_OWN_NAMES(would_run, reason);
  }
};

ListedCase listed(const CaseSpec& spec, const HardwareChoice& choice,
                  const std::string& torch_version) {
  auto reason = choice.obstacle;
  if (choice.target) {
    const auto items = plan({spec}, *choice.target, torch_version);
    reason = std::ranges::min(items, {}, &WorkItem::skip_reason).skip_reason;
  }
  return {spec.id,        spec.params, spec.level, spec.kind, describe(spec.needs),
          reason.empty(), reason};
}

std::string table(const std::vector<ListedCase>& cases) {
  std::string text;
  for (const auto& entry : cases) {
    const auto needs = entry.would_run ? joined(entry.requirements, ", ") : entry.reason;
    text += trimmed(fmt::format("{:<64} {:<8} {:<4}  {}", entry.id, name_of(entry.level),
                                entry.would_run ? "runs" : "skip", needs));
    text += '\n';
  }
  return printable(text);
}

std::string coverage_table(const std::vector<OperatorCoverage>& operators) {
  std::string text;
  // All of them, and those of Core ATen.
  std::array<size_t, 2> covered{};
  size_t in_core = 0;
  for (const auto& [name, core, cases] : operators) {
    text += fmt::format("{:<56} {:<4}  {}\n", name, core ? "core" : "",
                        cases.empty() ? "not covered" : some_of(cases, 3));
    in_core += core ? 1 : 0;
    covered[0] += cases.empty() ? 0 : 1;
    covered[1] += core && !cases.empty() ? 1 : 0;
  }
  return text + fmt::format("\nCovered: {} of the {} overloads of Core ATen, and {} of all {}\n",
                            covered[1], in_core, covered[0], operators.size());
}

int list_coverage(const QueryArguments& given) {
  const auto operators = cover_operators(given.options);
  print(given.format == OutputFormat::kJson ? json::dump(json::encode(operators), 2) + "\n"
                                            : coverage_table(operators));
  return kExitPass;
}

int list(const QueryArguments& given) {
  const StartedWorker worker(given.options);
  const auto specs = worker.client.select(given.options.cases.selection).cases;
  HardwareChoice choice(worker.client, given.options);
  if (!given.ctest_path.empty()) {
    // Missing hardware must show as failing tests, not as a ctest run without any.
    print(ctest_script(specs, choice.target, given.options, absolute(given.ctest_path)));
    return kExitPass;
  }
  if (choice.target && any_in_python(specs))
    choice.target->python = worker.client.find_python(choice.target->backend);
  const auto& torch = worker.client.description().torch.version;
  const auto cases =
      transformed(specs, [&](const auto& spec) { return listed(spec, choice, torch); });
  print(given.format == OutputFormat::kJson ? json::dump(json::encode(cases), 2) + "\n"
                                            : table(cases));
  if (!choice.target) throw Incomplete(choice.obstacle);
  return kExitPass;
}

}  // namespace

Action declare_list(CLI::App& app, const Environment& environment) {
  const auto given = std::make_shared<QueryArguments>(QueryArguments{{{environment}}});
  add_selection_options(app, given->options);
  auto* json = add_json(app, given->format);
  auto* command = add_choice(app, "command", given->options.cases.selection.command,
                             "Whose cases: run (default), bench or burn");
  auto* ctest =
      add_path(app, "--ctest", given->ctest_path, "DIR", "Print ctest's tests, which report to DIR")
          ->excludes(json);
  const auto* coverage =
      app.add_flag("--coverage", "List LibTorch's operators, and the cases that reach each")
          ->excludes(ctest, command);
  add_workload(app, given->options)->excludes(ctest, "--coverage");
  return [=] {
    if (given->options.cases.workload && command->empty()) return list_workload(*given);
    return coverage->as<bool>() ? list_coverage(*given) : list(*given);
  };
}

}  // namespace assay
