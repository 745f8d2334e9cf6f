#include "harness/supervisor/session/burn_record.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "reports/base/statistics.h"

namespace assay {
namespace {

/// A cold device boosts, and a healthy one gives up some of that.
constexpr double kLeastKept = 0.75;
constexpr double kLeastOfSiblings = 0.6;
constexpr double kHeatingDegrees = 5;
constexpr size_t kLeastSamples = 4;

bool is_product(const std::string& load) { return load.starts_with("gemm/"); }

std::span<const double> last_quarter(const std::vector<double>& values) {
  return std::span(values).last(std::min(values.size(), std::max<size_t>(2, values.size() / 4)));
}

}  // namespace

void DownsampledSeries::add(double seconds, double value) {
  if (series_.values.empty() || in_last_ == stride_) {
    if (series_.values.size() == most_points_) {
      for (auto* numbers : {&series_.seconds, &series_.values}) {
        for (size_t i = 0; i < most_points_ / 2; ++i)
          (*numbers)[i] = ((*numbers)[2 * i] + (*numbers)[(2 * i) + 1]) / 2;
        numbers->resize(most_points_ / 2);
      }
      stride_ *= 2;
    }
    series_.seconds.push_back(0);
    series_.values.push_back(0);
    in_last_ = 0;
  }
  const auto samples = static_cast<double>(++in_last_);
  series_.seconds.back() += (seconds - series_.seconds.back()) / samples;
  series_.values.back() += (value - series_.values.back()) / samples;
}

BurnRecord::BurnRecord(const BackendInfo& backend, size_t devices)
    : backend_(backend), most_points_(2 * std::clamp<size_t>(8192 / devices, 8, 64)) {}

BurnRecord::Track& BurnRecord::track(const std::string& id, int device, double seconds,
                                     double value) {
  auto& found = tracks_[device]
                    .try_emplace(id, Track{.points = DownsampledSeries(most_points_),
                                           .peaks = DownsampledSeries(most_points_),
                                           .first = value})
                    .first->second;
  found.points.add(seconds, value);
  ++found.samples;
  return found;
}

void BurnRecord::add(const std::string& load, int device, double seconds,
                     const Measured& measured) {
  const auto& rate = measured.rate;
  auto& own = track(load, device, seconds, rate.value);
  own.latest = rate;
  own.peaks.add(seconds, rate.best.value_or(0));
  own.best = std::max(own.best, rate.best.value_or(0));
  if (rate.figures && rate.figures->contains("checking"))
    own.checking += rate.figures->at("checking");
  const std::map<std::string, std::string> units = {
      {"temperature", "°C"}, {"power", "W"}, {"clock", "MHz"}};
  for (const auto& [sensor, value] : measured.sensors)
    track(sensor, device, seconds, value).latest.unit = units.at(sensor);
}

void BurnRecord::add_time(const std::string& load, int device, double busy, double seconds) {
  auto& own = tracks_.at(device).at(load);
  own.busy += busy;
  own.seconds += seconds;
}

void BurnRecord::write_to(Report& report) const {
  report.series.clear();
  report.benchmarks.clear();
  for (const auto& [device, tracks] : tracks_) {
    for (const auto& [id, own] : tracks) {
      auto& series = report.series.emplace_back(own.points.series());
      series.id = id;
      series.device = backend_.label(device);
      series.unit = own.latest.unit;
      for (double& time : series.seconds) time = std::round(100 * time) / 100;
      for (double& value : series.values) value = to_digits(value, 4);
      const double typical = median(series.values);
      if (own.best == 0 || typical <= 0) continue;
      std::map<std::string, double> figures = {
          {"checking", own.checking / static_cast<double>(own.samples)}};
      if (own.seconds > 0) figures["busy"] = own.busy / own.seconds;
      report.benchmarks.push_back({.id = "burn/" + id,
                                   .devices = {series.device},
                                   .value = typical,
                                   .unit = series.unit,
                                   .spread = robust_deviation(series.values) / typical,
                                   .best = own.best,
                                   .figures = figures,
                                   .threads = own.latest.threads});
    }
  }
}

std::optional<double> BurnRecord::kept_when_hot(int device) const {
  const auto& tracks = tracks_.at(device);
  const auto heat = tracks.find("temperature");
  std::vector<double> shares;
  for (const auto& [id, own] : tracks) {
    if (is_product(id) && own.samples >= kLeastSamples)
      shares.push_back(std::ranges::max(last_quarter(own.points.series().values)) / own.first);
  }
  if (heat == tracks.end() || shares.empty()) return std::nullopt;
  const double rise =
      std::ranges::max(last_quarter(heat->second.points.series().values)) - heat->second.first;
  return rise < kHeatingDegrees ? 1 : median(shares);
}

double BurnRecord::latest_peak(const Track& own) {
  // The end of a short burn-in is too few steps to go by.
  constexpr size_t kLongEnough = 16;
  const auto& peaks = own.peaks.series().values;
  return peaks.size() < kLongEnough ? own.best : std::ranges::max(last_quarter(peaks));
}

std::optional<double> BurnRecord::share_of_siblings(int device) const {
  if (backend_.logical_devices) return std::nullopt;
  if (bests_.empty()) {
    for (const auto& [other, tracks] : tracks_) {
      for (const auto& [id, own] : tracks)
        bests_[{backend_.device(other).name, id}].push_back(latest_peak(own));
    }
    for (auto& [key, bests] : bests_) std::ranges::sort(bests);
  }
  std::vector<double> shares;
  for (const auto& [id, own] : tracks_.at(device)) {
    const auto& bests = bests_.at({backend_.device(device).name, id});
    if (is_product(id) && bests.size() > 1 && own.samples >= kLeastSamples)
      shares.push_back(latest_peak(own) / bests[bests.size() / 2]);
  }
  return shares.empty() ? std::nullopt : std::optional(median(shares));
}

bool BurnRecord::most_slow_down() const {
  if (!most_slow_down_) {
    const auto slowed = std::ranges::count_if(tracks_, [&](const auto& entry) {
      return kept_when_hot(entry.first).value_or(1) < kLeastKept;
    });
    most_slow_down_ = slowed > 1 && 2 * slowed > std::ssize(tracks_);
  }
  return *most_slow_down_;
}

bool BurnRecord::is_slower_than_siblings(int device) const {
  return tracks_.contains(device) && share_of_siblings(device).value_or(1) < kLeastOfSiblings;
}

Outcome BurnRecord::judge_speed(int device, bool was_slow_again) const {
  const bool ran = tracks_.contains(device);
  const auto kept = ran ? kept_when_hot(device) : std::nullopt;
  const auto share = ran ? share_of_siblings(device) : std::nullopt;
  if (!kept && !share)
    return {.status = Status::kSkip,
            .message =
                "Unknown: it needs a longer --duration, and a temperature sensor or a second "
                "device of this model"};
  Outcome outcome{.checks = 1};
  if (kept && *kept < kLeastKept) {
    const auto& heat = tracks_.at(device).at("temperature");
    const auto text =
        fmt::format("it slowed to {:.0f}% of its first speed as it heated from {:.0f} to {:.0f} °C",
                    100 * *kept, heat.first, heat.points.series().values.back());
    if (most_slow_down()) {
      outcome.warn(text + ", as most of its siblings did");
    } else {
      outcome.fail(kKeepsItsSpeed, text);
    }
  }
  if (!share || *share >= kLeastOfSiblings) return outcome;
  const auto text = fmt::format(
      "towards the end, its best matmul rate was {:.0f}% of its siblings'", 100 * *share);
  if (was_slow_again) {
    outcome.fail(kAsFastAsSiblings, text);
  } else if (outcome.status == Status::kPass) {
    outcome.warn(text + ", which a fresh process did not confirm");
  }
  return outcome;
}

}  // namespace assay
