// The defects of PyTorch's lazy TorchScript backend.
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

void lazy_split_has_no_data(Context& ctx, bool trigger) {
  const auto row = filled(ctx, {4}, 3);
  expect_near(ctx, (trigger ? row.chunk(2).front() : row.narrow(0, 0, 2)) + 1, 4);
}
ASSAY_REPRODUCTION(lazy_split_has_no_data);

void lazy_has_no_views_inside_operators(Context& ctx, bool trigger) {
  const auto rows = filled(ctx, {2, 3}, 1);
  expect_near(ctx, trigger ? at::any(rows, at::OptionalIntArrayRef(Shape{0})) : at::any(rows, 0),
              1);
}
ASSAY_REPRODUCTION(lazy_has_no_views_inside_operators);

void lazy_draws_again_for_each_read(Context& ctx, bool trigger) {
  const auto [output, mask] = at::native_dropout(filled(ctx, {256}, 0.5), 0.5, true);
  if (!trigger) ctx.synchronize();
  expect_alike(ctx, output.cpu(), mask.cpu());
}
ASSAY_REPRODUCTION(lazy_draws_again_for_each_read);

void lazy_fallback_drops_updates_of_lists(Context& ctx, bool trigger) {
  const auto gradient = filled(ctx, {2}, 4);
  const auto factor = filled(ctx, {1}, 0.25);
  auto found = filled(ctx, {1}, 0);
  if (trigger) {
    at::_amp_foreach_non_finite_check_and_unscale_({gradient}, found, factor);
  } else {
    gradient.mul_(factor);
  }
  expect_near(ctx, gradient, 1);
}
ASSAY_REPRODUCTION(lazy_fallback_drops_updates_of_lists);

void lazy_pixel_shuffle_writes_nothing(Context& ctx, bool trigger) {
  const auto move = [&](const at::Tensor& image) {
    return trigger ? at::pixel_shuffle(image, 2) : at::pixel_unshuffle(image, 2);
  };
  const auto image = (at::arange(16.0) + 0.375).view({4, 2, 2});
  expect_alike(ctx, move(sent(ctx, image)), move(image));
}
ASSAY_REPRODUCTION(lazy_pixel_shuffle_writes_nothing);

void lazy_empty_strided_refuses_gaps(Context& ctx, bool trigger) {
  const auto unfilled = at::empty_strided({2, 2}, {trigger ? 4 : 2, 1}, floats_on(ctx));
  expect_near(ctx, unfilled.copy_(filled(ctx, {2, 2}, 3)), 3);
}
ASSAY_REPRODUCTION(lazy_empty_strided_refuses_gaps);

void lazy_label_smoothing_has_no_gradient(Context& ctx, bool trigger) {
  const auto logits = filled(ctx, {1, 2}, 1).requires_grad_();
  const double smoothing = trigger ? 0.5 : 0;
  const auto loss = at::cross_entropy_loss(logits, filled(ctx, {1}, 0, at::kLong), {},
                                           at::Reduction::Mean, -100, smoothing);
  expect_near(ctx, gradient_of(logits, loss).abs(), (1 - smoothing) / 2);
}
ASSAY_REPRODUCTION(lazy_label_smoothing_has_no_gradient);

void lazy_untracked_batch_norm_has_no_second_derivative(Context& ctx, bool trigger) {
  const auto input = sent(ctx, at::tensor({1.0, 2.0, 4.0}).view({3, 1})).requires_grad_();
  const auto statistic = [&] { return trigger ? at::Tensor() : filled(ctx, {1}, 1); };
  const auto output = at::batch_norm(input, filled(ctx, {1}, 1), filled(ctx, {1}, 1), statistic(),
                                     statistic(), /*training=*/true, 0.1, 1e-5, false);
  // A shift of the whole batch changes nothing.
  expect_within(ctx, differentiated_twice(input, output), 0, 1e-3);
}
ASSAY_REPRODUCTION(lazy_untracked_batch_norm_has_no_second_derivative);

void lazy_distance_has_no_second_derivative(Context& ctx, bool trigger) {
  const auto input = filled(ctx, {2}, 3).requires_grad_();
  const auto target = filled(ctx, {2}, 1).requires_grad_();
  const auto distance = at::l1_loss(input, target, at::Reduction::None);
  expect_near(ctx, differentiated_twice(trigger ? target : input, distance).abs(), 1);
}
ASSAY_REPRODUCTION(lazy_distance_has_no_second_derivative);

}  // namespace
}  // namespace assay::defects_suite
