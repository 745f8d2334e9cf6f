// What a burn-in measures, in constant space, and what that says about each device.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/protocol/messages.h"

namespace assay {

/// A series that averages neighbouring points whenever it is full.
class DownsampledSeries {
 public:
  explicit DownsampledSeries(size_t most_points) : most_points_(most_points) {}

  void add(double seconds, double value);

  [[nodiscard]] const Series& series() const { return series_; }

 private:
  size_t most_points_;
  size_t stride_ = 1;
  size_t in_last_ = 0;  ///< Samples in the last point.
  Series series_;
};

class BurnRecord {
 public:
  /// The devices are indices of the backend.
  BurnRecord(const BackendInfo& backend, size_t devices);

  void add(const std::string& load, int device, double seconds, const Measured& measured);

  /// For a slice that has been added: how long the device had work, and how long it took in all.
  void add_time(const std::string& load, int device, double busy, double seconds);

  /// Replaces the report's series and benchmarks.
  void write_to(Report& report) const;

  /// Call this and the next only when all has been added.
  [[nodiscard]] bool is_slower_than_siblings(int device) const;

  /// Fails if the device slowed as it heated, or ended far slower than its siblings and was so
  /// again in a fresh process. Skips if neither can be told.
  [[nodiscard]] Outcome judge_speed(int device, bool was_slow_again) const;

 private:
  struct Track {
    DownsampledSeries points;
    DownsampledSeries
        peaks;  ///< Of the fastest step in each slice, which a busy host hardly touches.
    Benchmark latest;
    double first = 0;
    double best = 0;
    double checking = 0;  ///< The sum of its shares of the time.
    double busy = 0;
    double seconds = 0;
    size_t samples = 0;
  };

  Track& track(const std::string& id, int device, double seconds, double value);
  /// The share of its first speed that it has kept, if it has heated since.
  [[nodiscard]] std::optional<double> kept_when_hot(int device) const;
  /// Its latest peak speed as a share of its siblings'.
  [[nodiscard]] std::optional<double> share_of_siblings(int device) const;
  [[nodiscard]] bool most_slow_down() const;
  static double latest_peak(const Track& own);

  const BackendInfo& backend_;
  size_t most_points_;
  std::map<int, std::map<std::string, Track>> tracks_;
  mutable std::map<std::pair<std::string, std::string>, std::vector<double>> bests_;
  mutable std::optional<bool> most_slow_down_;
};

}  // namespace assay
