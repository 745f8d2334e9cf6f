#include "harness/supervisor/schedule/scheduler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace assay {
namespace {

using namespace std::chrono_literals;

/// On the processor a lane is shared out among the threads. A fresh process has to fill LibTorch's
/// caches, so a group takes share after share, until a failure would have too much to replay.
constexpr size_t kLongestHistory = 512;
constexpr size_t kSmallestShare = 16;
constexpr int kMostTimeouts = 3;
constexpr int kMostWithoutResult = 5;

/// Claimed like a device.
constexpr int kHostMemory = -1;

bool goes_on_with(const PooledGroup& group, const Lane& lane) {
  const auto& shape = group.shape();
  return shape.devices == lane.shape.devices && shape.spec.id == lane.shape.spec.id &&
         serves(shape, lane.shape) &&
         (!shape.spec.needs.own_process || shape.only_forks_its_ranks()) &&
         group.history().size() + lane.items.size() <= kLongestHistory;
}

}  // namespace

Scheduler::Scheduler(GroupPool& pool, const BackendInfo& backend, const ScheduleOptions& options,
                     const std::vector<WorkItem>& items, std::vector<CaseResult>& results)
    : pool_(pool),
      backend_(backend),
      items_(items),
      results_(results),
      settings_{.options = options,
                .backend = backend.name,
                .publish = std::bind_front(&Scheduler::publish, this)} {}

void Scheduler::run(const Wanted& wanted, bool keeps_groups, const Tick& tick) {
  auto all = lanes(wanted);
  // These start their ranks only now, while the pool's groups are still getting ready.
  if (pool_.starts_ahead())
    std::ranges::stable_partition(all,
                                  [](const Lane& lane) { return lane.shape.forks_its_ranks(); });
  // These are the longest on the processor, and the short shares of the others fill in beside them.
  if (backend_.is_processor())
    std::ranges::stable_partition(all,
                                  [](const Lane& lane) { return lane.shape.spec.needs.python; });
  for (const auto& lane : all) enqueue(lane);

  std::vector<std::jthread> threads;
  std::unique_lock lock(mutex_);
  while (running_ < std::min<ptrdiff_t>(settings_.options.parallelism, std::ssize(queue_))) {
    try {
      threads.emplace_back([this, keeps_groups] { work(keeps_groups); });
    } catch (const std::system_error&) {
      // The host has no more threads to give. With fewer it only takes longer.
      if (running_ == 0) throw;
      break;
    }
    ++running_;
  }
  while (!changed_.wait_for(lock, 100ms, [&] { return running_ == 0; })) {
    try {
      if (!error_) tick();
    } catch (...) {
      error_ = std::current_exception();
      stopping_ = true;
    }
  }
  queue_.clear();
  if (error_) std::rethrow_exception(error_);
}

std::vector<Lane> Scheduler::lanes(const Wanted& wanted) {
  std::vector<const WorkItem*> open;
  for (const auto& item : items_) {
    const auto& result = result_of(item);
    if (!stopping_ && result.status == Status::kNotRun && !result.is_unconfirmed() &&
        wanted(item) && !held_back(item))
      open.push_back(&item);
  }
  std::ranges::stable_sort(open, {}, [](const WorkItem* item) { return item->spec.turn(); });
  return lanes_of(open, backend_);
}

void Scheduler::enqueue(const Lane& lane) {
  const auto& items = lane.items;
  if (backend_.logical_devices && lane.shape.spec.needs.python) {
    // A fresh process spends seconds on filling PyTorch's caches, so there are few shares. They
    // take the cases in turn, since slow cases come in a row.
    const auto shares = std::clamp<size_t>(
        static_cast<size_t>(settings_.options.parallelism / lane.shape.ranks), 1, items.size());
    std::vector<Lane> dealt(shares, {lane.shape});
    for (size_t i = 0; i < items.size(); ++i) dealt[i % shares].items.push_back(items[i]);
    std::ranges::move(dealt, std::back_inserter(queue_));
    return;
  }
  auto size = backend_.is_processor() ? kLongestHistory : items.size();
  if (backend_.is_processor() && settings_.options.parallelism > 1 && !items.front()->spec.basic) {
    // Several shares per thread even out cases of unequal length.
    size = std::clamp(items.size() / (8 * static_cast<size_t>(settings_.options.parallelism)),
                      kSmallestShare, size);
  }
  for (auto first = items.begin(), last = first; first != items.end(); first = last) {
    last = first + std::min<ptrdiff_t>(static_cast<ptrdiff_t>(size), items.end() - first);
    // The turns of one case stay together.
    while (last != items.end() && (*last)->spec.id == last[-1]->spec.id) ++last;
    queue_.push_back({lane.shape, {first, last}});
  }
}

void Scheduler::work(bool keeps_groups) {
  std::exception_ptr error;
  try {
    std::unique_ptr<PooledGroup> group;
    while (const auto lane = claim_lane()) {
      if (group && !goes_on_with(*group, *lane)) group.reset();
      group = run_lane(*lane, std::exchange(group, nullptr));
      if (keeps_groups && pool_.keeps_groups()) pool_.keep(std::exchange(group, nullptr));
      if (!backend_.logical_devices || lane->shape.spec.needs.exclusive) group.reset();
      release(*lane);
    }
  } catch (...) {
    error = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  if (error && !error_) error_ = error;
  if (error) stopping_ = true;
  --running_;
  changed_.notify_all();
}

std::vector<int> Scheduler::claims(const Lane& lane) const {
  const bool in_host_memory = backend_.is_processor() || backend_.simulated;
  if (lane.shape.spec.needs.exclusive && in_host_memory) return {kHostMemory};
  return backend_.is_processor() ? std::vector<int>() : lane.shape.devices;
}

std::optional<Lane> Scheduler::claim_lane() {
  std::unique_lock lock(mutex_);
  while (!stopping_ && !queue_.empty()) {
    const auto free = std::ranges::find_if(queue_, [&](const Lane& lane) {
      return std::ranges::none_of(claims(lane),
                                  [&](int device) { return busy_devices_.contains(device); });
    });
    if (free == queue_.end()) {
      changed_.wait(lock);
      continue;
    }
    auto lane = std::move(*free);
    queue_.erase(free);
    for (const int device : claims(lane)) busy_devices_.insert(device);
    return lane;
  }
  return std::nullopt;
}

void Scheduler::release(const Lane& lane) {
  const std::scoped_lock lock(mutex_);
  for (const int device : claims(lane)) busy_devices_.erase(device);
  changed_.notify_all();
}

std::unique_ptr<PooledGroup> Scheduler::run_lane(const Lane& lane,
                                                 std::unique_ptr<PooledGroup> group) {
  LaneRun run(pool_, lane.shape, settings_, std::move(group));
  try {
    for (size_t i = 0; i < lane.items.size() && !stopping_; ++i) {
      const auto* item = lane.items[i];
      const auto* upcoming =
          i + kCasesAhead < lane.items.size() ? lane.items[i + kCasesAhead] : nullptr;
      if (held_back(*item) || is_too_late(*item)) continue;
      const auto attempt = run.run(*item, result_of(*item), upcoming);
      const std::scoped_lock lock(mutex_);
      if (observer_) observer_(*item, attempt);
      // Each has had several tries. Few cases need the temporary folder.
      if (attempt.is_no_result() && !attempt.shows(kNoTemporaryFolder) &&
          ++without_result_[item->devices] == kMostWithoutResult)
        failed_basics_.push_back(item);
    }
    return run.finish();
  } catch (...) {
    run.abandon();
    throw;
  }
}

void Scheduler::publish(const WorkItem& item, CaseResult result, bool settled) {
  const std::scoped_lock lock(mutex_);
  if (result.signature) failed_ids_.insert(item.spec.id);
  if (settled && is_failure(result.status)) {
    // A wedged device would spend a deadline or two on every case that is left.
    // So would a compiler that hangs, which says nothing against the other cases.
    const bool python = item.spec.needs.python;
    const bool wedged =
        (python || !backend_.logical_devices) && result.status == Status::kTimeout &&
        (item.spec.needs.inductor || ++timeouts_[{item.devices, python}] == kMostTimeouts);
    if (item.spec.basic || wedged) failed_basics_.push_back(&item);
    if (settings_.options.fail_fast) stopping_ = true;
  }
  result_of(item) = std::move(result);
}

bool Scheduler::is_too_late(const WorkItem& item) {
  const std::scoped_lock lock(mutex_);
  if (!settings_.options.is_late(item.spec) || failed_ids_.contains(item.spec.id)) return false;
  result_of(item).message = kOutOfTime;
  return true;
}

bool Scheduler::held_back(const WorkItem& item) {
  const std::scoped_lock lock(mutex_);
  for (const auto* basic : failed_basics_) {
    // Devices that cannot reach each other in one way say nothing against cases that need no such
    // way.
    const auto& needs = item.spec.needs;
    if (basic->ranks > 1 && needs.collective.empty()) continue;
    if (basic->spec.needs.python && !needs.python) continue;
    if (basic->spec.needs.inductor && !needs.inductor) continue;
    if (basic->spec.needs.devices_in_one_process && !needs.devices_in_one_process) continue;
    const auto used = [&](int device) { return contains(item.devices, device); };
    if (backend_.logical_devices || std::ranges::all_of(basic->devices, used)) {
      result_of(item).message =
          fmt::format("held back: {} failed on {}", basic->spec.id,
                      fmt::join(device_labels(backend_, basic->devices), ","));
      return true;
    }
  }
  return false;
}

}  // namespace assay
