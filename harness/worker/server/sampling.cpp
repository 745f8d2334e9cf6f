// Which combinations of a case's values each level runs.
#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "harness/oracle/random.h"
#include "harness/worker/server/catalog.h"

namespace assay {
namespace {

/// A set of axes, one bit each.
using Axes = unsigned;

/// How many valid completions of an uncovered tuple compete for covering the most others.
constexpr int kContenders = 24;

/// Where more than three axes are crossed, the first two name a kernel, which meets every value.
constexpr Axes kKernelAxes = 3;

bool has_axis(Axes set, size_t axis) { return ((set >> axis) & 1U) != 0; }

/// Numbers the tuples of values on some of the axes.
class Subspace {
 public:
  Subspace(const std::vector<std::vector<size_t>>& choices, Axes axes) {
    for (size_t axis = choices.size(); axis-- > 0;) {
      if (!has_axis(axes, axis)) continue;
      digits_.emplace_back(axis, &choices[axis]);
      size_ *= choices[axis].size();
    }
  }

  [[nodiscard]] size_t size() const { return size_; }

  void assign(size_t number, Combination& combination) const {
    for (const auto& [axis, points] : digits_) {
      combination[axis] = (*points)[number % points->size()];
      number /= points->size();
    }
  }

 private:
  std::vector<std::pair<size_t, const std::vector<size_t>*>> digits_;
  size_t size_ = 1;
};

/// Which tuples of values have been seen on some of the axes.
class Projection {
 public:
  Projection(const std::vector<AxisInfo>& all, Axes axes) : axes_(axes) {
    size_t cells = 1;
    for (size_t axis = 0; axis < all.size(); ++axis) {
      if (!has_axis(axes, axis)) continue;
      strides_.emplace_back(axis, cells);
      cells *= all[axis].points.size();
    }
    seen_.resize(cells);
  }

  [[nodiscard]] Axes axes() const { return axes_; }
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

  Axes axes_;
  std::vector<std::pair<size_t, size_t>> strides_;
  std::vector<bool> seen_;
};

/// Adds what one level asks for to the combinations that lower levels chose.
class Sampler {
 public:
  Sampler(const Family& family, Level level, std::map<Combination, Level>& chosen)
      : family_(family), level_(level), chosen_(chosen), random_(0, family.name) {
    for (const auto& axis : family.axes) {
      auto& points = choices_.emplace_back();
      for (size_t i = 0; i < axis.points.size(); ++i) {
        if (axis.points[i].level <= level && axis.points[i].reach != Reach::kListed)
          points.push_back(i);
      }
    }
  }

  void take_all() { take_all(all_axes(), Combination(choices_.size())); }

  void cover() {
    const int wanted = static_cast<int>(level_) + (family_.paired_axes.empty() ? 1 : 0);
    const int strength = std::min(std::max(wanted, 1), std::popcount(all_axes()));
    const Axes crossed = level_ == Level::kSmoke ? 0 : (1U << family_.crossed_axes.value_or(0)) - 1;
    for (Axes axes = 0; axes <= all_axes(); ++axes) {
      const bool with_kernel = std::popcount(crossed) > 3 && std::popcount(axes) == 3 &&
                               (axes & kKernelAxes) == kKernelAxes;
      const bool paired = std::ranges::any_of(family_.paired_axes, [&](const auto& pair) {
        return axes == ((1U << pair.first) | (1U << pair.second));
      });
      if (std::popcount(axes) == strength || (axes == crossed && crossed != 0) || with_kernel ||
          paired)
        tables_.emplace_back(family_.axes, axes);
    }
    // The largest table sets the least number of cases, and the others mostly fit into those.
    std::ranges::stable_sort(tables_, std::greater(), [&](const Projection& table) {
      return Subspace(choices_, table.axes()).size();
    });
    for (const auto& [combination, lowest] : chosen_) mark(combination);
    take_exhaustive_values();
    for (const auto& table : tables_) {
      const Subspace tuples(choices_, table.axes());
      Combination combination(choices_.size());
      for (size_t number = 0; number < tuples.size(); ++number) {
        tuples.assign(number, combination);
        if (table.lacks(combination)) complete(combination, table.axes());
      }
    }
  }

 private:
  [[nodiscard]] Axes all_axes() const { return (1U << choices_.size()) - 1; }

  [[nodiscard]] bool is_valid(const Combination& combination) const {
    return !family_.is_valid || family_.is_valid(combination);
  }

  [[nodiscard]] Axes axes_with(Reach reach, const Combination& combination) const {
    Axes axes = 0;
    for (size_t axis = 0; axis < combination.size(); ++axis) {
      if (family_.axes[axis].points[combination[axis]].reach == reach) axes |= 1U << axis;
    }
    return axes;
  }

  void mark(const Combination& combination) {
    const Axes masking = axes_with(Reach::kMasking, combination);
    for (auto& table : tables_) {
      if ((masking & ~table.axes()) == 0) table.add(combination);
    }
  }

  void take(const Combination& combination) {
    chosen_.try_emplace(combination, level_);
    mark(combination);
  }

  void take_all(Axes free, Combination combination) {
    const Subspace rest(choices_, free);
    for (size_t number = 0; number < rest.size(); ++number) {
      rest.assign(number, combination);
      if (is_valid(combination)) take(combination);
    }
  }

  void take_exhaustive_values() {
    for (size_t axis = 0; axis < choices_.size(); ++axis) {
      for (const size_t point : choices_[axis]) {
        if (family_.axes[axis].points[point].reach != Reach::kExhaustive) continue;
        take_all(all_axes() & ~(1U << axis), Combination(choices_.size(), point));
      }
    }
  }

  /// Takes the completion of a tuple that covers the most, if it has a valid one.
  void complete(Combination combination, Axes fixed) {
    const Subspace rest(choices_, all_axes() & ~fixed);
    if (rest.size() == 0) return;
    size_t step = 1 + (random_.bits() % rest.size());
    while (std::gcd(step, rest.size()) != 1) ++step;
    size_t number = random_.bits() % rest.size();

    Combination best;
    ptrdiff_t most = -1;
    int contenders = 0;
    for (size_t tried = 0; tried < rest.size() && contenders < kContenders; ++tried) {
      number = (number + step) % rest.size();
      rest.assign(number, combination);
      if (!is_valid(combination)) continue;
      const Axes masking = axes_with(Reach::kMasking, combination);
      const auto newly_covered = std::ranges::count_if(tables_, [&](const Projection& table) {
        return (masking & ~table.axes()) == 0 && table.lacks(combination);
      });
      // A costly value that was not asked for is a poor choice, and a masking one the last resort.
      const bool masked = (masking & ~fixed) != 0;
      const bool costly = (axes_with(Reach::kCostly, combination) & ~fixed) != 0;
      const ptrdiff_t merit = masked ? 0 : costly ? 1 : 1 + newly_covered;
      contenders += merit > 1 ? 1 : 0;
      if (merit <= most) continue;
      most = merit;
      best = combination;
    }
    if (most >= 0) take(best);
  }

  const Family& family_;
  Level level_;
  std::map<Combination, Level>& chosen_;
  Random random_;
  std::vector<std::vector<size_t>> choices_;
  std::vector<Projection> tables_;
};

/// What the levels choose while the last axis has only its first value.
std::vector<std::pair<Combination, Level>> sample_without_last_axis(Family family, Level level) {
  family.axes.pop_back();
  family.listed = nullptr;
  if (family.is_valid) {
    family.is_valid = [is_valid = family.is_valid](Combination combination) {
      combination.push_back(0);
      return is_valid(combination);
    };
  }
  auto chosen = sample(family, level);
  for (auto& [combination, lowest] : chosen) combination.push_back(0);
  return chosen;
}

}  // namespace

std::vector<std::pair<Combination, Level>> sample(const Family& family, Level level) {
  std::map<Combination, Level> chosen;
  const bool has_added_axis = !family.axes.empty() && family.axes.back().sampled_last;
  const auto earlier = has_added_axis ? sample_without_last_axis(family, level)
                                      : std::vector<std::pair<Combination, Level>>();
  for (const auto step : {Level::kSmoke, Level::kStandard, Level::kDeep}) {
    if (step < family.level || step > level) continue;
    for (const auto& entry : earlier) {
      if (entry.second == step) chosen.insert(entry);
    }
    // Where the added axis has only listed values, nothing is left to sample.
    if (!has_added_axis || family.axes.back().points.back().reach != Reach::kListed) {
      Sampler sampler(family, step, chosen);
      family.crossed_axes ? sampler.cover() : sampler.take_all();
    }
    if (step != Level::kStandard || !family.listed) continue;
    for (const auto& combination : family.listed()) {
      if (!family.is_valid || family.is_valid(combination)) chosen.try_emplace(combination, step);
    }
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace assay
