// Repeats failed cases to learn what kind of failure each is.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/supervisor/schedule/group_pool.h"

namespace assay {

enum class Recurrence : uint8_t {
  kAtOnce,        ///< It fails again in the same way, in its own process.
  kAlone,         ///< It does so in a fresh process.
  kDifferently,   ///< It fails in a fresh process too, but in another way.
  kAfterHistory,  ///< It fails only after the cases that preceded it.
  kSometimes,     ///< It passes on the same inputs, and later fails again.
  kNever,         ///< It passes on the same inputs and history, and keeps passing.
  kUndecided,     ///< It passes alone, and its history could not be replayed.
  kDisturbed,     ///< The environment spoilt every try to repeat it.
};

struct Repetition {
  Recurrence recurrence;
  std::string other_failure;  ///< How it failed, if it did so differently.
};

struct Failed {
  size_t position;  ///< In the history of its group.
  std::vector<std::string> signature;
  bool is_environmental = false;
};

/// Runs work items again in fresh processes, which it keeps for as long as they are fit.
class Repeater {
 public:
  Repeater(GroupPool& pool, const WorkItem& shape) : pool_(pool), shape_(shape) {}

  Attempt run(const WorkItem& item);

 private:
  GroupPool& pool_;
  const WorkItem& shape_;
  std::unique_ptr<PooledGroup> group_;
};

/// Repeats the failures of one group together, in a fresh group of its shape. Those that pass there
/// share one replay of its history, which is given up once `is_late`.
std::vector<Repetition> repeat(GroupPool& pool, const WorkItem& shape,
                               const std::vector<const WorkItem*>& history,
                               const std::vector<Failed>& failures,
                               const std::function<bool()>& is_late);

/// Fills in what an attempt showed.
void record(const Attempt& attempt, CaseResult& result);

/// Amends a recorded failure with what its repetition showed.
void record(const Repetition& repetition, CaseResult& result);

}  // namespace assay
