// Sums, means, norms and extremes.
#include <numeric>

#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kSummedPerCall = 1 << 20;
/// The bound of a longer sum could hide a block that is lost. So it has a second round, with zeros
/// and ones, whose sum is exact in any order.
constexpr int64_t kLongLane = 1 << 14;
constexpr double kMostOnes = 1 << 22;
/// Equal terms round alike, so a lane that repeats more often has a wider bound. With four repeats
/// it is twice that of a lane with none. The lanes of one call have so many distinct elements.
constexpr int64_t kFewRepeats = 4;
constexpr double kLongestLanes = 1 << 24;
/// From this length on, a norm may meet a known defect.
constexpr int64_t kLongNorm = 1 << 19;

enum class Fold : uint8_t { kSum, kMean, kOneNorm, kTwoNorm, kLargestSize, kMax, kMin, kAny, kAll };

Fold fold_of(const Replay& replay) {
  const std::map<std::string, Fold> by_name = {
      {"sum", Fold::kSum},  {"mean", Fold::kMean}, {"amax", Fold::kMax}, {"max", Fold::kMax},
      {"amin", Fold::kMin}, {"min", Fold::kMin},   {"any", Fold::kAny},  {"all", Fold::kAll}};
  if (const auto found = by_name.find(replay.call.name()); found != by_name.end())
    return found->second;
  const double order = replay.find_number("p").value_or(replay.find_number("ord").value_or(2));
  covers(order == 1 || order == 2 || order == HUGE_VAL);
  return order == 1 ? Fold::kOneNorm : order == 2 ? Fold::kTwoNorm : Fold::kLargestSize;
}

struct Reduced {
  Input* input;
  Shape dims;
  int64_t lane = 1;
  Shape period;

  /// The shape with those dimensions set to 1, or left out.
  [[nodiscard]] Shape without_dims(Shape shape, bool keeps) const {
    for (const int64_t dim : dims) shape[static_cast<size_t>(dim)] = keeps ? 1 : -1;
    std::erase(shape, -1);
    return shape;
  }
};

/// The period has about `budget` elements, or for a long lane up to `most`.
Reduced reduced(const Replay& replay, Input& input, int64_t budget, int64_t most) {
  covers(input.spec->elements() > 0 && !input.shape().empty());
  Reduced own{&input, replay.integers("dim")};
  if (replay.find_number("dim")) own.dims = {replay.integer("dim")};
  for (auto& dim : own.dims) dim = static_cast<int64_t>(input.wrapped(dim));
  if (own.dims.empty()) {
    own.dims.resize(input.shape().size());
    std::iota(own.dims.begin(), own.dims.end(), 0);
  }
  const auto along = transformed(own.dims, [&](int64_t dim) { return input.size(dim); });
  own.lane = c10::multiply_integers(along);
  const auto lane_period =
      replay.period(along, std::max(budget, std::min(own.lane / kFewRepeats, most)));
  own.period = replay.period(own.without_dims(input.shape(), true),
                             budget / c10::multiply_integers(lane_period));
  for (size_t i = 0; i < along.size(); ++i)
    own.period[static_cast<size_t>(own.dims[i])] = lane_period[i];
  return own;
}

std::vector<Reduced> all_reduced(const Replay& replay, const std::vector<Input*>& inputs,
                                 bool is_inexact) {
  const int64_t budget = std::max(kLongLane, kSummedPerCall / std::ssize(inputs));
  // Shares in proportion to these give every tensor the same relative bound.
  const auto square = [](const Input* input) {
    return std::pow(static_cast<double>(input->spec->elements()), 2);
  };
  double squares = 1;
  for (const auto* input : inputs) squares += square(input);
  const double most = is_inexact ? kLongestLanes / squares : 0;
  return transformed(inputs, [&](Input* input) {
    return reduced(replay, *input, budget, std::llround(most * square(input)));
  });
}

Array zeros_and_ones(Random& random, const Reduced& own) {
  const double share = std::min(0.5, kMostOnes / static_cast<double>(own.lane));
  return random.uniform(own.period, 0, 1).map([&](double x) { return x < share ? 1.0 : 0.0; });
}

/// For `any` and `all`. In the first round a few elements decide the answer, and in the second
/// none.
Array nearly_constant(Replay& replay, const Reduced& own, double usual) {
  Array values(own.period, usual);
  const int64_t lanes = c10::multiply_integers(own.without_dims(own.period, true));
  for (int64_t planted = 0; replay.round == 0 && 2 * planted < lanes; ++planted)
    values[replay.ctx.random().integer(0, values.size() - 1)] = 1 - usual;
  return values;
}

/// Calls `take(place in the result, element, how often it occurs)` for the whole tile.
void each_element(const Reduced& own, const std::function<void(int64_t, double, double)>& take) {
  const auto counts = multiplicities(own.input->shape(), own.period, own.dims);
  Grid<int64_t> places(own.without_dims(own.period, true));
  std::iota(places.values.begin(), places.values.end(), 0);
  Shape position(own.period.size());
  for (int64_t i = 0; i < counts.size(); ++i, advance(position, own.period))
    take(repeated_at(places, position), own.input->values()[i], counts[i]);
}

Expected extremes_of(const Reduced& own, Fold fold, const Shape& period) {
  const bool least = fold == Fold::kMin || fold == Fold::kAll;
  Expected result(period, least ? HUGE_VAL : -HUGE_VAL);
  each_element(own, [&](int64_t place, double x, double /*count*/) {
    if (fold == Fold::kLargestSize) x = std::abs(x);
    if (fold == Fold::kAny || fold == Fold::kAll) x = x == 0 ? 0 : 1;
    auto& best = result[place].value;
    if (std::isnan(x) || (least ? x < best : x > best)) best = x;
  });
  return result;
}

Expected sums_of(const Reduced& own, Fold fold, const Shape& period, at::ScalarType dtype,
                 bool is_exact) {
  const bool is_whole = !at::isFloatingType(dtype);
  const auto& format = format_of(is_whole ? at::kDouble : dtype);
  const auto& accumulator = format.accumulator();
  Grid<Sum> sums(period, Sum(accumulator));
  double repeats = 1;
  each_element(own, [&](int64_t place, double x, double count) {
    // A narrower dtype that was asked for holds the elements too.
    auto term = constant(x, format).widened(accumulator);
    if (fold == Fold::kOneNorm) term = abs(term);
    if (fold == Fold::kTwoNorm) term = term * term;
    if (fold == Fold::kMean) term.error += 3 * accumulator.roundoff * std::abs(x);
    sums[place] += Approx(count * term.value, count * term.error);
    repeats = std::max(repeats, count);
  });
  return sums.map([&](const Sum& sum) {
    auto total = sum.total();
    // Equal terms round alike. A mean may scale each term, and is never exact.
    total.error *= repeats;
    if (is_whole || (is_exact && fold != Fold::kMean && total.value <= 2 * kMostOnes))
      total.error = 0;
    if (fold == Fold::kMean) return total / static_cast<double>(own.lane);
    return fold == Fold::kTwoNorm ? sqrt(total) : total;
  });
}

/// Known defects concern only long norms, and what is reduced to one number.
const char* name_of_check(const Reduced& own, Fold fold, bool is_exact) {
  if ((fold == Fold::kOneNorm || fold == Fold::kTwoNorm) && !is_exact && own.lane >= kLongNorm)
    return "norm";
  return own.lane == own.input->spec->elements() ? "output" : "result of each lane";
}

Verification check_reduction(Replay& replay) {
  const auto fold = fold_of(replay);
  if ((replay.call.name() == "max" || replay.call.name() == "min") && replay.find_number("dim"))
    return check_selection(replay);
  const auto inputs = replay.inputs("self");
  // Other overloads compare two tensors.
  covers(replay.call.results.size() == inputs.size() && replay.find("other") == nullptr &&
         !contains(inputs, nullptr) && !inputs.empty());
  const bool sums = fold <= Fold::kTwoNorm;
  covers(!sums || at::isFloatingType(replay.result_dtype()) || replay.result_dtype() == at::kLong);
  const auto all = all_reduced(replay, inputs, sums && replay.round == 0);
  const auto is_long = [](const Reduced& own) { return own.lane > kLongLane; };
  if (sums && fold != Fold::kMean && !replay.has_real_values() && std::ranges::any_of(all, is_long))
    replay.rounds = 2;
  const bool is_predicate = fold == Fold::kAny || fold == Fold::kAll;
  if (is_predicate) replay.rounds = 2;
  const bool is_exact = replay.round == 1;
  for (const auto& own : all) {
    if (is_predicate) {
      replay.fill(*own.input, nearly_constant(replay, own, fold == Fold::kAll ? 1 : 0));
    } else {
      is_exact ? replay.fill(*own.input, zeros_and_ones(replay.ctx.random(), own))
               : replay.draw(*own.input, own.period);
    }
  }

  return [=, &replay](const Tensors& results) {
    const bool keeps = replay.find_number("keepdim").value_or(0) != 0;
    for (size_t i = 0; i < all.size(); ++i) {
      std::optional<Context::Part> part;
      if (all.size() > 1) part.emplace(replay.ctx, fmt::format("tensor {}", i));
      const auto period = all[i].without_dims(all[i].period, keeps);
      replay.expect(name_of_check(all[i], fold, is_exact), results.at(i),
                    all[i].without_dims(all[i].input->shape(), keeps),
                    sums ? sums_of(all[i], fold, period, results.at(i).scalar_type(), is_exact)
                         : extremes_of(all[i], fold, period));
    }
  };
}

const CheckerRegistration kReductions(
    {{"sum mean linalg_vector_norm norm _foreach_norm amax amin max min any all",
      check_reduction}});

}  // namespace
}  // namespace assay::replay
