// The command that runs a case again.
#pragma once

#include <filesystem>

#include "harness/supervisor/process/work_item.h"

namespace assay {

/// What may decide a case's result, and so what its reproduction repeats.
struct CaseOptions {
  Selection selection;
  uint64_t seed = 0;
  int threads = 1;
  double timeout = 120;
  double duration = 600;
  std::filesystem::path data;
  std::string inject;
  bool strict = false;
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
