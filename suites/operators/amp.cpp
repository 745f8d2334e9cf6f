// The two operators behind loss scaling.
#include "fixtures/axes/dtypes.h"
#include "fixtures/axes/layouts.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

at::Tensor number_on(Context& ctx, const char* name, double value,
                     at::ScalarType dtype = at::kFloat) {
  return ctx.input(name, Array({1}, value), dtype);
}

Axis<std::vector<Shape>> gradient_lists() {
  std::vector<Shape> many(150);
  for (int64_t i = 0; auto& shape : many) {
    shape = {1 + (i % 3), 1 + (i % 17)};
    ++i;
  }
  return {"size",
          {{"tail", {{5, 13}, {3, 67}}},
           {"some_empty", {{0, 3}, {1, 1}, {2, 0}, {4, 16}}},
           {"many", many, {}, Level::kStandard},
           {"chunks", {{3, 2}, {257, 259}}, {}, Level::kStandard}}};
}

// Every gradient is divided by the scale. The flag is set by one non-finite element anywhere, and
// by nothing else.
void amp_unscale(Context& ctx, at::ScalarType dtype, Layout layout,
                 const std::vector<Shape>& shapes, double poison) {
  for (const double place : {-1.0, 0.0, 0.5, 1.0}) {
    const bool poisoned = place >= 0;
    std::vector<GuardedTensor> gradients;
    std::vector<at::Tensor> tensors;
    // The place picks the tensor too, and the next one that has elements takes the poison.
    const auto first = std::llround(place * static_cast<double>(shapes.size() - 1));
    for (bool due = poisoned; const auto& shape : shapes) {
      auto values = ctx.random().uniform(shape, -60000, 60000);
      if (std::ssize(tensors) >= first && values.size() > 0 && std::exchange(due, false))
        values[std::llround(place * static_cast<double>(values.size() - 1))] = poison;
      tensors.push_back(gradients.emplace_back(ctx, "gradient", values, dtype, layout).tensor());
    }
    auto found = number_on(ctx, "found", 0);

    ctx.skip_if_unimplemented([&] {
      at::_amp_foreach_non_finite_check_and_unscale_(tensors, found,
                                                     number_on(ctx, "inverse scale", 0.125));

      ctx.expect_close("flag", found, Expected({1}, poisoned ? 1 : 0));
      for (const auto& gradient : gradients) {
        ctx.expect_close(
            "gradient", gradient.tensor(),
            exactly(gradient.values().map([&](double x) { return format_of(dtype).round(x / 8); })),
            NonFinite::kExpected);
        gradient.expect_no_stray_write(ctx);
      }
    });
  }
}
ASSAY_CASE(operators, amp_unscale)
    .over(floating_dtypes(),
          named_values<Layout>("layout", {Layout::kContiguous, Layout::kTransposed, Layout::kGapped,
                                          Layout::kStrided, Layout::kOffset}),
          gradient_lists(), non_finite_values())
    .sampled();

// The scale backs off after an overflow, and grows after a run of good steps unless it would
// overflow itself.
void amp_update_scale(Context& ctx, double start) {
  constexpr int64_t kInterval = 3;
  auto scale = number_on(ctx, "scale", start);
  auto tracker = number_on(ctx, "tracker", 0, at::kInt);
  double expected = start;
  double good_steps = 0;
  for (int step = 0; step < 40; ++step) {
    const bool overflowed = step > 6 && ctx.random().integer(0, 4) == 0;
    good_steps = overflowed ? 0 : good_steps + 1;
    if (overflowed) expected /= 4;
    if (good_steps == kInterval) {
      good_steps = 0;
      if (8 * expected <= format_of(at::kFloat).largest) expected *= 8;
    }

    at::_amp_update_scale_(scale, tracker, number_on(ctx, "found", overflowed ? 1 : 0), 8, 0.25,
                           kInterval);

    const auto part = ctx.during(fmt::format("step {}", step));
    ctx.expect_close("scale", scale, Expected({1}, expected));
    ctx.expect_close("good steps", tracker, Expected({1}, good_steps));
  }
}
ASSAY_CASE(operators, amp_update_scale)
    .over(Axis<double>("scale", {{"ordinary", 65536}, {"near_overflow", 0x1p123}}));

}  // namespace
}  // namespace assay::ops
