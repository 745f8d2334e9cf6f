// The defects of the kernels with which Intel's extension replaces the CPU's.
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

void ipex_mean_rounds_its_sum(Context& ctx, bool trigger) {
  expect_near(
      ctx, at::ones({300, 300}, narrow_if(trigger, ctx, at::kHalf)).mean(at::IntArrayRef{0, 1}), 1);
}
ASSAY_REPRODUCTION(ipex_mean_rounds_its_sum);

void ipex_sums_in_16_bits(Context& ctx, bool trigger) {
  expect_near(ctx, at::ones({4096, 2, 3}, narrow_if(trigger, ctx)).sum(at::IntArrayRef{0, 2}),
              3 * 4096);
}
ASSAY_REPRODUCTION(ipex_sums_in_16_bits);

// With one channel, the two layouts differ in their strides alone.
void ipex_group_norm_refuses_mixed_layouts(Context& ctx, bool trigger) {
  const auto options = narrow_if(true, ctx);
  const auto input = at::ones({2, 1, 3, 3}, options).requires_grad_();
  const auto incoming =
      at::empty_strided({2, 1, 3, 3}, {9, trigger ? 1 : 9, 3, 1}, options).zero_();
  at::group_norm(input, 1).backward(incoming);
  expect_near(ctx, input.grad(), 0);
}
ASSAY_REPRODUCTION(ipex_group_norm_refuses_mixed_layouts);

}  // namespace
}  // namespace assay::defects_suite
