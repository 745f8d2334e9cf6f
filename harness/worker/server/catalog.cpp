#include "harness/worker/server/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "reports/base/text.h"

namespace assay {
namespace {

std::string token_of(const AxisPoint& point) {
  auto token = point.label;
  std::ranges::replace(token, '-', '_');
  return token;
}

void check_unique_name(const std::string& name, std::set<std::string>& taken,
                       const Family& family) {
  if (!is_legal_name(name) || !taken.insert(name).second) {
    throw std::logic_error(fmt::format("case {}: \"{}\" is repeated, or is not made of [a-z0-9_.]",
                                       family.name, name));
  }
}

void check_declarations(const std::vector<Family>& all) {
  std::set<std::string> names;
  for (const auto& family : all) {
    check_unique_name(family.name, names, family);
    for (const auto& axis : family.axes) {
      if (axis.points.empty())
        throw std::logic_error(
            fmt::format("case {}: the axis {} is empty", family.name, axis.name));
      std::set<std::string> tokens;
      for (const auto& point : axis.points) check_unique_name(token_of(point), tokens, family);
    }
  }
}

std::string id_of(const Family& family, const Combination& combination) {
  auto id = family.name;
  for (size_t axis = 0; axis < combination.size(); ++axis) {
    const auto& info = family.axes[axis];
    if (combination[axis] > 0 || !info.first_is_implied)
      id += '/' + token_of(info.points[combination[axis]]);
  }
  return id;
}

struct Priority {
  int place;
  bool in_smoke;
};

/// By id. A line has an id, and then `smoke` if that level is to include the case.
const std::map<std::string, Priority>& priorities() {
  static const auto kAll = [] {
    std::map<std::string, Priority> all;
    for (const auto& line : split(built_in_priorities(), '\n')) {
      if (line.empty() || line.starts_with('#')) continue;
      all.emplace(line.substr(0, line.find(' ')),
                  Priority{static_cast<int>(all.size()), line.ends_with(" smoke")});
    }
    return all;
  }();
  return kAll;
}

/// What each level samples of a family, and what the priorities add to it.
class LevelCases {
 public:
  explicit LevelCases(const std::vector<Family>& all) : all_(all) {}

  const std::map<Combination, Level>& of(const Family& family, Level level) {
    const auto [place, is_new] = known_.try_emplace({&family, level});
    auto& chosen = place->second;
    if (!is_new) return chosen;
    const auto sampled = sample(family, level);
    chosen.insert(sampled.begin(), sampled.end());
    const auto& listed = priorities();
    for (auto next = listed.lower_bound(family.name);
         next != listed.end() && next->first.starts_with(family.name); ++next) {
      const auto found = next->second.in_smoke ? find_case(all_, next->first) : std::nullopt;
      if (found && found->family == &family) chosen[found->combination] = Level::kSmoke;
    }
    return chosen;
  }

 private:
  const std::vector<Family>& all_;
  std::map<std::pair<const Family*, Level>, std::map<Combination, Level>> known_;
};

CaseSpec spec_of(const Family& family, const Combination& combination, Level level) {
  CaseSpec spec{id_of(family, combination), {}, family.needs, level, family.kind, family.basic};
  for (size_t axis = 0; axis < combination.size(); ++axis) {
    const auto& point = family.axes[axis].points[combination[axis]];
    spec.params[family.axes[axis].name] = point.label;
    spec.needs += point.needs;
  }
  if (family.further_needs) spec.needs += family.further_needs(combination);
  if (family.call) spec.call = family.call(combination);
  if (const auto own = priorities().find(spec.id); own != priorities().end())
    spec.priority = own->second.place;
  return spec;
}

bool is_selectable(const Family& family, const Selection& selection) {
  const bool is_reading = family.kind == CaseKind::kReading;
  if (selection.passive) return is_reading;
  if (selection.workload && !is_reading && !is_of_a_workload(family.name)) return false;
  return has_stage(selection.command, program_of(family.name)) ||
         (is_reading && selection.command == Program::kBurn);
}

/// An acceptance needs the sizes that have published floors, and every format in its burn-in.
Level level_for(const Family& family, const Selection& selection) {
  const bool measures =
      selection.command == Program::kAccept && program_of(family.name) != Program::kRun;
  return measures ? std::max(selection.level, Level::kStandard) : selection.level;
}

/// Thousands of them may be whole ids, which are looked up.
class IdPatterns {
 public:
  explicit IdPatterns(const std::vector<std::string>& patterns) {
    for (const auto& pattern : patterns) {
      const bool is_literal = pattern.find_first_of(kWildcards) == std::string::npos;
      is_literal ? void(literals_.insert(pattern)) : globs_.push_back(pattern);
    }
  }

  [[nodiscard]] std::vector<std::string> that_match(const std::string& id) const {
    std::vector<std::string> found;
    const auto consider = [&](const std::string& pattern) {
      if (id_matches(pattern, id)) found.push_back(pattern);
    };
    std::ranges::for_each(globs_, consider);
    if (literals_.empty()) return found;
    for (const auto& name : {id, without_suite(id)}) {
      for (const auto& literal : {name, std::string(family_of(name))}) {
        if (literals_.contains(literal)) consider(literal);
      }
    }
    return found;
  }

 private:
  std::vector<std::string> globs_;
  std::set<std::string> literals_;
};

/// What every id begins with that each pattern matches, up to the end of a family's name.
std::set<std::string> starts_of(const std::vector<std::string>& patterns) {
  std::set<std::string> starts;
  for (const auto& pattern : patterns)
    starts.emplace(family_of(pattern.substr(0, pattern.find_first_of(kWildcards))));
  return starts;
}

/// Spares the sampling of families that a pattern with this start cannot reach.
bool may_match(const std::string& start, const Family& family) {
  return family.name.starts_with(start) || program_of(family.name) == Program::kBench;
}

/// The cases that the filters select, and in `used` the filters that selected any.
std::vector<CaseSpec> filtered(const std::vector<Family>& all, const Selection& selection,
                               LevelCases& levels, std::set<std::string>& used) {
  std::map<const Family*, std::map<Combination, Level>> named;
  for (const auto& filter : selection.filters) {
    for (const auto& id : {filter, "bench." + filter}) {
      if (const auto found = find_case(all, id))
        named[found->family][found->combination] = Level::kDeep;
    }
  }
  const auto filters =
      selection.filters.empty() ? std::vector<std::string>{"*"} : selection.filters;
  const IdPatterns patterns(filters);
  const auto starts = starts_of(filters);
  std::vector<CaseSpec> cases;
  for (const auto& family : all) {
    if (!is_selectable(family, selection)) continue;
    auto candidates = named[&family];
    if (!family.by_name_only &&
        std::ranges::any_of(starts, [&](const auto& start) { return may_match(start, family); })) {
      for (const auto& [combination, level] : levels.of(family, level_for(family, selection)))
        candidates[combination] = level;
    }
    for (const auto& [combination, level] : candidates) {
      const auto matching = patterns.that_match(id_of(family, combination));
      used.insert(matching.begin(), matching.end());
      if (!matching.empty()) cases.push_back(spec_of(family, combination, level));
    }
  }
  return cases;
}

/// The families that an unfiltered run of the command would have more of.
std::vector<std::string> left_out(const std::vector<Family>& all, Selection selection,
                                  LevelCases& levels, const std::vector<CaseSpec>& selected) {
  if (selection.filters.empty() && selection.excludes.empty() && !selection.passive) return {};
  selection.passive = false;
  std::map<std::string_view, std::set<std::string_view>> ids;
  for (const auto& spec : selected) ids[family_of(spec.id)].insert(spec.id);
  std::vector<std::string> names;
  for (const auto& family : all) {
    if (family.by_name_only || !is_selectable(family, selection)) continue;
    const auto own = ids.find(family.name);
    // Sampling takes long, and is not needed to know that a family of this level has some case.
    if (own == ids.end() && family.level <= selection.level) {
      names.push_back(family.name);
      continue;
    }
    const auto is_selected = [&](const auto& entry) {
      return own != ids.end() && own->second.contains(id_of(family, entry.first));
    };
    if (!std::ranges::all_of(levels.of(family, selection.level), is_selected))
      names.push_back(family.name);
  }
  return names;
}

Catalog explain_no_match(const std::vector<Family>& all, const std::string& filter,
                         const Selection& selection) {
  LevelCases levels(all);
  std::set<std::string> used;
  const auto deeper = filtered(
      all, {Level::kDeep, {filter}, {}, selection.command, selection.passive, selection.workload},
      levels, used);
  if (!deeper.empty()) {
    return {
        .error = fmt::format("--filter \"{}\" matches no case at level {}; it does at --level {}",
                             filter, name_of(selection.level),
                             name_of(std::ranges::min(deeper, {}, &CaseSpec::level).level)),
        .only_at_deeper_level = true};
  }
  for (const auto command : kStages) {
    if (!filtered(all, {Level::kSmoke, {filter}, {}, command, false, selection.workload}, levels,
                  used)
             .empty())
      return {.error = fmt::format(
                  "--filter \"{}\" matches no case here; it does under `assay {}`{}", filter,
                  name_of(command), selection.passive ? " without --passive" : "")};
  }
  if (!selection.workload && is_of_a_workload(filter))
    return {.error = fmt::format("--filter \"{}\" needs --workload", filter)};
  std::vector<std::string> candidates;
  for (const auto& family : all) {
    if (family.by_name_only || !is_selectable(family, selection)) continue;
    candidates.push_back(std::string(suite_of(family.name)) + ".*");
    candidates.push_back(family.name);
    if (family.name != family_of(filter)) continue;
    for (const auto& [combination, lowest] : sample(family, Level::kDeep))
      candidates.push_back(id_of(family, combination));
  }
  return {.error = fmt::format("--filter \"{}\" matches no case{}", filter,
                               did_you_mean(filter, candidates))};
}

}  // namespace

bool is_legal_name(std::string_view name) {
  return !name.empty() &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos;
}

std::optional<Instance> find_case(const std::vector<Family>& all, const std::string& id) {
  const auto family = std::ranges::find(all, family_of(id), &Family::name);
  if (family == all.end()) return std::nullopt;
  const auto tokens = split(id, '/');
  auto token = tokens.begin() + 1;
  Combination combination;
  for (const auto& axis : family->axes) {
    const auto point = token == tokens.end() ? axis.points.end()
                                             : std::ranges::find(axis.points, *token, token_of);
    const bool given = point != axis.points.end();
    combination.push_back(given ? static_cast<size_t>(point - axis.points.begin()) : 0);
    if (given) ++token;
  }
  if (id_of(*family, combination) != id || (family->is_valid && !family->is_valid(combination)))
    return std::nullopt;
  return Instance{&*family, combination};
}

Catalog select_cases(const std::vector<Family>& all, const Selection& selection) {
  check_declarations(all);
  LevelCases levels(all);
  std::set<std::string> used;
  auto cases = filtered(all, selection, levels, used);
  for (const auto& filter : selection.filters) {
    if (!used.contains(filter)) return explain_no_match(all, filter, selection);
  }
  const IdPatterns excludes(selection.excludes);
  std::erase_if(cases, [&](const CaseSpec& spec) { return !excludes.that_match(spec.id).empty(); });
  if (cases.empty())
    return {.error = selection.excludes.empty() ? "this worker has no such cases"
                                                : "no case is left after --exclude"};
  auto others = left_out(all, selection, levels, cases);
  return {.cases = std::move(cases), .left_out = std::move(others)};
}

}  // namespace assay
