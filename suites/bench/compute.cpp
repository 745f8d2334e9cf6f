// How fast one device computes.
#include "fixtures/checks/bits.h"
#include "fixtures/checks/step_checks.h"
#include "fixtures/workloads/product.h"
#include "fixtures/workloads/shares.h"
#include "harness/torch/backends/math_settings.h"
#include "harness/worker/api/case.h"
#include "harness/worker/api/timing.h"
#include "suites/bench/whole_processor.h"

namespace assay::bench_suite {
namespace {

Axis<ProductShape> product_formats() {
  return {"dtype",
          {{"fp32", {at::kFloat}},
           {"tf32", {.tf32 = true}, {.tf32 = true}, Level::kStandard},
           {"bf16", {at::kBFloat16}, {.bf16 = true}},
           {"fp16", {at::kHalf}, {.fp16 = true}},
           {"fp64", {at::kDouble}, {.fp64 = true}, Level::kStandard}}};
}

Axis<int64_t> product_sides() {
  return {"size",
          {{"256", 256},
           {"1024", 1024, {}, Level::kStandard},
           {"4096", 4096, {.accelerator = true}},
           {"8192", 8192, {.accelerator = true, .min_memory_gib = 6}, Level::kStandard}}};
}

// The product of two square matrices of random values, into a tensor that is already there.
void gemm(Context& ctx, ProductShape shape, int64_t side) {
  if (side > 256 && !ctx.is_accelerator() && is_emulated(ctx, shape.dtype))
    return Context::skip("too large for a processor that emulates the format");
  if (side > 1024 && ctx.backend_info().simulated)
    return Context::skip("too large for a rehearsal");
  shape.side = shape.depth = side;
  set_math_settings(MathSettings::with_tf32(shape.tf32));
  auto product = Product::random(ctx, shape);

  const auto timing = time_steps(ctx, [&] { product.run(); });

  product.verify(ctx);
  auto exact = Product::exact(ctx, shape);
  exact.run();
  exact.verify(ctx);
  // On an accelerator, a small product mostly times the host.
  const bool keeps_it_busy = !ctx.is_accelerator() || side >= 4096;
  ctx.record({timing.rate(product.teraflop(), "TFLOP/s"),
              keeps_it_busy ? kShareOfDevice : kShareWithHost});
}
ASSAY_CASE(bench, gemm).over(product_formats(), product_sides());

void processor_gemm(Context& ctx, ProductShape shape, int64_t side) {
  use_every_core();
  gemm(ctx, shape, side);
}
ASSAY_CASE(bench, processor_gemm)
    .over(Axis<ProductShape>("dtype", {{"fp32", {at::kFloat}},
                                       {"bf16", {at::kBFloat16}, {}, Level::kStandard},
                                       {"fp64", {at::kDouble}, {}, Level::kStandard}}),
          Axis<int64_t>("size", {{"1024", 1024}, {"4096", 4096, {}, Level::kDeep}}))
    .run_if(whole_processor());

Axis<OptimizerOptions> algorithms() {
  return {"algorithm",
          {{"adamw", {.algorithm = Algorithm::kAdamW, .weight_decay = 0.01}},
           {"sgd", {.momentum = 0.9}, {}, Level::kStandard}}};
}

// One step over many fp32 parameters.
void optimizer(Context& ctx, OptimizerOptions options, Form form) {
  const int64_t count = 64;
  const int64_t size = ctx.is_accelerator() ? 1 << 20 : 1 << 14;
  const auto weights = ctx.input("weights", ctx.random().uniform({size}, -1, 1), at::kFloat);
  const auto gradient =
      ctx.input("gradient", ctx.random().away_from_zero({size}, 0.01, 1), at::kFloat);
  Tensors parameters;
  for (int64_t i = 0; i < count; ++i)
    parameters.emplace_back(weights.clone().requires_grad_()).mutable_grad() = gradient.clone();
  options.form = form;
  Optimizer stepper(parameters, options);

  const auto timing = time_steps(ctx, [&] { stepper.step(); });

  // All have the same values, so one reference serves them.
  const UpdateCheck check(stepper.state(), 1);
  stepper.step();
  check.expect_update(ctx, gradient_slots(stepper.parameters()));
  for (const auto& other : parameters)
    expect_same_bits(ctx, "the other parameters", other, parameters.front());
  ctx.record({timing.rate(1e-9 * static_cast<double>(count * size), "Gparam/s"), kShareWithHost});
}
ASSAY_CASE(bench, optimizer).over(algorithms(), named_values<Form>("form"));

}  // namespace
}  // namespace assay::bench_suite
