// Watches one device's readings for as long as its process lives.
#pragma once

#include <chrono>
#include <mutex>
#include <set>
#include <thread>

#include "harness/worker/api/context.h"

namespace assay {

/// The best that a PCIe link has shown.
struct BestLink {
  std::optional<int64_t> width;
  std::optional<int64_t> generation;
  int working_samples = 0;  ///< Those in which the device was not saving power.
};

struct TelemetryHistory {
  Telemetry first;
  Telemetry last;
  std::set<int64_t> xids;
  Slowdown sustained;  ///< What held in two samples running. One alone may be a change of clocks.
  BestLink link;
  double minutes = 0;
};

class TelemetrySampler {
 public:
  explicit TelemetrySampler(ReadTelemetry read);

  /// What has been seen of the case's device, up to now. The first call begins the watch.
  static TelemetryHistory of(Context& ctx);

 private:
  void sample();

  ReadTelemetry read_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  TelemetryHistory seen_;
  std::jthread sampler_;
};

}  // namespace assay
