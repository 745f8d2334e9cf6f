#include "suites/health/sampler.h"

#include <algorithm>
#include <condition_variable>

namespace assay {
namespace {

using namespace std::chrono_literals;

bool is_slowed(const Vitals& vitals) {
  const auto slowdown = vitals.slowdown.value_or(Slowdown());
  return slowdown.hardware || slowdown.thermal || slowdown.power_cap || slowdown.temperature_target;
}

bool has_short_link(const Vitals& vitals) {
  return !vitals.saves_power && (vitals.pcie_width < vitals.pcie_max_width ||
                                 vitals.pcie_generation < vitals.pcie_max_generation);
}

/// What builds up over the samples, however close together they are.
void accumulate(const Vitals& now, Observation& seen) {
  for (const int64_t xid : now.xids.value_or(std::vector<int64_t>())) seen.xids.insert(xid);
  auto& link = seen.link;
  link.width = std::max(link.width, now.pcie_width);
  link.generation = std::max(link.generation, now.pcie_generation);
}

}  // namespace

Observer::Observer(ReadVitals read) : read_(std::move(read)) {
  sample();
  seen_.first = seen_.last;
  if (is_slowed(seen_.first) || has_short_link(seen_.first)) {
    // A passive run may be over before the next sample.
    std::this_thread::sleep_for(200ms);
    sample();
  }
  sampler_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex unshared;
    std::unique_lock lock(unshared);
    std::condition_variable_any never;
    while (!never.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); })) sample();
  });
}

void Observer::sample() {
  const std::scoped_lock lock(mutex_);
  const auto before = seen_.last.slowdown.value_or(Slowdown());
  seen_.last = read_();
  const auto now = seen_.last.slowdown.value_or(Slowdown());
  for (const auto reason : {&Slowdown::power_cap, &Slowdown::hardware, &Slowdown::thermal,
                            &Slowdown::temperature_target})
    seen_.sustained.*reason = seen_.sustained.*reason || (before.*reason && now.*reason);
  accumulate(seen_.last, seen_);
  seen_.link.working_samples += seen_.last.saves_power ? 0 : 1;
}

Observation Observer::of(Context& ctx) {
  auto& observer = ctx.lasting<Observer>(
      "observer", [&] { return std::make_shared<Observer>(ctx.open_vitals()); });
  const std::scoped_lock lock(observer.mutex_);
  // Readings follow each other too closely to count as two samples running.
  auto& seen = observer.seen_;
  auto now = observer.read_();
  accumulate(now, seen);
  const std::chrono::duration<double, std::ratio<60>> watched =
      std::chrono::steady_clock::now() - observer.start_;
  return {seen.first, now, seen.xids, seen.sustained, seen.link, watched.count()};
}

}  // namespace assay
