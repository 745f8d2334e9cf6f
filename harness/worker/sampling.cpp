#include "harness/worker/sampling.h"

#include <algorithm>
#include <bit>

#include "harness/oracle/random.h"

namespace assay {
namespace {

using Sample = std::vector<std::pair<Combination, Level>>;

/// Steps like an odometer; false after the last combination.
bool advance(Combination& combination, const std::vector<AxisInfo>& axes) {
  for (size_t axis = axes.size(); axis-- > 0;) {
    if (++combination[axis] < axes[axis].points.size()) return true;
    combination[axis] = 0;
  }
  return false;
}

Sample all_combinations(const Family& family, Level level) {
  Sample all;
  Combination combination(family.axes.size());
  for (bool more = true; more; more = advance(combination, family.axes)) {
    auto lowest = family.level;
    for (size_t axis = 0; axis < combination.size(); ++axis) {
      lowest = std::max(lowest, family.axes[axis].points[combination[axis]].level);
    }
    if (lowest <= level && (!family.is_valid || family.is_valid(combination)))
      all.emplace_back(combination, lowest);
  }
  return all;
}

/// Which combinations of values have been seen on one subset of the axes.
class Projection {
 public:
  Projection(const std::vector<AxisInfo>& axes, unsigned subset) {
    size_t cells = 1;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (((subset >> axis) & 1U) == 0) continue;
      strides_.emplace_back(axis, cells);
      cells *= axes[axis].points.size();
    }
    seen_.resize(cells);
  }

  [[nodiscard]] bool lacks(const Combination& combination) const {
    return !seen_[cell(combination)];
  }
  void add(const Combination& combination) { seen_[cell(combination)] = true; }

 private:
  [[nodiscard]] size_t cell(const Combination& combination) const {
    size_t index = 0;
    for (const auto& [axis, stride] : strides_) index += combination[axis] * stride;
    return index;
  }

  std::vector<std::pair<size_t, size_t>> strides_;
  std::vector<bool> seen_;
};

std::vector<Projection> projections(const Family& family, Level level) {
  const auto axes = static_cast<int>(family.axes.size());
  const int strength = std::min(static_cast<int>(level) + 1, axes);
  const unsigned crossed = level == Level::kSmoke ? 0 : (1U << family.crossed_axes.value_or(0)) - 1;
  std::vector<Projection> all;
  for (unsigned subset = 0; subset < (1U << family.axes.size()); ++subset) {
    if (std::popcount(subset) == strength || subset == crossed)
      all.emplace_back(family.axes, subset);
  }
  return all;
}

/// Adds to `chosen` until it covers `level`, taking first the combinations that add the most.
void cover(const Family& family, Level level, Sample& chosen) {
  auto candidates = all_combinations(family, level);
  Random random(0, family.name);
  for (auto last = std::ssize(candidates) - 1; last > 0; --last) {
    std::swap(candidates[static_cast<size_t>(last)],
              candidates[static_cast<size_t>(random.integer(0, last))]);
  }
  auto tables = projections(family, level);
  const auto mark = [&](const Combination& combination) {
    for (auto& table : tables) table.add(combination);
  };
  for (const auto& [combination, lowest] : chosen) mark(combination);
  for (auto wanted = std::ssize(tables); wanted > 0; wanted /= 2) {
    std::erase_if(candidates, [&](const auto& candidate) {
      const auto news = std::ranges::count_if(
          tables, [&](const auto& table) { return table.lacks(candidate.first); });
      if (news < wanted) return news == 0;
      mark(candidate.first);
      chosen.emplace_back(candidate.first, level);
      return true;
    });
  }
}

}  // namespace

Sample sample(const Family& family, Level level) {
  if (!family.crossed_axes) return all_combinations(family, level);
  Sample chosen;
  for (const auto step : {Level::kSmoke, Level::kStandard, Level::kDeep}) {
    if (step <= level) cover(family, step, chosen);
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace assay
