// What each recorded process leaves in the folder that `assay record` gives the job. Both ends are
// built together, so nothing here is a stable interface.
#pragma once

#include "harness/workload/recorded_job.h"

namespace assay::workload::journal {

// The variables that tell a process of the job what to do. The hook in Python reads them too.
constexpr const char* kFolder = "ASSAY_RECORD_FOLDER";
constexpr const char* kTorch = "ASSAY_RECORD_TORCH";
constexpr const char* kSteps = "ASSAY_RECORD_STEPS";
/// Globs for the ids whose real values are kept, one on each line.
constexpr const char* kKept = "ASSAY_RECORD_TENSORS";

/// After a process id: its Entries, one on each line.
constexpr const char* kEntries = ".calls";
/// After a process id: its latest Progress.
constexpr const char* kProgress = ".progress";
/// After a process id: it has used a collective, and has steps left to take.
constexpr const char* kBusyPeer = ".peer";
/// The job has taken its steps.
constexpr const char* kDone = "done";
/// Holds why a process could not be recorded.
constexpr const char* kRefusal = "refusal";

/// One is written before a call's first run, so that a crash does not lose it, and one after.
struct Entry {
  int number = 0;
  std::optional<Call> call;
  std::optional<std::string> device;
  std::optional<std::vector<Result>> results;  ///< Absent after the run if a file cannot hold them.
  std::optional<bool> threw;

  ASSAY_FIELDS(number, call, device, results, threw)
};

/// The calls go by their numbers.
struct Progress {
  int rank = 0;
  int threads = 1;
  int64_t steps = 0;
  std::vector<int> step;
  double step_seconds = 0;
  std::vector<int64_t> counts;
  std::vector<double> seconds;  ///< Of all runs of each.
  Unseen unseen;
  std::vector<std::string> unseen_names;  ///< For the terminal only.

  ASSAY_FIELDS(rank, threads, steps, step, step_seconds, counts, seconds, unseen, unseen_names)
};

}  // namespace assay::workload::journal
