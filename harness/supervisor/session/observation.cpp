#include "harness/supervisor/session/observation.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "harness/supervisor/session/script.h"
#include "harness/supervisor/session/session.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/temporary_folder.h"
#include "reports/base/text.h"

namespace assay {
namespace {

/// The cases of other suites, and those with a strategy, compare whole models, which says little of
/// any one operator.
bool checks_operators(const CaseSpec& spec) {
  constexpr std::array<std::string_view, 3> kSuites = {"operators", "optimizers", "clipping"};
  return contains(kSuites, suite_of(spec.id)) && !spec.params.contains("strategy") &&
         spec.needs.width() == 1;
}

/// The first case with each variant and form, and with each value of the other axes that choose
/// what is called.
std::vector<CaseSpec> representatives(const std::vector<CaseSpec>& cases) {
  constexpr std::array<std::string_view, 6> kOnlyData = {"size",  "values",   "layout",
                                                         "dtype", "settings", "state"};
  std::set<std::string> seen;
  std::vector<CaseSpec> chosen;
  for (const auto& spec : cases) {
    if (!checks_operators(spec)) continue;
    const auto value_of = [&](const char* axis) {
      return spec.params.contains(axis) ? spec.params.at(axis) : "";
    };
    // An empty tensor takes short cuts.
    if (value_of("size") == "empty" || value_of("values") == "extremes") continue;
    const auto family = family_of(spec.id);
    const size_t before = seen.size();
    seen.insert(fmt::format("{} {} {} {}", family, value_of("variant"), value_of("algorithm"),
                            value_of("form")));
    for (const auto& [axis, value] : spec.params) {
      if (!contains(kOnlyData, axis)) seen.insert(fmt::format("{} {}={}", family, axis, value));
    }
    if (seen.size() > before) chosen.push_back(spec);
  }
  return chosen;
}

std::vector<ScriptLine> read_recording(const std::filesystem::path& file) {
  std::vector<ScriptLine> lines;
  for (const auto& text : split(read_file(file).value_or(""), '\n')) {
    if (text.empty()) continue;
    auto line = decode_message<ScriptLine>(text);
    const auto number = static_cast<size_t>(line.number);
    lines.resize(std::max(lines.size(), number + 1));
    lines[number] = std::move(line);
  }
  return lines;
}

RecordedCase record(const Session& session, const WorkItem& item) {
  const TemporaryFolder folder;
  auto factory = session.factory();
  factory.common.script_folder = folder.path();
  RecordedCase recorded{item, Group(factory, item).run({item.spec.id})};
  for (int rank = 0; rank < item.ranks; ++rank)
    recorded.ranks.push_back(read_recording(folder.path() / script_file_of(rank)));
  return recorded;
}

}  // namespace

std::vector<OperatorCoverage> cover_operators(const RunOptions& options) {
  const ForkServerClient server(options.worker);
  Session session(options);
  session.prepare(server);
  session.narrow({session.target().devices.front()});
  auto factory = session.factory();
  factory.common.traces_operators = true;

  std::map<std::string, std::vector<std::string>> reached;
  std::optional<Group> group;
  for (const auto& item : plan(representatives(session.cases()), session.target(),
                               session.report.machine.torch.version)) {
    if (!item.skip_reason.empty()) continue;
    if (!group) group.emplace(factory, item);
    const auto attempt = group->run({item.spec.id});
    if (attempt.needs_restart) group.reset();
    if (attempt.is_no_result())
      throw Incomplete(fmt::format("{} could not run: {}", item.spec.id, attempt.message));
    if (attempt.status == Status::kSkip) continue;
    for (const auto& name : attempt.operators)
      add_new(reached[name], {std::string(family_of(item.spec.id))});
  }
  if (reached.empty())
    throw Incomplete("none of the selected cases checks a single operator and can run here");
  return transformed(session.worker().operators(), [&](const OperatorInfo& info) {
    return OperatorCoverage{info.name, info.core, reached[info.name]};
  });
}

Reproduction reproduce_in_python(RunOptions options, const std::string& id) {
  constexpr std::array<std::string_view, 4> kSuites = {"operators", "optimizers", "collectives",
                                                       kWorkloadSuite};
  if (suite_of(id) == kWorkloadSuite && !options.cases.workload)
    throw BadInput("for a call of a workload, repro needs --workload too");
  if (!contains(kSuites, suite_of(id))) {
    throw BadInput(
        fmt::format("repro takes the id of a case of operators, optimizers, collectives or a "
                    "workload, not \"{}\"",
                    id));
  }
  options.cases.selection.filters = {id};
  const ForkServerClient server(options.worker);
  Session session(options);
  session.prepare(server);
  const auto& cases = session.cases();
  const auto spec = std::ranges::find(cases, id, &CaseSpec::id);
  if (spec == cases.end()) {
    throw BadInput(fmt::format("\"{}\" is not the id of one case; it selects {}, such as {}", id,
                               counted(cases.size(), "case"), cases.front().id));
  }

  std::optional<RecordedCase> recorded;
  std::string obstacle;
  for (const auto& item : plan({*spec}, session.target(), session.report.machine.torch.version)) {
    obstacle = item.skip_reason;
    if (!obstacle.empty()) continue;
    auto next = record(session, item);
    const auto& attempt = next.attempt;
    obstacle = attempt.message;
    if (attempt.status == Status::kSkip || attempt.is_no_result()) continue;
    if (!recorded || attempt.failed()) recorded = std::move(next);
    if (recorded->attempt.failed()) break;
  }
  if (!recorded) throw Incomplete(fmt::format("{} cannot run here. {}", id, obstacle));
  return {python_script(*recorded, session.report), recorded->attempt.failed()};
}

}  // namespace assay
