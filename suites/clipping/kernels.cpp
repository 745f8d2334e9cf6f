// Clipping on given gradients: norms, thresholds, non-finite values and sizes.
#include <cmath>
#include <numbers>

#include "fixtures/axes/dtypes.h"
#include "fixtures/axes/strategies.h"
#include "fixtures/checks/hazard.h"
#include "fixtures/checks/optimizer_reference.h"
#include "harness/worker/api/case.h"

namespace assay::clipping_suite {
namespace {

Axis<bool> forms() { return {"form", {{"plain", false}, {"foreach", true}}}; }

Axis<double> norm_types() { return {"norm", {{"1", 1}, {"2", 2}, {"inf", HUGE_VAL}}}; }

/// The limit, as a multiple of the gradients' norm or largest magnitude.
Axis<double> thresholds() { return {"gradients", {{"under", 2}, {"at", 1}, {"over", 0.25}}}; }

Tensors gradients_sized(Context& ctx, const std::vector<int64_t>& sizes, at::ScalarType dtype) {
  Tensors gradients;
  for (const int64_t size : sizes) {
    gradients.push_back(ctx.input(fmt::format("gradient {}", gradients.size()),
                                  ctx.random().uniform({size}, -1, 1), dtype));
  }
  return gradients;
}

const std::vector<int64_t> kOrdinarySizes = {1, 7, 67, 1024};

/// A lazy backend takes seconds to compile the concatenation of a long list.
at::Tensor flattened_on_host(const Tensors& tensors) {
  return flattened(transformed(tensors, [](const at::Tensor& tensor) { return tensor.cpu(); }));
}

void expect_clipped_by_norm(Context& ctx, const Tensors& gradients, double type, double threshold,
                            bool foreach) {
  const auto before = held(flattened_on_host(gradients));
  const auto norm = reference::total_norm(gradients, type);
  const double limit = threshold * norm.value;

  const auto returned = clip(gradients, {.max_norm = limit, .norm_type = type, .foreach = foreach});
  ctx.backend().mark_step();

  ctx.expect_close("norm", returned, scalar(norm));
  ctx.expect_close("clipped", flattened_on_host(gradients),
                   reference::clipped_by_norm(before, norm, limit));
}

// Gradients under the limit stay exactly as they are, and the others are scaled down to it.
void norms(Context& ctx, double type, double threshold, bool foreach, at::ScalarType dtype) {
  expect_clipped_by_norm(ctx, gradients_sized(ctx, kOrdinarySizes, dtype), type, threshold,
                         foreach);
}
ASSAY_CASE(clipping, norms).over(norm_types(), thresholds(), forms(), floating_dtypes());

// Each element is capped on both sides, exactly.
void values(Context& ctx, double threshold, bool foreach, at::ScalarType dtype) {
  const auto gradients = gradients_sized(ctx, kOrdinarySizes, dtype);
  const double limit = threshold * reference::total_norm(gradients, HUGE_VAL).value;
  const auto expected = reference::clipped_by_value(flattened(gradients), limit);

  clip(gradients, {.max_value = limit, .foreach = foreach});

  ctx.expect_close("clipped", flattened(gradients), expected);
}
ASSAY_CASE(clipping, values).over(thresholds(), forms(), floating_dtypes());

Axis<int64_t> positions() { return {"position", {{"first", 0}, {"middle", 33}, {"last", 66}}}; }

// One non-finite element makes every norm non-finite, which is an error that changes nothing.
// Clipping by value caps an infinity, and keeps a NaN for the scaler to find.
void non_finite(Context& ctx, double poison, int64_t position, bool foreach, at::ScalarType dtype) {
  auto poisoned = ctx.random().uniform({67}, -1, 1);
  poisoned[position] = poison;
  auto gradients = gradients_sized(ctx, {5, 9}, dtype);
  gradients.insert(gradients.begin() + 1, ctx.input("poisoned", poisoned, dtype));
  const auto before = flattened(gradients);

  for (const double type : norm_types().values) {
    const auto part = ctx.during(fmt::format("norm {}", type));
    ctx.expect_close("norm", total_norm(gradients, type, foreach), scalar(std::abs(poison)),
                     NonFinite::kExpected);
    ctx.expect_error(
        "error", [&] { clip(gradients, {.max_norm = 1, .norm_type = type, .foreach = foreach}); },
        "non-finite");
  }
  ctx.expect_same("unchanged", flattened(gradients), before, NonFinite::kExpected);
  clip(gradients, {.max_value = 0.5, .foreach = foreach});
  ctx.expect_close("clipped", flattened(gradients), reference::clipped_by_value(before, 0.5),
                   NonFinite::kExpected);
}
ASSAY_CASE(clipping, non_finite)
    .over(non_finite_values(), positions(), forms(), training_dtypes())
    .sampled(4);

Axis<std::vector<int64_t>> size_lists() {
  std::vector<int64_t> many(700);
  for (size_t i = 0; i < many.size(); ++i) many[i] = static_cast<int64_t>(1 + (i % 13));
  return {"tensors",
          {{"some_empty", {0, 5, 0, 67, 0}},
           {"many", many},
           {"large", {3, (1 << 20) + 5}, {}, Level::kStandard}}};
}

// Empty tensors add nothing, and no tensor or chunk of a long list is left out.
void sizes(Context& ctx, const std::vector<int64_t>& list, double type, bool foreach) {
  expect_clipped_by_norm(ctx, gradients_sized(ctx, list, at::kFloat), type, 0.25, foreach);
}
ASSAY_CASE(clipping, sizes).over(size_lists(), norm_types(), forms());

// The norm of 3e19 and 4e19 is within fp32's range, though their squares are not.
void overflowing_squares(Context& ctx, bool foreach) {
  const Tensors gradients = {ctx.input("first", Array({2}, 3e19), at::kFloat),
                             ctx.input("second", Array({2}, 4e19), at::kFloat)};

  clip(gradients,
       {.max_norm = std::numbers::sqrt2, .foreach = foreach, .error_if_nonfinite = false});

  const auto* const hazard =
      "Clipping by norm sets every gradient to 0 if their squares overflow, which in fp32 they do "
      "from 2e19 on.";
  expect_right_or_hazard(ctx, gradients[0], 0.6, 0, hazard);
  expect_right_or_hazard(ctx, gradients[1], 0.8, 0, hazard);
}
ASSAY_CASE(clipping, overflowing_squares).over(forms()).from(Level::kStandard);

// With no elements at all, the norm is 0.
void nothing_to_clip(Context& ctx, double type, bool foreach) {
  const Clipping clipping{.max_norm = 1, .norm_type = type, .foreach = foreach};
  ctx.expect_close("norm of no tensors", clip({}, clipping), scalar(0));
  ctx.expect_close("norm of empty tensors",
                   clip(gradients_sized(ctx, {0, 0}, at::kFloat), clipping), scalar(0));
}
ASSAY_CASE(clipping, nothing_to_clip).over(norm_types(), forms());

// The norm of a gradient as large as a language model's embedding table is still right.
void huge(Context& ctx, double type, bool foreach) {
  constexpr int64_t kPiece = 1 << 20;
  const auto gradient = at::empty({64, kPiece}, at::TensorOptions(ctx.device()));
  for (const auto& row : gradient.unbind())
    row.copy_(to_tensor(ctx.random().normal({kPiece}), at::kFloat));

  ctx.expect_close("norm", total_norm({gradient}, type, foreach),
                   scalar(reference::total_norm({gradient}, type)));
}
ASSAY_CASE(clipping, huge).over(norm_types(), forms()).from(Level::kDeep);

}  // namespace
}  // namespace assay::clipping_suite
