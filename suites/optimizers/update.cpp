// One optimizer step, against the published formulas.

#include <algorithm>

#include "fixtures/axes/dtypes.h"
#include "fixtures/axes/layouts.h"
#include "fixtures/checks/step_checks.h"
#include "harness/torch/dispatch/kernels.h"
#include "harness/worker/api/case.h"

namespace assay::optimizers_suite {
namespace {

/// Options away from their defaults, at values that show in bf16, and the algorithms that have
/// them.
struct Variation {
  OptimizerOptions options;
  std::vector<Algorithm> algorithms;
};

Axis<Variation> variations() {
  using enum Algorithm;
  const std::vector all = {kAdam, kAdamW, kSgd, kAdagrad};
  const std::vector adams = {kAdam, kAdamW};
  return {"option",
          {{"default", {{}, all}},
           {"weight_decay", {{.weight_decay = 0.3}, all}},
           {"maximize", {{.maximize = true}, all}},
           {"betas", {{.beta1 = 0.3, .beta2 = 0.6}, adams}},
           {"eps", {{.eps = 0.7}, {kAdam, kAdamW, kAdagrad}}},
           {"amsgrad", {{.amsgrad = true}, adams}},
           {"momentum", {{.momentum = 0.9}, {kSgd}}},
           {"dampening", {{.momentum = 0.9, .dampening = 0.4}, {kSgd}}},
           {"nesterov", {{.momentum = 0.9, .nesterov = true}, {kSgd}}},
           {"lr_decay", {{.lr_decay = 0.25}, {kAdagrad}}},
           {"initial_accumulator", {{.initial_accumulator = 1.5}, {kAdagrad}}},
           {"all",
            {{.weight_decay = 0.3,
              .maximize = true,
              .beta1 = 0.3,
              .beta2 = 0.6,
              .eps = 0.7,
              .amsgrad = true,
              .momentum = 0.9,
              .nesterov = true,
              .lr_decay = 0.25,
              .initial_accumulator = 1.5},
             all}}}};
}

using Shapes = std::vector<Shape>;

Axis<Shapes> sizes() {
  Shapes many;
  for (int64_t i = 0; i < 150; ++i) many.push_back({2, 1 + (i % 19)});
  return {"size",
          {{"empty", {{0, 3}, {2, 3}}},
           {"one", {{1, 1}}, {}, Level::kSmoke, Reach::kMasking},
           {"under_a_vector", {{2, 3}}},
           {"whole_vectors", {{8, 16}}},
           {"tail", {{5, 13}}},
           {"many", many},
           {"past_a_chunk", {{257, 257}}, {}, Level::kStandard}}};
}

struct Layouts {
  Layout parameter = Layout::kContiguous;
  Layout gradient = Layout::kContiguous;
  Layout state = Layout::kContiguous;

  bool operator==(const Layouts&) const = default;

  /// Whether an operand has gaps, or other strides than the rest.
  [[nodiscard]] bool is_irregular() const {
    const std::array all = {parameter, gradient, state};
    return contains(all, Layout::kGapped) || std::ranges::count(all, Layout::kTransposed) == 1;
  }
};

/// One operand at a time: kernels that treat all alike get away with ignoring strides.
Axis<Layouts> layouts() {
  std::vector<Axis<Layouts>::Entry> entries = {
      {"contiguous", {}},
      {"all_transposed", {Layout::kTransposed, Layout::kTransposed, Layout::kTransposed}}};
  for (const auto layout : {Layout::kTransposed, Layout::kGapped, Layout::kOffset}) {
    entries.push_back({fmt::format("parameter_{}", name_of(layout)), {.parameter = layout}});
    entries.push_back({fmt::format("gradient_{}", name_of(layout)), {.gradient = layout}});
    entries.push_back({fmt::format("state_{}", name_of(layout)), {.state = layout}});
  }
  return {"layout", entries};
}

/// The number of earlier steps. The first step has no state yet, and ignores dampening.
Axis<int> phases() {
  return {"phase",
          {{"first", 0, {}, Level::kSmoke, Reach::kMasking}, {"early", 2}, {"late", 1000}}};
}

OptimizerOptions options_for(Algorithm algorithm, Form form, OptimizerOptions options) {
  options.algorithm = algorithm;
  options.form = form;
  options.lr = 0.4;
  return options;
}

/// An optimizer in mid-training whose tensors all have guards around them.
class GuardedOptimizer {
 public:
  GuardedOptimizer(Context& ctx, const OptimizerOptions& options, at::ScalarType dtype,
                   const Shapes& shapes, const Layouts& layout, int steps)
      : ctx_(&ctx), optimizer_(make_parameters(dtype, shapes, layout), options) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      auto& state = optimizer_.state(i);
      state["step"].fill_(steps);
      for (const auto& name : options.moments()) {
        auto values = to_array(state[name]);
        const bool is_signed = name == "exp_avg" || name == "momentum_buffer";
        if (steps > 0)
          values = is_signed ? ctx.random().away_from_zero(shapes[i], 0.1, 1)
                             : ctx.random().uniform(shapes[i], 0.1, 1);
        state[name] = written_.emplace_back(ctx, name, values, dtype, layout.state).tensor();
      }
    }
  }

  Optimizer& optimizer() { return optimizer_; }

  /// Steps, unless the backend has no fused Adagrad, or its fused kernels refuse operands that have
  /// gaps or differ in their strides.
  bool step(const LossScale& scaling, bool irregular_layout) {
    const auto& options = optimizer_.options();
    const bool fused = options.form == Form::kFused;
    if (fused && options.algorithm == Algorithm::kAdagrad &&
        !has_kernel("aten::_fused_adagrad_", ctx_->device())) {
      Context::skip("this backend has no fused Adagrad");
      return false;
    }
    const auto take_step = [&] {
      optimizer_.step(scaling);
      ctx_->backend().mark_step();
    };
    if (!fused || !irregular_layout) {
      take_step();
      return true;
    }
    ctx_->skip_if_refused(take_step, take_step, [&] {
      const auto plain = at::ones({2}, optimizer_.parameters().front().options());
      plain.mutable_grad() = at::ones_like(plain);
      Optimizer({plain}, options).step();
    });
    if (ctx_->outcome().status != Status::kSkip) return true;
    for (const auto& tensor : written_) tensor.expect_unchanged(*ctx_);
    return false;
  }

  void expect_no_stray_write(bool gradients_may_change) const {
    for (const auto& tensor : written_) tensor.expect_no_stray_write(*ctx_);
    for (const auto& tensor : gradients_)
      gradients_may_change ? tensor.expect_no_stray_write(*ctx_) : tensor.expect_unchanged(*ctx_);
  }

 private:
  Tensors make_parameters(at::ScalarType dtype, const Shapes& shapes, const Layouts& layout) {
    Tensors parameters;
    for (const auto& shape : shapes) {
      // With these ranges weight decay cannot cancel a gradient, whose square would then underflow.
      parameters.push_back(written_
                               .emplace_back(*ctx_, "parameter",
                                             ctx_->random().uniform(shape, -1, 1), dtype,
                                             layout.parameter)
                               .tensor());
      parameters.back().mutable_grad() =
          gradients_
              .emplace_back(*ctx_, "gradient", ctx_->random().away_from_zero(shape, 0.5, 2), dtype,
                            layout.gradient)
              .tensor();
    }
    return parameters;
  }

  Context* ctx_;
  std::vector<GuardedTensor> written_;
  std::vector<GuardedTensor> gradients_;
  Optimizer optimizer_;
};

// The parameters and every moment change as the formulas say, and nothing else changes.
void update(Context& ctx, Algorithm algorithm, Form form, at::ScalarType dtype,
            const Variation& variation, const Shapes& shapes, const Layouts& layout, int steps) {
  GuardedOptimizer guarded(ctx, options_for(algorithm, form, variation.options), dtype, shapes,
                           layout, steps);
  const UpdateCheck check(guarded.optimizer().state());
  const auto gradients = snapshot(gradient_slots(guarded.optimizer().parameters()));

  if (!guarded.step({}, layout.is_irregular())) return;

  check.expect_update(ctx, gradients);
  guarded.expect_no_stray_write(/*gradients_may_change=*/false);
}
ASSAY_CASE(optimizers, update)
    .over(named_values<Algorithm>("algorithm"), named_values<Form>("form"), training_dtypes(),
          variations(), sizes(), layouts(), phases())
    .where([](Algorithm algorithm, Form form, at::ScalarType, const Variation& variation,
              const Shapes&, const Layouts& layout, int) {
      const bool has_state = !options_for(algorithm, form, variation.options).moments().empty();
      return contains(variation.algorithms, algorithm) &&
             (has_state || layout != Layouts{.state = layout.state} || layout == Layouts{});
    })
    .sampled(4);

// A fused step divides the gradients by `grad_scale` itself. With `found_inf` set it changes
// nothing, the step count included.
void fused_loss_scale(Context& ctx, Algorithm algorithm, at::ScalarType dtype, bool found_inf,
                      int steps) {
  constexpr double kScale = 1024;
  GuardedOptimizer guarded(ctx,
                           options_for(algorithm, Form::kFused, variations().values.back().options),
                           dtype, {{5, 13}, {3}}, {}, steps);
  const UpdateCheck check(guarded.optimizer().state());
  const auto unscaled = snapshot(gradient_slots(guarded.optimizer().parameters()));
  for (const auto& gradient : gradient_slots(guarded.optimizer().parameters()))
    gradient.mul_(kScale);

  if (!guarded.step({ctx.input("grad_scale", Array({}, kScale), at::kFloat),
                     ctx.input("found_inf", Array({}, found_inf ? 1 : 0), at::kFloat)},
                    false))
    return;

  check.expect_update(ctx, found_inf ? Tensors(unscaled.size()) : unscaled);
  guarded.expect_no_stray_write(/*gradients_may_change=*/true);
}
ASSAY_CASE(optimizers, fused_loss_scale)
    .over(named_values<Algorithm>("algorithm"), training_dtypes(),
          Axis<bool>("found_inf", {{"finite", false}, {"overflowed", true}}), phases())
    .sampled(4);

}  // namespace
}  // namespace assay::optimizers_suite
