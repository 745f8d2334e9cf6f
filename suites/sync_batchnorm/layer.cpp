// The layer alone, over shapes, layouts, splits and dtypes.
#include <numeric>

#include "fixtures/axes/layouts.h"
#include "fixtures/axes/strategies.h"
#include "harness/torch/training/autocast.h"
#include "harness/torch/training/batch_norm.h"
#include "harness/worker/api/case.h"
#include "suites/sync_batchnorm/full_batch.h"

namespace assay::sync_batchnorm_suite {
namespace {

constexpr int64_t kChannels = 5;

/// Without the batch dimension.
Axis<Shape> shapes() {
  return {"shape",
          {{"1d", {kChannels}},
           {"1d_sequence", {kChannels, 7}},
           {"2d", {kChannels, 3, 6}},
           {"3d", {kChannels, 2, 3, 4}}}};
}

/// The layouts of the input and of the incoming gradient.
using Layouts = std::pair<Layout, Layout>;

Axis<Layouts> layouts() {
  using enum Layout;
  return {"layout",
          {{"contiguous", {kContiguous, kContiguous}},
           {"channels_last", {kChannelsLast, kChannelsLast}},
           {"input_channels_last", {kChannelsLast, kContiguous}},
           {"gradient_channels_last", {kContiguous, kChannelsLast}},
           {"input_gapped", {kGapped, kContiguous}}}};
}

/// Each rank's rows.
using Split = std::vector<int64_t>;

Axis<Split> splits() {
  const auto two = placement(StrategyKind::kDdp);
  const auto three = placement(StrategyKind::kDdp, 3);
  return {"batches",
          {{"even", {4, 4}, two},
           {"uneven", {7, 1}, two},
           {"first_empty", {0, 6}, two},
           {"uneven_3", {2, 5, 3}, three},
           {"middle_empty_3", {5, 0, 3}, three}}};
}

Axis<BatchNormOptions> layer_options() {
  return {"option",
          {{"default", {}},
           {"eps", {.eps = 0.5}},
           {"cumulative", {.momentum = std::nullopt}},
           {"no_affine", {.affine = false}}}};
}

ModulePtr make_layer(Context& ctx, const BatchNormOptions& options) {
  auto layer =
      convert_sync_batchnorm(std::make_shared<BatchNorm>(kChannels, options), ctx.communicator());
  for (const auto& [name, tensor] : layer->state_dict()) {
    if (tensor.is_floating_point())
      tensor.detach().copy_(to_tensor(ctx.random().uniform({kChannels}, 0.5, 2), at::kFloat));
  }
  layer->to(ctx.device());
  return layer;
}

/// The rows' means drift, so that the ranks' statistics differ widely.
at::Tensor drifting_batch(Context& ctx, Shape shape, int64_t rows, at::ScalarType dtype) {
  shape.insert(shape.begin(), rows);
  auto values = ctx.random().normal(shape);
  for (int64_t i = 0; i < values.size(); ++i)
    values[i] += 4 * static_cast<double>(i) / static_cast<double>(values.size());
  return to_tensor(values, dtype);
}

// Over two steps, each rank gets its rows of the whole batch's output and input gradient, its own
// share of the parameters' gradients, and the whole batch's running statistics.
void layer(Context& ctx, const Shape& shape, const Layouts& layout, const Split& split,
           Precision precision, const BatchNormOptions& options) {
  const auto dtype = compute_dtype(precision);
  const int64_t first = std::reduce(split.begin(), split.begin() + ctx.rank());
  const int64_t count = split.at(static_cast<size_t>(ctx.rank()));
  const int64_t total = std::reduce(split.begin(), split.end());
  const auto norm = make_layer(ctx, options);

  for (const int step : {1, 2}) {
    const auto part = ctx.during(fmt::format("step {}", step));
    const auto whole = drifting_batch(ctx, shape, total, dtype);
    const auto whole_gradient = drifting_batch(ctx, shape, total, dtype);
    const GuardedTensor input(ctx, "input", to_array(whole.narrow(0, first, count)), dtype,
                              layout.first);
    const GuardedTensor gradient(ctx, "gradient", to_array(whole_gradient.narrow(0, first, count)),
                                 dtype, layout.second);
    const FullBatch full(*norm, whole, options.eps);
    for (const auto& parameter : norm->parameters()) parameter.mutable_grad().reset();

    const auto output = [&] {
      const Autocast autocast(ctx.device().type(),
                              is_mixed(precision) ? std::optional(dtype) : std::nullopt);
      return (*norm)(input.tensor().requires_grad_());
    }();
    output.backward(gradient.tensor());

    const auto& reference = full.reference();
    const auto incoming = to_array(whole_gradient);
    ctx.expect_equal("dtype", output.scalar_type(), dtype);
    ctx.expect_close("output", output, reference::rows_of(reference.output(), first, count));
    ctx.expect_close("gradient of the input", input.tensor().grad(),
                     reference::rows_of(reference.input_gradient(incoming), first, count));
    if (options.affine) {
      ctx.expect_close("gradient of the weight", norm->tensor("weight").grad(),
                       reference.weight_gradient(incoming, first, count));
      ctx.expect_close("gradient of the bias", norm->tensor("bias").grad(),
                       reference.bias_gradient(incoming, first, count));
    }
    full.expect_running_statistics(ctx, options.momentum.value_or(1.0 / step));
    input.expect_unchanged(ctx);
    gradient.expect_unchanged(ctx);
  }
}
ASSAY_CASE(sync_batchnorm, layer)
    .over(shapes(), layouts(), splits(),
          precisions({Precision::k32True, Precision::k16Mixed, Precision::kBf16Mixed}),
          layer_options())
    .sampled(3);

// In evaluation it uses the running statistics and leaves them alone. It waits for no other rank:
// rank 1 runs more batches than rank 0.
void evaluation_mode(Context& ctx, const Shape& shape) {
  const auto norm = make_layer(ctx, {});
  norm->train(false);
  for (int batch = 0; batch <= ctx.rank(); ++batch) {
    const auto input = drifting_batch(ctx, shape, 3, at::kFloat);
    const FullBatch own(*norm, input, BatchNormOptions().eps);

    ctx.expect_close("output", (*norm)(input.to(ctx.device())), own.reference().output());

    own.expect_running_statistics(ctx, 0);
  }
  ctx.expect_close("batches tracked", norm->tensor("num_batches_tracked"), scalar(0));
}
ASSAY_CASE(sync_batchnorm, evaluation_mode).over(shapes()).run_if(placement(StrategyKind::kDdp));

}  // namespace
}  // namespace assay::sync_batchnorm_suite
