#include "harness/supervisor/schedule/known_defects.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/base/errors.h"
#include "reports/base/json_reader.h"
#include "reports/base/text.h"
#include "reports/base/version.h"

namespace assay {
namespace {

bool lists_release(const Defect& defect, const Version& torch) {
  const bool fixed = defect.max_torch && torch >= Version(*defect.max_torch);
  return torch >= Version(defect.min_torch) && !fixed;
}

Defect parse_defect(const json::Value& value) {
  auto defect = json::decode<Defect>(value);
  // A misspelt "max_torch" would excuse failures on releases that have the fix.
  std::vector<std::string> keys;
  Defect::fields(defect, [&](const char* key, const auto& /*member*/) { keys.emplace_back(key); });
  for (const auto& member : value.items()) {
    if (!contains(keys, member.key())) throw BadInput(unknown_name("key", member.key(), keys));
  }
  if (!lists_release(defect, Version(defect.min_torch)))
    throw BadInput("max_torch must be above min_torch");
  if (defect.cases.empty() || defect.signature.empty())
    throw BadInput("cases and signature must not be empty");
  return defect;
}

}  // namespace

std::vector<Defect> parse_defects(const std::string& text, const std::string& source) {
  std::vector<Defect> defects;
  // The first release took the last of two equal keys.
  const auto list = json::read_config(text, source, /*allows_repeats=*/true);
  auto place = source;
  try {
    json::require_type(list.is_array(), "an array of defects", list);
    for (const auto& entry : list) {
      place = fmt::format("{}, entry {}", source, defects.size() + 1);
      defects.push_back(parse_defect(entry));
    }
  } catch (const std::exception& error) {
    throw BadInput(fmt::format("{}: {}", place, error.what()));
  }
  return defects;
}

bool was_disturbed(const CaseResult& reproduction) {
  return reproduction.cause == Cause::kEnvironment || reproduction.status == Status::kTimeout ||
         (reproduction.status == Status::kFlaky &&
          reproduction.signature == std::vector<std::string>{kTimeout}) ||
         reproduction.status == Status::kNotRun;
}

KnownDefects::KnownDefects(const std::vector<Defect>& listed, const BackendInfo& backend,
                           const std::vector<std::string>& plugins, bool one_for_all,
                           const std::string& torch_version, const std::vector<WorkItem>& items)
    : one_for_all_(one_for_all) {
  auto names = plugins;
  names.push_back(backend.name);
  if (backend.external) names.emplace_back("external");
  std::vector<const std::string*> ids;
  for (const auto& item : items) {
    if (item.skip_reason.empty() && (ids.empty() || *ids.back() != item.spec.id))
      ids.push_back(&item.spec.id);
  }
  for (const auto& defect : listed) {
    const auto concerns = [&](const std::string* id) {
      return any_glob_matches(defect.cases, *id);
    };
    const bool is_own = std::ranges::any_of(
        names, [&](const auto& name) { return any_glob_matches(defect.backends, name); });
    if ((is_own || (backend.external && any_glob_matches(defect.backends, "cpu"))) &&
        lists_release(defect, Version(torch_version)) && std::ranges::any_of(ids, concerns)) {
      entries_.push_back({defect, !is_own});
    }
  }
}

std::vector<std::string> KnownDefects::reproductions() const {
  std::vector<std::string> ids;
  for (const auto& entry : entries_)
    ids.insert(ids.end(), {entry.defect.control, entry.defect.trigger});
  return ids;
}

void KnownDefects::confirm(const std::vector<CaseResult>& reproduced) {
  for (auto& entry : entries_) {
    for (const auto& trigger : reproduced) {
      if (trigger.id != entry.defect.trigger) continue;
      const auto control = std::ranges::find_if(reproduced, [&](const CaseResult& other) {
        return other.id == entry.defect.control && other.devices == trigger.devices;
      });
      if (control == reproduced.end()) continue;
      if (was_disturbed(trigger) || (was_disturbed(*control) && is_failure(trigger.status))) {
        entry.disturbed_on.insert(trigger.devices.begin(), trigger.devices.end());
        continue;
      }
      if (entry.only_on_host && !trigger.host_fallbacks) continue;
      const bool controlled = control->status == Status::kPass;
      // A refusal does not show a wrong result.
      const bool refused = trigger.signature == std::vector<std::string>{kException} &&
                           !any_glob_matches(entry.defect.signature, kException);
      const bool failed =
          (trigger.status == Status::kFail && !refused) || trigger.status == Status::kCrash;
      entry.tried = entry.tried || (controlled && (failed || trigger.status == Status::kPass));
      if (controlled && failed)
        entry.confirmed_on.insert(trigger.devices.begin(), trigger.devices.end());
    }
  }
}

bool KnownDefects::may_explain(const std::string& id) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return any_glob_matches(entry.defect.cases, id); });
}

std::optional<Explanation> KnownDefects::explain(const CaseResult& failure) const {
  for (const bool or_disturbed : {false, true}) {
    if (const auto id = match(failure, or_disturbed)) return Explanation{*id, !or_disturbed};
  }
  return std::nullopt;
}

std::optional<std::string> KnownDefects::match(const CaseResult& failure, bool or_disturbed) const {
  if (!failure.signature || failure.signature->empty()) return std::nullopt;
  std::vector<const Defect*> candidates;
  for (const auto& entry : entries_) {
    const auto confirmed = [&](const std::string& device) {
      const auto has_it = [&](const std::set<std::string>& devices) {
        return one_for_all_ ? !devices.empty() : devices.contains(device);
      };
      return has_it(entry.confirmed_on) || (or_disturbed && has_it(entry.disturbed_on));
    };
    if (any_glob_matches(entry.defect.cases, failure.id) &&
        (!entry.only_on_host || failure.host_fallbacks) &&
        std::ranges::all_of(failure.devices, confirmed)) {
      candidates.push_back(&entry.defect);
    }
  }
  // One case can run into two defects at once; each failed check must be explained by one.
  std::optional<std::string> id;
  for (const auto& check : *failure.signature) {
    const auto found = std::ranges::find_if(candidates, [&](const Defect* defect) {
      return any_glob_matches(defect->signature, check);
    });
    if (found == candidates.end()) return std::nullopt;
    if (!id) id = (*found)->id;
  }
  return id;
}

std::vector<DefectFinding> KnownDefects::findings() const {
  std::vector<DefectFinding> findings;
  for (const auto& [defect, only_on_host, tried, confirmed_on, disturbed_on] : entries_) {
    if (tried)
      findings.push_back(
          {defect.id, !confirmed_on.empty(), defect.affects, defect.link.value_or("")});
  }
  return findings;
}

}  // namespace assay
