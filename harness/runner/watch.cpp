#include "harness/runner/watch.h"

#include <algorithm>

#include "harness/runner/triage.h"

namespace assay {

Watch::Watch(Launcher launcher, const Target& target, const Options& options,
             std::vector<Task> readings)
    : launcher_(std::move(launcher)),
      tasks_(std::move(readings)),
      results_(initial_results(tasks_, target.backend, options)) {
  // These processes make no context, so they do not count among the run's starts.
  launcher_.starts = std::make_shared<std::atomic<int>>();
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (!tasks_[i].skip_reason.empty()) continue;
    auto& post = posts_[tasks_[i].devices.front()];
    post.baseline = {{kBaselineReading}, tasks_[i].devices};
    post.readings.push_back(i);
  }
}

void Watch::open(Post& post) const {
  post.group.emplace(launcher_, post.baseline).start({kBaselineReading});
}

void Watch::begin() {
  for (auto& [device, post] : posts_) open(post);
  for (auto& [device, post] : posts_) {
    if (!post.group) continue;
    const auto attempt = post.group->finish();
    if (!attempt.failed()) continue;
    post.group.reset();
    for (const size_t reading : std::exchange(post.readings, {})) take(reading, attempt);
  }
}

void Watch::end() {
  for (auto& [device, post] : posts_) {
    for (const size_t reading : post.readings) {
      const bool reopened = !post.group;
      if (reopened) open(post);
      if (!post.group) continue;
      auto attempt = reopened ? post.group->finish() : Attempt();
      if (!attempt.failed()) attempt = post.group->run({tasks_[reading].spec.id});
      take(reading, attempt);
      if (attempt.retire) post.group.reset();
    }
    post.group.reset();
  }
}

void Watch::take(size_t reading, const Attempt& attempt) {
  auto& result = results_[reading];
  record(attempt, result);
  // Unless it threw, the device itself has said what is wrong.
  const bool threw = attempt.retire || std::ranges::count(attempt.signature, kException) > 0;
  if (attempt.status == Status::kFail && !threw) result.cause = Cause::kDevice;
}

}  // namespace assay
