#include "harness/recorder/journal_writer.h"

#include <ATen/Parallel.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "harness/workload/unseen.h"
#include "reports/base/json.h"
#include "reports/base/statistics.h"

namespace assay::recorder {
namespace {

namespace fs = std::filesystem;
namespace journal = workload::journal;
using namespace std::chrono_literals;

/// Saving takes at most one part in so many of the job's time.
constexpr int kSavingShare = 200;
constexpr int64_t kAlwaysSavedSteps = 3;
constexpr size_t kTimedSteps = 9;
constexpr size_t kMostNames = 20;

int rank_in_job() {
  for (const char* name : {"RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "LOCAL_RANK"}) {
    if (const char* value = std::getenv(name)) return static_cast<int>(strtol(value, nullptr, 10));
  }
  return 0;
}

bool has_busy_peer(const fs::path& folder) {
  std::error_code gone;
  return std::ranges::any_of(fs::directory_iterator(folder, gone), [](const auto& file) {
    return file.path().extension() == journal::kBusyPeer &&
           kill(std::stoi(file.path().stem()), 0) == 0;
  });
}

}  // namespace

std::optional<int> JournalWriter::find(uint64_t hash) {
  const std::scoped_lock lock(mutex_);
  const auto found = numbers_.find(hash);
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

bool JournalWriter::is_full() {
  const std::scoped_lock lock(mutex_);
  return numbers_.size() >= workload::kMostCalls;
}

int JournalWriter::add(uint64_t hash, std::optional<workload::Call> call,
                       const std::string& device) {
  const std::scoped_lock lock(mutex_);
  const int number = call ? static_cast<int>(progress_.counts.size()) : kNone;
  const auto [place, is_new] = numbers_.try_emplace(hash, number);
  if (!is_new || !call) return place->second;
  progress_.counts.push_back(0);
  progress_.seconds.push_back(0);
  is_collective_.push_back(call->group.has_value());
  if (call->group) std::ofstream(own_file(journal::kBusyPeer)).close();
  write({number, std::move(call), device});
  return number;
}

void JournalWriter::complete(const journal::Entry& entry) {
  const std::scoped_lock lock(mutex_);
  write(entry);
}

bool JournalWriter::reserve(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const bool fits = kept_bytes_ + bytes <= workload::kMostKeptBytes;
  if (fits) kept_bytes_ += bytes;
  return fits;
}

void JournalWriter::count(int number, Clock::duration time) {
  const double seconds = std::chrono::duration<double>(time).count();
  const auto place = static_cast<size_t>(number);
  const std::scoped_lock lock(mutex_);
  // The first run also loads and tunes the kernel, so the second stands in for it.
  auto& total = progress_.seconds[place];
  total = ++progress_.counts[place] == 2 ? 2 * seconds : total + seconds;
  if (order_.size() < workload::kLongestStep) {
    order_.push_back(number);
    if (!is_collective_[place]) order_seconds_ += seconds;
  } else {
    ++progress_.unseen[workload::unseen::kOverLimit];
  }
  if (progress_.steps == 0 && Clock::now() >= next_saving_) save();
}

void JournalWriter::count_unseen(const char* kind, const char* name) {
  const std::scoped_lock lock(mutex_);
  ++progress_.unseen[kind];
  auto& names = progress_.unseen_names;
  if (name != nullptr && names.size() < kMostNames && !contains(names, name))
    names.emplace_back(name);
}

int64_t JournalWriter::end_step() {
  const std::scoped_lock lock(mutex_);
  progress_.step.swap(order_);
  order_.clear();
  if (progress_.steps == 1 || latest_steps_.size() == kTimedSteps)
    latest_steps_.erase(latest_steps_.begin());
  latest_steps_.push_back(std::exchange(order_seconds_, 0));
  progress_.step_seconds = median(latest_steps_);
  if (++progress_.steps <= kAlwaysSavedSteps || Clock::now() >= next_saving_) save();
  return progress_.steps;
}

void JournalWriter::finish() {
  const std::scoped_lock lock(mutex_);
  if (!progress_.counts.empty() || !progress_.unseen.empty()) save();
  std::error_code absent;
  fs::remove(own_file(journal::kBusyPeer), absent);
}

void JournalWriter::announce_the_end() {
  // A rank that left early would break the last collective of the others.
  const auto deadline = Clock::now() + 60s;
  while (has_busy_peer(folder_) && Clock::now() < deadline) std::this_thread::sleep_for(10ms);
  std::ofstream(folder_ / journal::kDone).close();
  // `assay record` ends the whole job now. If this process left first, a script around it would go
  // on.
  std::this_thread::sleep_for(10s);
}

fs::path JournalWriter::own_file(const char* extension) const {
  return folder_ / (std::to_string(getpid()) + extension);
}

void JournalWriter::write(const journal::Entry& entry) {
  if (!entries_.is_open()) entries_.open(own_file(journal::kEntries));
  entries_ << json::dump(json::encode(entry)) << '\n' << std::flush;
}

void JournalWriter::save() {
  const auto start = Clock::now();
  progress_.rank = rank_in_job();
  progress_.threads = at::get_num_threads();
  if (progress_.steps == 0) {
    progress_.step = order_;
    progress_.step_seconds = order_seconds_;
  }
  // A full disk or a folder that has gone must not end the user's job.
  const auto fresh = own_file(".new");
  std::error_code ignored;
  if (std::ofstream(fresh) << json::dump(json::encode(progress_)) << std::flush)
    fs::rename(fresh, own_file(journal::kProgress), ignored);
  next_saving_ = Clock::now() + kSavingShare * (Clock::now() - start);
}

}  // namespace assay::recorder
