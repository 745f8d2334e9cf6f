#include "harness/supervisor/schedule/group_pool.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include "reports/base/text.h"

namespace assay {

PooledGroup::PooledGroup(GroupPool& pool, WorkItem shape, bool gets_ready)
    : pool_(pool),
      shape_(std::move(shape)),
      group_(std::make_unique<Group>(pool.factory_, shape_)),
      is_getting_ready_(gets_ready) {
  if (gets_ready) group_->start({.connects = connects()});
}

Attempt PooledGroup::run(const WorkItem& item, bool is_repeat, const WorkItem* upcoming) {
  using namespace std::chrono_literals;
  history_.push_back(&item);
  auto attempt = try_once(item, is_repeat, upcoming);
  for (int tries = 1; attempt.is_no_result(); ++tries) {
    // A try that ends in the deadline is dear.
    if (tries >= (attempt.status == Status::kTimeout ? 2 : 3)) break;
    group_.reset();
    if (attempt.shows(kShortage)) pool_.clear();
    std::this_thread::sleep_for(tries * 50ms);
    restart();
    attempt = try_once(item, is_repeat, upcoming);
  }
  return attempt;
}

bool PooledGroup::release_memory() {
  const auto attempt = group_->run({.releases_memory = true});
  if (attempt.failed() && !attempt.is_environmental())
    pool_.note_problem(fmt::format("a group on the devices {} failed after its last case: {}",
                                   fmt::join(shape_.devices, ","), first_line(attempt.message)));
  return !attempt.failed();
}

void PooledGroup::restart() {
  group_.reset();
  group_ = std::make_unique<Group>(pool_.factory_, shape_);
}

Attempt PooledGroup::try_once(const WorkItem& item, bool is_repeat, const WorkItem* upcoming) {
  if (std::exchange(is_getting_ready_, false)) {
    if (auto ready = group_->finish(); ready.failed()) {
      ready.needs_restart = true;
      if (item.devices == shape_.devices && (!connects() || !item.spec.needs.collective.empty()))
        return ready;
      if (!ready.is_no_result())
        pool_.note_problem(fmt::format("a group on the devices {} failed to start: {}",
                                       fmt::join(shape_.devices, ","), first_line(ready.message)));
      restart();
    }
  }
  const bool picks_devices = shape_.ranks == 1 && shape_.devices.size() > 1;
  return group_->run({.id = item.spec.id,
                      .devices = picks_devices ? item.devices : std::vector<int>(),
                      .is_repeat = is_repeat,
                      .upcoming = upcoming == nullptr ? "" : upcoming->spec.id});
}

void GroupPool::start_ahead(const std::vector<Lane>& lanes) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [shape, items] : lanes) {
    // One place stays free for a group that must be fresh.
    if (starts_ahead() && !shape.forks_its_ranks() && serving(shape) == waiting_.end() &&
        in_the_way(shape, 2) == waiting_.end())
      waiting_.push_back(start(shape));
  }
}

bool GroupPool::has_group_for(const WorkItem& shape) {
  const std::scoped_lock lock(mutex_);
  return serving(shape) != waiting_.end();
}

std::unique_ptr<PooledGroup> GroupPool::take(const WorkItem& shape) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = serving(shape); found != waiting_.end()) {
      auto group = std::move(*found);
      waiting_.erase(found);
      return group;
    }
  }
  return fresh(shape);
}

std::unique_ptr<PooledGroup> GroupPool::fresh(const WorkItem& shape) {
  const std::scoped_lock lock(mutex_);
  for (auto other = in_the_way(shape, 1); other != waiting_.end(); other = in_the_way(shape, 1))
    waiting_.erase(other);
  return start(shape);
}

void GroupPool::keep(std::unique_ptr<PooledGroup> group) {
  if (!group || !keeps_groups() || group->shape().spec.needs.own_process) return;
  if (starts_ahead() && !group->release_memory()) return;
  const std::scoped_lock lock(mutex_);
  waiting_.push_front(std::move(group));
}

GroupPool::Groups::iterator GroupPool::in_the_way(const WorkItem& shape, int room) {
  for (const int device : shape.devices) {
    auto latest = waiting_.end();
    ptrdiff_t processes = 0;
    for (auto group = waiting_.begin(); group != waiting_.end(); ++group) {
      const auto own = std::ranges::count((*group)->shape().devices, device);
      processes += own;
      if (own > 0) latest = group;
    }
    if (processes > 0 && processes + room > processes_per_device_) return latest;
  }
  return waiting_.end();
}

GroupPool::Groups::iterator GroupPool::serving(const WorkItem& shape) {
  return std::ranges::find_if(waiting_,
                              [&](const auto& group) { return serves(group->shape(), shape); });
}

std::unique_ptr<PooledGroup> GroupPool::start(const WorkItem& shape) {
  return std::make_unique<PooledGroup>(*this, shape, starts_ahead() && !shape.forks_its_ranks());
}

void GroupPool::clear() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::future<void>> endings;
  // Without a thread to spare, a group ends with the list.
  for (auto& group : waiting_) endings.push_back(std::async([&group] { group.reset(); }));
  endings.clear();
  waiting_.clear();
}

void GroupPool::note_problem(const std::string& problem) {
  const std::scoped_lock lock(mutex_);
  add_new(problems_, {problem});
}

}  // namespace assay
