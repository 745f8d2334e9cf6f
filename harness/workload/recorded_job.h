// A workload file, `assay.workload/1`. reports/model/schema/workload.schema.json describes it.
#pragma once

#include <filesystem>

#include "harness/workload/call.h"

namespace assay::workload {

constexpr const char* kFormat = "assay.workload/1";

constexpr size_t kLargestFile = size_t{192} << 20U;
constexpr size_t kMostCalls = 20'000;
constexpr size_t kLongestStep = 1'000'000;
constexpr size_t kLongestList = 16'384;
constexpr size_t kMostDimensions = 16;
constexpr int64_t kMostElements = int64_t{1} << 40U;
constexpr int kLargestGroup = 1 << 20;
/// Of all real values together.
constexpr int64_t kMostKeptBytes = int64_t{64} << 20U;

/// By what it is, how often the job did something that the recording lacks.
using Unseen = std::map<std::string, int64_t>;

struct RecordedJob {
  std::string format = kFormat;
  std::optional<std::string> checksum;  ///< The digest. A file that was edited on purpose has none.
  std::string torch;
  std::string device;  ///< The type, such as `cuda`.
  int threads = 1;
  int processes = 1;
  int64_t steps = 0;
  bool partial = false;  ///< The job failed, or was stopped.
  Unseen unseen;
  /// For which the calls of `step`, apart from its collectives, held their threads: the median of
  /// the latest steps.
  double step_seconds = 0;
  /// The last whole step of the first rank, as places in `calls`. If the job took no optimizer
  /// step, all that it did.
  std::vector<int> step;
  std::vector<Call> calls;  ///< In the order of their first use.

  ASSAY_FIELDS(format, checksum, torch, device, threads, processes, steps, partial, unseen,
               step_seconds, step, calls)

  /// How often the step has each call.
  [[nodiscard]] std::vector<int64_t> counts_per_step() const;
  /// Eight hexadecimal digits, from all members but `checksum`. How the JSON is laid out does not
  /// count.
  [[nodiscard]] std::string digest() const;
};

/// Throws BadInput, with the cause, for anything but a valid workload within the limits.
RecordedJob read_recorded_job(const std::filesystem::path& file);

/// Throws BadInput if a file could not hold it.
void validate(const Call& call);

/// With its checksum, and a line for each call.
std::string to_text(RecordedJob job);

/// Each kind of what the recording lacks, as a phrase with its count.
std::vector<std::string> describe(const Unseen& lacking);

}  // namespace assay::workload
