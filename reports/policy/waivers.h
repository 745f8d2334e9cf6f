// The parts of a policy that let a failure pass.
#pragma once

#include <ctime>
#include <set>
#include <string>
#include <vector>

#include "reports/policy/policy.h"

namespace assay {

/// Remembers which waivers were needed.
class Waivers {
 public:
  Waivers(const Policy& policy, std::time_t now) : policy_(policy), now_(now) {}

  /// Marks the failures that this policy covers, and no others, as `waived`.
  void apply(Report& report);

  /// The waiver in force for a case on these devices; null if there is none.
  const Waiver* find(const std::string& id, const std::vector<std::string>& devices,
                     const Report& report);

  /// One line for each waiver that has expired or was not needed.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  const Policy& policy_;
  std::time_t now_;
  std::set<const Waiver*> used_;
};

}  // namespace assay
