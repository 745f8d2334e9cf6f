// What the cases across hosts have shown of each host and link.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/supervisor/cluster/membership.h"
#include "harness/supervisor/cluster/pair_rounds.h"
#include "harness/supervisor/process/group.h"

namespace assay {

/// A NodePair and the nodes of a FaultLocation are indices into hosts().
class Findings {
 public:
  explicit Findings(const std::vector<MemberDevice>& member_devices);

  /// Those that still take part. A faulty host leaves, and so does one end of a faulty link.
  [[nodiscard]] const std::vector<std::string>& hosts() const { return hosts_; }

  /// Names the ranks that died, or hung while others waited for them. Returns whether it did.
  bool attribute_to_ranks(const CaseResult& failure, const Attempt& attempt);

  /// Records what rounds of pairs have found. `how` reads `fails`. Returns whether it did.
  bool attribute_to_hosts(const FaultLocation& located, const CaseResult& failure,
                          const std::string& how);

  /// Keeps every host from a pass, and names none as faulty.
  void mark_all_inconclusive(const CaseResult& failure);

  /// A pair failed the case that all hosts together passed as `whole`.
  void add_failed_pair(NodePair pair, const CaseResult& whole, const Attempt& attempt);

  /// Gives each host that is neither faulty nor inconclusive a result for the cases that it
  /// passed.
  void record_passes(const std::vector<MemberDevice>& member_devices, size_t passed);

  void add_to(Report& job, const std::map<std::string, Report*>& hosts) const;

 private:
  std::vector<std::string> hosts_;
  std::vector<CaseResult> results_;
  /// By host, what keeps it from a pass although it is not at fault.
  std::map<std::string, std::string> inconclusive_;
};

}  // namespace assay
