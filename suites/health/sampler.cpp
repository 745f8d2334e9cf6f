#include "suites/health/sampler.h"

#include <algorithm>
#include <condition_variable>

namespace assay {
namespace {

using namespace std::chrono_literals;

bool is_slowed(const Telemetry& telemetry) {
  const auto slowdown = telemetry.slowdown.value_or(Slowdown());
  return slowdown.hardware || slowdown.thermal || slowdown.power_cap || slowdown.temperature_target;
}

bool has_short_link(const Telemetry& telemetry) {
  return !telemetry.saves_power && (telemetry.pcie_width < telemetry.pcie_max_width ||
                                    telemetry.pcie_generation < telemetry.pcie_max_generation);
}

/// What builds up over the samples, however close together they are.
void accumulate(const Telemetry& now, TelemetryHistory& seen) {
  for (const int64_t xid : now.xids.value_or(std::vector<int64_t>())) seen.xids.insert(xid);
  auto& link = seen.link;
  link.width = std::max(link.width, now.pcie_width);
  link.generation = std::max(link.generation, now.pcie_generation);
}

}  // namespace

TelemetrySampler::TelemetrySampler(ReadTelemetry read) : read_(std::move(read)) {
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

void TelemetrySampler::sample() {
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

TelemetryHistory TelemetrySampler::of(Context& ctx) {
  auto& observer = ctx.cached<TelemetrySampler>(
      "observer", [&] { return std::make_shared<TelemetrySampler>(ctx.open_telemetry()); });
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
