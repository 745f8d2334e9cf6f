// Max pooling of images, and its backward kernel. Samples and channels repeat.
#include "fixtures/operators/terms.h"
#include "fixtures/operators/windows.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kPooledPerCall = 1 << 17;

struct Pooling {
  explicit Pooling(Replay& replay) : input(replay.input("self")) {
    const auto kernel = replay.integers("kernel_size", 2);
    const auto stride = replay.integers("stride").empty() ? kernel : replay.integers("stride", 2);
    const auto padding = replay.integers("padding", 2);
    const auto dilation = replay.integers("dilation", 2);
    covers(input.is_floating() && input.shape().size() >= 3 && input.spec->elements() > 0);
    for (const auto* pair : {&kernel, &stride, &padding, &dilation})
      covers(pair->size() == 2 && std::ranges::min(*pair) >= (pair == &padding ? 0 : 1));
    std::vector<ops::Windows> each;
    shape = {input.shape().begin(), input.shape().end() - 2};
    period = replay.period(shape, kPooledPerCall / (input.size(-2) * input.size(-1)));
    input_period = period;
    for (size_t i = 0; i < 2; ++i) {
      const ops::Sliding sliding{kernel[i], stride[i], padding[i], dilation[i],
                                 replay.integer("ceil_mode") != 0};
      const auto& own = each.emplace_back(sliding.over(input.size(static_cast<int64_t>(i) - 2)));
      covers(own.outputs > 0);
      input_period.push_back(own.inputs);
      period.push_back(own.outputs);
      shape.push_back(own.outputs);
    }
    windows = ops::combined(each);
    replay.draw(input, input_period);
  }

  /// Where in its plane each window has its maximum. Of equal ones, a kernel may take any.
  [[nodiscard]] Expected places() const {
    Expected best(period, -1);
    for (int64_t plane = 0; plane * windows.outputs < best.size(); ++plane) {
      const auto* values = &input.values()[plane * windows.inputs];
      for (const auto& tap : windows.taps) {
        auto& place = best[(plane * windows.outputs) + tap.out];
        const double x = values[tap.in];
        const double highest = place.value < 0 ? NAN : values[std::llround(place.value)];
        if (x == highest) place.error = HUGE_VAL;
        if (place.value < 0 || x > highest || std::isnan(x)) place = static_cast<double>(tap.in);
      }
    }
    covers(std::ranges::all_of(best.values, [](const Approx& place) { return place.value >= 0; }));
    return best;
  }

  [[nodiscard]] int64_t source_of(int64_t out, double place) const {
    return (out / windows.outputs * windows.inputs) + std::llround(place);
  }

  Input& input;
  Shape input_period;
  Shape shape;  ///< Of the output.
  Shape period;
  ops::Windows windows{};
};

Verification check_max_pool(Replay& replay) {
  const Pooling pool(replay);
  return [=, &replay, places = pool.places()](const Tensors& results) {
    Expected maxima(pool.period);
    for (int64_t i = 0; i < maxima.size(); ++i)
      maxima[i] = pool.input.values()[pool.source_of(i, places[i].value)];
    replay.expect("output", results.at(0), pool.shape, std::move(maxima));
    replay.expect("indices", results.at(1), pool.shape, places);
  };
}

Verification check_max_pool_backward(Replay& replay) {
  const Pooling pool(replay);
  auto& incoming = replay.input("grad_output");
  auto& indices = replay.input("indices");
  covers(incoming.shape() == pool.shape && indices.shape() == pool.shape);
  replay.draw(incoming, pool.period);
  const auto& places =
      replay.fill(indices, pool.places().map([](const Approx& place) { return place.value; }));
  covers(std::ranges::all_of(places.values, [&](double x) {
    return x >= 0 && x < static_cast<double>(pool.windows.inputs);
  }));
  return [=, &replay, &incoming](const Tensors& results) {
    const auto list = [&](ops::Terms& terms) {
      for (int64_t i = 0; i < places.size(); ++i) terms.add(pool.source_of(i, places[i]), {0, i});
    };
    replay.expect("gradient of self", results.at(0), pool.input.shape(),
                  replay
                      .solve(incoming.dtype, {incoming.values()}, pool.input_period,
                             ops::sum_of(list, {ops::PartialRoundings::kEveryTerm}))
                      .output);
  };
}

const CheckerRegistration kPooling({{"max_pool2d_with_indices", check_max_pool},
                                    {"max_pool2d_with_indices_backward", check_max_pool_backward}});

}  // namespace
}  // namespace assay::replay
