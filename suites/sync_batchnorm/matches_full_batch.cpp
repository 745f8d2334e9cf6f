// Lightning's SyncBatchNorm test, on MNIST or on images like it.
#include <algorithm>

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/platform/mnist.h"
#include "harness/torch/training/batch_norm.h"
#include "harness/worker/api/case.h"
#include "suites/sync_batchnorm/full_batch.h"

namespace assay::sync_batchnorm_suite {
namespace {

constexpr int64_t kPixels = kMnistSide * kMnistSide;
constexpr int64_t kRowsPerRank = 16;
constexpr int64_t kRows = 2 * kRowsPerRank;

/// Mostly blank, and always so in a border of four pixels, where the variance is therefore zero.
Mnist generated_images(Random& random) {
  Mnist data;
  const auto inside = [](int64_t position) { return position >= 4 && position < kMnistSide - 4; };
  for (int64_t image = 0; image < kMnistImages; ++image) {
    data.labels.push_back(static_cast<uint8_t>(random.integer(0, kMnistClasses - 1)));
    for (int64_t pixel = 0; pixel < kPixels; ++pixel) {
      const bool inked =
          inside(pixel / kMnistSide) && inside(pixel % kMnistSide) && random.integer(0, 2) == 0;
      data.pixels.push_back(inked ? static_cast<uint8_t>(random.integer(1, 255)) : 0);
    }
  }
  return data;
}

/// With torchvision's usual normalisation.
Samples images(Context& ctx) {
  const auto data =
      ctx.data_folder().empty() ? generated_images(ctx.random()) : read_mnist(ctx.data_folder());
  Array pixels({kMnistImages, kPixels});
  std::ranges::transform(data.pixels, pixels.values.begin(),
                         [](double pixel) { return ((pixel / 255) - 0.1307) / 0.3081; });
  Array labels({kMnistImages});
  std::ranges::copy(data.labels, labels.values.begin());
  return {to_tensor(pixels, at::kFloat), to_tensor(labels, at::kLong)};
}

/// The rows of one step in the order of the ranks. The sampler deals them out in turn.
at::Tensor rows_by_rank(const Samples& samples, int64_t step) {
  return samples.inputs.narrow(0, step * kRows, kRows)
      .view({kRowsPerRank, 2, kPixels})
      .transpose(0, 1)
      .flatten(0, 1);
}

/// Takes a step on `rows`, and checks the network's first layer, whose hook sets `output`.
void check_first_layer(Context& ctx, Workload& workload, Module& layer, const at::Tensor& output,
                       const at::Tensor& rows) {
  const double eps = BatchNormOptions().eps;
  const FullBatch full(layer, rows, eps);
  const auto before = workload.parameters();
  const auto plain_output = at::batch_norm(rows.to(ctx.device()), before[0].second.detach(),
                                           before[1].second.detach(), {}, {},
                                           /*training=*/true, 0, eps, /*cudnn_enabled=*/true);

  workload.backward();

  const auto& reference = full.reference();
  const int64_t first = ctx.rank() * kRowsPerRank;
  const auto expected = reference::rows_of(reference.output(), first, kRowsPerRank);
  ctx.expect_close("output", output, expected);
  ctx.expect_close("output of one device", plain_output.narrow(0, first, kRowsPerRank), expected);
  full.expect_running_statistics(ctx, 0.1);

  const auto incoming = to_array(ctx.communicator().stack(output.grad()).flatten(0, 1));
  const auto averaged = [](const Approx& sum) { return sum / 2; };
  const auto gradients = workload.gradients();
  ctx.expect_close("gradient of the weight", gradients[0],
                   reference.weight_gradient(incoming, 0, kRows).map(averaged));
  ctx.expect_close("gradient of the bias", gradients[1],
                   reference.bias_gradient(incoming, 0, kRows).map(averaged));
  expect_same_on_all_ranks(ctx, workload.communicator(), "weights",
                           workload.optimizer_state().parameters);
  workload.update();
}

// Two ranks of 16 rows get what BatchNorm1d(784) gives for all 32, through three steps of Adam:
// the output, the gradients and the running statistics.
void matches_full_batch(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto samples = images(ctx);
    const Model model{sequential({std::make_shared<BatchNorm>(kPixels),
                                  linear(ctx.random(), kPixels, kMnistClasses)}),
                      classify,
                      {{.algorithm = Algorithm::kAdam, .lr = 0.02}}};
    TrainerWorkload workload(
        {make_strategy(ctx, kind, Precision::k32True, {.find_unused_parameters = true}),
         model,
         {.sync_batchnorm = true}});
    auto& trainer = workload.trainer;
    auto& layer = model.network->child("0");
    at::Tensor output;
    layer.set_hook([&](const at::Tensor& /*input*/, const at::Tensor& result) {
      result.retain_grad();
      return output = result;
    });

    trainer.fit({samples, kRowsPerRank}, std::nullopt, [&] {
      const auto part = ctx.during(fmt::format("step {}", trainer.global_step() + 1));
      check_first_layer(ctx, workload, layer, output, rows_by_rank(samples, trainer.global_step()));
    });

    ctx.expect_equal("steps", trainer.global_step(), 3);
  });
}
ASSAY_CASE(sync_batchnorm, matches_full_batch)
    .over(strategies({StrategyKind::kDdp, StrategyKind::kDdpSpawn}));

// The control: a layer that is not synchronised is right for its own 16 rows, and fails the check
// that the synchronised one passes.
void unsynchronised_differs(Context& ctx) {
  const auto rows = rows_by_rank(images(ctx), 0);
  const auto mine = rows.narrow(0, ctx.rank() * kRowsPerRank, kRowsPerRank);
  BatchNorm layer(kPixels);
  layer.to(ctx.device());
  const FullBatch whole(layer, rows, BatchNormOptions().eps);
  const FullBatch own(layer, mine, BatchNormOptions().eps);

  const auto output = layer(mine.to(ctx.device()));

  ctx.expect_close("output for its own rows", output, own.reference().output());
  const auto against_whole = compare(
      to_array(output),
      reference::rows_of(whole.reference().output(), ctx.rank() * kRowsPerRank, kRowsPerRank));
  ctx.expect_that("differs from the whole batch", against_whole.margin, testing::Gt(1));
}
ASSAY_CASE(sync_batchnorm, unsynchronised_differs).run_if({.ranks = 2});

}  // namespace
}  // namespace assay::sync_batchnorm_suite
