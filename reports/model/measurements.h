// What `bench` and `burn` measure.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reports/base/fields.h"

namespace assay {

/// One rate on one set of devices. Higher is always better.
struct Benchmark {
  std::string id;
  std::optional<std::string> host;  ///< Only in the report of a job.
  std::vector<std::string> devices;
  double value = 0;  ///< The median of the repetitions.
  std::string unit;
  std::optional<double> spread;  ///< Their robust standard deviation, as a share of the median.
  std::optional<double> best;
  /// Such as `bytes`, `latency_us`, `algorithm_bandwidth` and `scaling_efficiency`.
  std::optional<std::map<std::string, double>> figures;
  std::optional<std::string> transport;
  std::optional<int> threads;  ///< LibTorch's, in each rank, where the device is the processor.

  ASSAY_FIELDS(id, host, devices, value, unit, spread, best, figures, transport, threads)
};

/// One quantity of one device over a burn-in: a load's throughput, or a sensor.
struct Series {
  std::string id;
  std::optional<std::string> host;
  std::string device;
  std::string unit;
  std::vector<double> seconds;
  std::vector<double> values;

  ASSAY_FIELDS(id, host, device, unit, seconds, values)
};

/// The bits of a deterministic training run on one device.
struct Fingerprint {
  std::optional<std::string> host;
  std::string device;
  std::string stack;  ///< Everything that decides the bits. Only equal stacks are compared.
  std::vector<std::string> tensors;  ///< In the order in which a step computes them.
  std::vector<std::string> steps;    ///< Each has one hash per tensor, with spaces between.

  ASSAY_FIELDS(host, device, stack, tensors, steps)
};

}  // namespace assay
