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

/// Checks each step of the network's first layer.
class NormCheck final : public Callback {
 public:
  NormCheck(Context& ctx, const Samples& samples) : ctx_(&ctx), samples_(&samples) {}

  /// Call it once the trainer has converted the layer.
  void attach(Module& layer) {
    layer_ = &layer;
    layer.set_hook([this](const at::Tensor& /*input*/, const at::Tensor& output) {
      output_ = output;
      output_.retain_grad();
      return output;
    });
    prepare(0);
  }

  void on_before_optimizer_step(Trainer& trainer, Optimizer& optimizer) override {
    auto& ctx = *ctx_;
    const auto part = ctx.during(fmt::format("step {}", trainer.global_step() + 1));
    const auto& reference = full_->reference();
    const int64_t first = ctx.rank() * kRowsPerRank;
    const auto expected = reference::rows_of(reference.output(), first, kRowsPerRank);
    ctx.expect_close("output", output_, expected);
    ctx.expect_close("output of one device", plain_output_.narrow(0, first, kRowsPerRank),
                     expected);
    full_->expect_running_statistics(ctx, 0.1);

    const auto incoming = to_array(ctx.communicator().stack(output_.grad()).flatten(0, 1));
    const auto averaged = [](const Approx& sum) { return sum / 2; };
    ctx.expect_close("gradient of the weight", layer_->tensor("weight").grad(),
                     reference.weight_gradient(incoming, 0, kRows).map(averaged));
    ctx.expect_close("gradient of the bias", layer_->tensor("bias").grad(),
                     reference.bias_gradient(incoming, 0, kRows).map(averaged));
    expect_same_on_all_ranks(ctx, trainer.strategy().communicator(), "weights",
                             optimizer.parameters());
  }

  void on_batch_end(Trainer& trainer, Stage /*stage*/, const at::Tensor& /*loss*/) override {
    if (trainer.global_step() * kRows < samples_->size()) prepare(trainer.global_step());
  }

 private:
  void prepare(int64_t step) {
    const auto rows = rows_by_rank(*samples_, step);
    full_ = std::make_unique<FullBatch>(*layer_, rows, BatchNormOptions().eps);
    plain_output_ =
        at::batch_norm(rows.to(ctx_->device()), layer_->tensor("weight").detach(),
                       layer_->tensor("bias").detach(), {}, {},
                       /*training=*/true, 0, BatchNormOptions().eps, /*cudnn_enabled=*/true);
  }

  Context* ctx_;
  const Samples* samples_;
  Module* layer_ = nullptr;
  std::unique_ptr<FullBatch> full_;
  at::Tensor output_;
  at::Tensor plain_output_;
};

// Two ranks of 16 rows get what BatchNorm1d(784) gives for all 32, through three steps of Adam:
// the output, the gradients and the running statistics.
void matches_full_batch(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto samples = images(ctx);
    const Model model{sequential({std::make_shared<BatchNorm>(kPixels),
                                  linear(ctx.random(), kPixels, kMnistClasses)}),
                      classify,
                      {{.algorithm = Algorithm::kAdam, .lr = 0.02}}};
    NormCheck check(ctx, samples);
    Trainer trainer(make_strategy(ctx, kind, Precision::k32True, {.find_unused_parameters = true}),
                    model, {.sync_batchnorm = true, .callbacks = {&check}});
    check.attach(model.network->child("0"));

    trainer.fit({samples, kRowsPerRank});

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
  ctx.expect("differs from the whole batch", against_whole.margin > 1,
             "the check cannot tell an unsynchronised layer");
}
ASSAY_CASE(sync_batchnorm, unsynchronised_differs).run_if({.ranks = 2});

}  // namespace
}  // namespace assay::sync_batchnorm_suite
