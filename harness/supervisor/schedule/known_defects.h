// The list of LibTorch's own defects, and the rule by which a failure counts as one of them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/schedule/plan.h"
#include "reports/base/fields.h"

namespace assay {

struct Defect {
  std::string id;
  std::vector<std::string> backends;  ///< Globs.
  std::string min_torch;
  std::optional<std::string> max_torch;  ///< Exclusive; absent if no release has fixed it.
  std::vector<std::string> cases;        ///< Globs for the ids that it explains.
  std::vector<std::string> signature;    ///< Globs; every failed check must match one.
  std::string affects;
  std::optional<std::string> link;
  std::string trigger;  ///< The id of a stand-alone case that fails because of it.
  std::string control;  ///< The id of its twin, which differs in one thing and passes.

  ASSAY_FIELDS(id, backends, min_torch, max_torch, cases, signature, affects, link, trigger,
               control)
};

/// Throws BadInput, naming `source`, for anything but a valid list.
std::vector<Defect> parse_defects(const std::string& text, const std::string& source);

/// The listed defect, or the baseline, that would explain a failure if it is repeatable.
struct Explanation {
  std::string defect;
  bool is_confirmed = true;  ///< Otherwise the defect's reproduction was disturbed.
};

/// Whether the result of a trigger or a control says nothing about its defect.
bool was_disturbed(const CaseResult& reproduction);

class KnownDefects {
 public:
  /// Keeps the entries that are listed for this release and for this backend or a plug-in, and
  /// concern one of `items`. On a backend from outside LibTorch, the CPU's entries hold for what
  /// falls back to the host. With `one_for_all`, a defect that is confirmed on one device is on
  /// all.
  KnownDefects(const std::vector<Defect>& listed, const BackendInfo& backend,
               const std::vector<std::string>& plugins, bool one_for_all,
               const std::string& torch_version, const std::vector<WorkItem>& items);

  /// The ids of the triggers and controls to run.
  [[nodiscard]] std::vector<std::string> reproductions() const;

  /// A defect is confirmed on the devices where its trigger failed and its control passed.
  void confirm(const std::vector<CaseResult>& reproduced);

  /// Whether an entry names the case, so that it must wait for confirm().
  [[nodiscard]] bool may_explain(const std::string& id) const;

  [[nodiscard]] std::optional<Explanation> explain(const CaseResult& failure) const;

  [[nodiscard]] std::vector<DefectFinding> findings() const;

 private:
  struct Entry {
    Defect defect;
    bool only_on_host = false;
    bool tried = false;
    std::set<std::string> confirmed_on;
    std::set<std::string> disturbed_on;
  };

  [[nodiscard]] std::optional<std::string> match(const CaseResult& failure,
                                                 bool or_disturbed) const;

  bool one_for_all_;
  std::vector<Entry> entries_;
};

}  // namespace assay
