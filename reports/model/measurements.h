// What `bench` and `burn` measure.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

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

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("host", self.host);
    field("devices", self.devices);
    field("value", self.value);
    field("unit", self.unit);
    field("spread", self.spread);
    field("best", self.best);
    field("figures", self.figures);
    field("transport", self.transport);
  }
};

/// One quantity of one device over a burn-in: a load's throughput, or a sensor.
struct Series {
  std::string id;
  std::optional<std::string> host;
  std::string device;
  std::string unit;
  std::vector<double> seconds;
  std::vector<double> values;

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("host", self.host);
    field("device", self.device);
    field("unit", self.unit);
    field("seconds", self.seconds);
    field("values", self.values);
  }
};

/// The bits of a deterministic training run on one device.
struct Fingerprint {
  std::optional<std::string> host;
  std::string device;
  std::string stack;  ///< Everything that decides the bits. Only equal stacks are compared.
  std::vector<std::string> tensors;  ///< In the order in which a step computes them.
  std::vector<std::string> steps;    ///< Each has one hash per tensor, with spaces between.

  static void fields(auto& self, auto&& field) {
    field("host", self.host);
    field("device", self.device);
    field("stack", self.stack);
    field("tensors", self.tensors);
    field("steps", self.steps);
  }
};

}  // namespace assay
