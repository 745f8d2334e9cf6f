// Random fills and dropout. Every element must lie where the distribution has any, and every block
// of them must have its mean and its spread, within what chance allows.
#include "harness/torch/dispatch/operator_trace.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kBlock = 1 << 12;
constexpr int64_t kKeptPerCall = 1 << 16;

struct Distribution {
  double mean;
  double variance;
  double low;
  double high;
  bool is_normal = false;
  bool is_whole = false;
};

Distribution bernoulli(double p) { return {p, p * (1 - p), 0, 1, false, true}; }

Distribution distribution_of(const Replay& replay) {
  const auto name = replay.call.name();
  if (name == "bernoulli_") return bernoulli(replay.number("p"));
  if (name == "normal_" || name.starts_with("randn")) {
    const double mean = replay.find_number("mean").value_or(0);
    const double deviation = replay.find_number("std").value_or(1);
    return {mean, deviation * deviation, mean - (kSigmas * deviation), mean + (kSigmas * deviation),
            true};
  }
  if (name.starts_with("randint")) {
    const double low = replay.find_number("low").value_or(0);
    const double count = replay.number("high") - low;
    return {low + ((count - 1) / 2), ((count * count) - 1) / 12, low, low + count - 1, false, true};
  }
  const double from = replay.find_number("from").value_or(0);
  const double to = replay.find_number("to").value_or(1);
  return {(from + to) / 2, (to - from) * (to - from) / 12, from, to};
}

/// The bounds are Hoeffding's, and for normal numbers those of Laurent and Massart.
void expect_distribution(const Replay& replay, const at::Tensor& result, const Distribution& d) {
  const Unobserved unobserved;
  if (result.numel() == 0) return;
  const auto flat = on_host(result).contiguous().flatten();
  // Kernels draw a fraction with no more bits than the dtype has, and round each step.
  const double roundoff =
      flat.is_floating_point() && !d.is_whole ? format_of(flat.scalar_type()).roundoff : 0;
  const double reach = d.is_normal ? std::sqrt(d.variance) : (d.high - d.low) / 2;
  const double rounding = 4 * roundoff * (std::abs(d.mean) + (2 * reach));
  const int64_t blocks = (flat.numel() + kBlock - 1) / kBlock;
  // The last row is for all elements together.
  Array moments({blocks + 1, 2});
  Expected allowed(moments.shape);
  int64_t outside = 0;
  const auto settle = [&](int64_t row, int64_t elements) {
    const auto count = static_cast<double>(elements);
    const double chance = kSigmas / std::sqrt(count);
    const double farthest = std::max(d.high - d.mean, d.mean - d.low);
    const double of_squares =
        d.is_normal ? d.variance * ((std::numbers::sqrt2 * chance) + (chance * chance))
                    : farthest * farthest * chance / 2;
    allowed[2 * row] = {d.mean, (reach * chance) + rounding};
    allowed[(2 * row) + 1] = {d.variance, of_squares + (rounding * ((2 * reach) + rounding))};
    for (const int64_t i : {2 * row, (2 * row) + 1}) moments[i] /= count;
  };
  for (int64_t block = 0; block < blocks; ++block) {
    const auto values = to_array(flat.slice(0, block * kBlock, (block + 1) * kBlock));
    for (const double x : values.values) {
      const bool lies_in =
          x >= d.low - rounding && x <= d.high + rounding && (!d.is_whole || x == std::trunc(x));
      outside += lies_in ? 0 : 1;
      moments[2 * block] += x;
      moments[(2 * block) + 1] += (x - d.mean) * (x - d.mean);
    }
    for (const int64_t i : {0, 1}) moments[(2 * blocks) + i] += moments[(2 * block) + i];
    settle(block, values.size());
  }
  settle(blocks, flat.numel());
  replay.ctx.expect("range", outside == 0,
                    fmt::format("{} of {} elements cannot come from [{}, {}]", outside,
                                flat.numel(), d.low, d.high));
  replay.ctx.expect_close("mean and variance of each block, and of all", moments, allowed);
}

Verification check_random_fill(Replay& replay) {
  const auto distribution = distribution_of(replay);
  // An element that is not written then shows.
  if (auto* input = replay.find("self"); input != nullptr && input->is_floating())
    replay.fill(*input, Array(period_within(input->shape(), 1), NAN));
  return [=, &replay](const Tensors& results) {
    expect_distribution(replay, results.at(0), distribution);
  };
}

Verification check_dropout(Replay& replay) {
  auto& input = replay.input("input");
  const double p = replay.number("p");
  covers(input.is_floating() && p < 1 && replay.find_number("train").value_or(1) != 0);
  replay.draw(input, replay.period(input.shape(), kKeptPerCall));
  return [=, &replay, &input](const Tensors& results) {
    expect_distribution(replay, results.at(1), bernoulli(1 - p));
    const Unobserved unobserved;
    const auto output = on_host(results.at(0));
    const auto mask = on_host(results.at(1));
    replay.expect("dropped elements", output.masked_fill(mask, 0), input.shape(),
                  Expected(period_within(input.shape(), 1)));
    // The host fills in the dropped ones, so that the tile repeats.
    const auto kept = at::where(mask, output, on_host(input.tensor) / (1 - p));
    replay.expect("kept elements", kept, input.shape(), input.values().map([&](double x) {
      return held(x, format_of(input.dtype)) / (1 - p);
    }));
  };
}

const CheckerRegistration kRandomNumbers(
    {{"bernoulli_ normal_ uniform_ randn randn_like rand rand_like randint", check_random_fill},
     {"native_dropout", check_dropout}});

}  // namespace
}  // namespace assay::replay
