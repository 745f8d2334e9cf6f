// The burn-in's loads on arithmetic, memory and links.
#include "fixtures/checks/bits.h"
#include "fixtures/workloads/load.h"
#include "fixtures/workloads/product.h"
#include "fixtures/workloads/traffic.h"
#include "harness/torch/backends/math_settings.h"
#include "harness/worker/api/case.h"

namespace assay::burn_suite {
namespace {

/// Their sums are rounded in ways that vendors do not state, so only exact products are verified.
bool has_8_bits(const ProductShape& shape) { return c10::elementSize(shape.dtype) == 1; }

/// Long sums make a result that is small for its work, and so cheap to check.
ProductShape burning_shape(const Context& ctx, ProductShape shape) {
  const auto dtype = shape.dtype;
  const bool is_roomy = ctx.backend_info().device(ctx.indices().front()).memory_bytes >= int64_t{14}
                                                                                             << 30U;
  int64_t side = is_emulated(ctx, dtype) || has_8_bits(shape) ? 64 : 256;
  if (ctx.is_accelerator())
    side = is_roomy && c10::elementSize(dtype) <= 2 ? 4096 : is_roomy ? 2048 : 1024;
  return {dtype, side, 8 * side, shape.tf32};
}

/// A device idles while the host waits for a comparison, so it gets several kernels for each wait.
size_t kernels_per_step(const Context& ctx, size_t on_accelerator) {
  return ctx.is_accelerator() || ctx.backend_info().rehearsed ? on_accelerator : 1;
}

/// Random values toggle the most bits, and exact ones leave no room for being always wrong.
class Products final : public Load {
 public:
  Products(Context& ctx, const ProductShape& shape) : per_step_(kernels_per_step(ctx, 2 * kRound)) {
    std::array kinds = {
        has_8_bits(shape) ? Product::exact(ctx, shape) : Product::random(ctx, shape),
        Product::exact(ctx, shape)};
    std::vector<at::Tensor> firsts;
    for (auto& product : kinds) {
      product.run();
      product.verify(ctx);
      firsts.push_back(product.result());
    }
    for (size_t turn = 0; turn < std::max(per_step_, kRound); ++turn) {
      const size_t kind = turn % kRound == kRound - 1 ? 1 : 0;
      turns_.emplace_back(kinds.at(kind).twin(), firsts[kind]);
    }
    work = static_cast<double>(per_step_) * kinds.front().teraflop();
    unit = "TFLOP/s";
  }

  void step() override {
    for (auto& [product, first] : due()) product.run();
  }

  std::string difference() override {
    std::vector<TensorPair> pairs;
    for (const auto& [product, first] : due()) pairs.emplace_back(product.result(), first);
    if (const auto wrong = first_to_differ(pairs)) {
      return fmt::format("product number {} of mm: {}", done_ + *wrong + 1,
                         explain_difference(pairs[*wrong].first, pairs[*wrong].second));
    }
    done_ += per_step_;
    // Otherwise a tile that is never written would keep its right value.
    for (const auto& [result, first] : pairs) result.zero_();
    return "";
  }

 private:
  /// The last product of each round is exact.
  static constexpr size_t kRound = 4;

  std::span<std::pair<Product, at::Tensor>> due() {
    return std::span(turns_).subspan(done_ % turns_.size(), per_step_);
  }

  size_t per_step_;
  std::vector<std::pair<Product, at::Tensor>> turns_;  ///< Each with its first result.
  size_t done_ = 0;
};

Axis<ProductShape> burning_formats() {
  return {"dtype",
          {{"fp32", {at::kFloat}},
           {"bf16", {at::kBFloat16}, {.bf16 = true}},
           {"fp16", {at::kHalf}, {.fp16 = true}},
           {"fp64", {at::kDouble}, {.fp64 = true}, Level::kStandard},
           {"tf32", {.tf32 = true}, {.tf32 = true}, Level::kStandard},
           {"fp8", {at::kFloat8_e4m3fn}, {}, Level::kStandard},
           {"int8", {at::kChar}, {}, Level::kStandard}}};
}

/// No property of a device says whether it and its libraries multiply in 8 bits, so a small product
/// is tried. A later error is then a failure.
bool has_products_of(Context& ctx, const ProductShape& shape) {
  return ctx.cached<bool>(ctx.id() + " is supported", [&] {
    auto supported = std::make_shared<bool>(false);
    const auto multiply = [&](at::ScalarType dtype) {
      Product::exact(ctx, {dtype, 32, 64}).run();
      ctx.synchronize();
    };
    ctx.skip_if_refused(
        [&] {
          multiply(shape.dtype);
          *supported = true;
        },
        [&] { multiply(shape.dtype); }, [&] { multiply(at::kFloat); });
    return supported;
  });
}

void products(Context& ctx, ProductShape shape) {
  if (has_8_bits(shape) && !has_products_of(ctx, shape)) return;
  set_math_settings(MathSettings::with_tf32(shape.tf32));
  sustain(ctx, [&] { return std::make_shared<Products>(ctx, burning_shape(ctx, shape)); });
}
const CaseRegistration kProducts = CaseBuilder("burn.gemm", products).over(burning_formats());

/// Fills block after block, in turn with a pattern and its inverse. A block is checked when it has
/// held its bits for half a round.
class Copies final : public Load {
 public:
  explicit Copies(Context& ctx) {
    const int64_t free = ctx.backend().free_memory(ctx.device()).value_or(0);
    const bool is_roomy = ctx.is_accelerator() && free >= int64_t{4} << 30U;
    const int64_t bytes = is_roomy ? 1 << 28 : 1 << 23;
    const auto words = random_words(ctx.random(), bytes);
    for (const auto& host : {words, ~words}) {
      patterns_.push_back(host.to(ctx.device(), at::kInt, false, /*copy=*/true));
      expect_same_bits(ctx, "first copy", patterns_.back(), host);
    }
    while (std::ssize(blocks_) < (is_roomy ? free / 3 / bytes : 4))
      blocks_.push_back(patterns_.front().clone());
    held_.resize(blocks_.size());
    per_step_ = std::min(kernels_per_step(ctx, 32), blocks_.size() / 2);
    // A copy reads and writes a block.
    work = 2e-9 * static_cast<double>(bytes) * static_cast<double>(per_step_);
    unit = "GB/s";
  }

  void step() override {
    for (size_t copies = 0; copies < per_step_; ++copies) {
      next_ = (next_ + 1) % blocks_.size();
      held_[next_] = 1 - held_[next_];
      blocks_[next_].copy_(patterns_[held_[next_]]);
    }
  }

  std::string difference() override {
    const auto index_of = [&](size_t i) {
      return (next_ + (blocks_.size() / 2) - i) % blocks_.size();
    };
    std::vector<TensorPair> pairs;
    pairs.reserve(per_step_);
    for (size_t i = 0; i < per_step_; ++i)
      pairs.emplace_back(blocks_[index_of(i)], patterns_[held_[index_of(i)]]);
    const auto wrong = first_to_differ(pairs);
    if (!wrong) return "";
    const auto& [block, pattern] = pairs[*wrong];
    return "copy_: " + explain_difference(block, pattern,
                                          static_cast<int64_t>(index_of(*wrong) * block.nbytes()));
  }

 private:
  std::vector<at::Tensor> patterns_;
  std::vector<at::Tensor> blocks_;
  std::vector<size_t> held_;
  size_t per_step_;
  size_t next_ = 0;
};

void memory(Context& ctx) {
  sustain(ctx, [&] { return std::make_shared<Copies>(ctx); });
}
ASSAY_CASE(burn, memory);

class Exchanges final : public Load {
 public:
  Exchanges(Context& ctx, Collective kind)
      : kind_(kind),
        traffic_(ctx, kind, ctx.is_accelerator() ? 1 << 28 : 1 << 20, /*sums_floats=*/false),
        right_(traffic_.expected().to(ctx.device())) {
    traffic_.run();
    expect_same_bits(ctx, "first output", traffic_.output(), traffic_.expected());
    work = 1e-9 * traffic_.bytes() * traffic_.bus_factor();
    unit = "GB/s";
    in_lockstep = true;
  }

  void step() override {
    traffic_.refill();
    traffic_.run();
  }

  std::string difference() override {
    return same_bits(traffic_.output(), right_)
               ? ""
               : fmt::format("{}: {}", name_of(kind_),
                             explain_difference(traffic_.output(), right_));
  }

 private:
  Collective kind_;
  Traffic traffic_;
  at::Tensor right_;
};

void collective(Context& ctx, Collective kind) {
  sustain(ctx, [&] { return std::make_shared<Exchanges>(ctx, kind); });
}
ASSAY_CASE(burn, collective)
    .over(named_values<Collective>("collective", {Collective::kAllReduce, Collective::kAllGather}))
    .run_if({.min_devices = 2, .rank_per_device = true, .collective = "any"});

}  // namespace
}  // namespace assay::burn_suite
