// The command that runs a case again.
#pragma once

#include <filesystem>
#include <optional>

#include "harness/supervisor/process/work_item.h"
#include "reports/model/machine.h"

namespace assay {

/// What may decide a case's result, and so what its reproduction repeats.
struct CaseOptions {
  Selection selection;
  uint64_t seed = 0;
  int threads = 1;
  std::optional<double> timeout;
  double duration = 600;
  std::optional<double> budget;
  std::filesystem::path data;
  std::string inject;
  bool strict = false;
  std::optional<WorkloadUse> workload;
  std::string workload_argument;      ///< It holds in any folder.
  std::vector<std::string> required;  ///< Patterns that an acceptance runs whatever the time.
  /// A known model is held to its published floors, and a setting that costs speed fails.
  bool acceptance_rules = false;

  /// The processor takes minutes to compile a whole training step for a device that it stands in
  /// for.
  [[nodiscard]] double timeout_on(const BackendInfo& backend) const {
    return timeout.value_or(backend.on_processor ? 600 : 120);
  }
};

class Reproducer {
 public:
  /// `out` is the folder of the report that prints the commands.
  Reproducer(CaseOptions options, std::vector<std::string> plugins,
             const std::filesystem::path& out);

  /// Runs `items`, which share their devices, in one process and in this order.
  [[nodiscard]] std::string command(const std::vector<const WorkItem*>& items,
                                    const std::string& backend) const;

  bool spans_hosts = false;  ///< The devices are a whole job's, and no command could name them.

 private:
  CaseOptions options_;
  std::vector<std::string> plugins_;
  std::string out_ = "assay-reproduction";
};

}  // namespace assay
