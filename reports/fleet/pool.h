// The little that `fleet` keeps of each report in a folder.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "reports/analysis/coverage.h"

namespace assay {

struct Outlier {
  std::string host;
  std::vector<std::string> devices;
  std::string kind;  ///< Such as `failure`, `slow` or `no_report`.
  std::string message;
  std::string file;

  ASSAY_FIELDS(host, devices, kind, message, file)
};

/// One host in one report.
struct Member {
  std::string host;
  std::string file;
  std::string hardware;  ///< Like hardware forms a group. Empty if it is not known.
  std::string processor;
  bool has_accelerator = false;
  size_t devices = 0;  ///< Those that its backend offers.
  Params versions;
  size_t tested = 0;
  int waived = 0;
  bool simulated = false;
  Scope scope;
  std::set<std::string> suites;   ///< Those of which a case ran.
  bool touched_hardware = false;  ///< It has more than cases of assay's own logic.
};

struct Rate {
  size_t member = 0;
  std::vector<std::string> devices;
  double value = 0;
};

struct RateKey {
  std::string hardware;
  std::string id;
  std::string unit;
  size_t width = 0;  ///< A collective among 2 devices is not one among 8.
  int threads = 1;

  auto operator<=>(const RateKey&) const = default;
};

struct Pool {
  size_t files = 0;
  size_t partial = 0;  ///< The files that were filtered or passive.
  RunInfo caveats;
  std::vector<Member> members;
  std::map<RateKey, std::vector<Rate>> rates;
  std::vector<Fingerprint> fingerprints;
  std::vector<size_t> fingerprint_members;
  std::vector<Outlier> outliers;  ///< What a report shows without comparison.
};

/// Reads every report.json below `folder`. A damaged one counts against the host of `expected` that
/// its path names, or else against its folder's name. Throws BadInput if `folder` is none.
Pool read_pool(const std::filesystem::path& folder, const std::filesystem::path& out,
               const std::vector<std::string>& expected);

}  // namespace assay
