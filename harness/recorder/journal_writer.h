// The distinct calls of this process and their order, kept on disk for `assay record`.
#pragma once

#include <chrono>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <unordered_map>

#include "harness/workload/journal.h"

namespace assay::recorder {

using Clock = std::chrono::steady_clock;

/// Thread-safe. It writes nothing until there is a call.
class JournalWriter {
 public:
  explicit JournalWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// In place of a call's number, for one that cannot be recorded.
  static constexpr int kNone = -1;

  /// Nothing if no call with this hash has been added.
  std::optional<int> find(uint64_t hash);
  [[nodiscard]] bool is_full();
  /// Returns its number, unless it has none.
  int add(uint64_t hash, std::optional<workload::Call> call, const std::string& device);
  /// Says how the first run ended.
  void complete(const workload::journal::Entry& entry);
  /// Whether there is room for so many more bytes of real values, which it then takes.
  bool reserve(int64_t bytes);

  void count(int number, Clock::duration time);
  void count_unseen(const char* kind, const char* name = nullptr);

  /// Returns how many steps there have been.
  int64_t end_step();
  /// Saves all that is not on disk yet.
  void finish();
  /// Says that the job has taken its steps, once the other ranks on this host have too, and waits
  /// to be killed.
  void announce_the_end();

 private:
  [[nodiscard]] std::filesystem::path own_file(const char* extension) const;
  void write(const workload::journal::Entry& entry);
  void save();

  std::mutex mutex_;
  std::filesystem::path folder_;
  std::ofstream entries_;
  std::unordered_map<uint64_t, int> numbers_;
  std::vector<bool> is_collective_;
  workload::journal::Progress progress_;
  std::vector<int> order_;  ///< Since the last step.
  double order_seconds_ = 0;
  std::vector<double>
      latest_steps_;  ///< Their seconds, without those of the first if there are more.
  int64_t kept_bytes_ = 0;
  Clock::time_point next_saving_;
};

}  // namespace assay::recorder
