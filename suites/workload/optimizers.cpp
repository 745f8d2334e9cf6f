// The fused steps of Adam and AdamW, and the unscaling of gradients.
#include "fixtures/checks/optimizer_reference.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kUpdatedPerTensor = 1 << 11;
/// A power of two, so that unscaling is exact.
constexpr double kLossScale = 4;

double fill_with(Replay& replay, Input& input, double value) {
  covers(input.spec->elements() == 1);
  return replay.fill(input, Array(input.shape(), value))[0];
}

OptimizerOptions adam_options(Replay& replay) {
  auto* rate = replay.find("lr");
  return {
      .algorithm = replay.call.name() == "_fused_adam_" ? Algorithm::kAdam : Algorithm::kAdamW,
      .lr = rate == nullptr ? replay.number("lr") : fill_with(replay, *rate, OptimizerOptions().lr),
      .weight_decay = replay.number("weight_decay"),
      .maximize = replay.integer("maximize") != 0,
      .beta1 = replay.number("beta1"),
      .beta2 = replay.number("beta2"),
      .eps = replay.number("eps"),
      .amsgrad = replay.integer("amsgrad") != 0};
}

Verification check_fused_adam(Replay& replay) {
  auto options = adam_options(replay);
  // A warm-up begins at 0, which would leave the parameters as they are.
  if (options.lr == 0) replay.set("lr", {.real = options.lr = OptimizerOptions().lr});
  std::map<std::string, std::vector<Input*>> lists = {{"parameter", replay.inputs("self")},
                                                      {"gradient", replay.inputs("grads")}};
  for (const auto& name : options.moments()) lists[name] = replay.inputs(name + 's');
  const auto steps = replay.inputs("state_steps");
  auto* scale = replay.find("grad_scale");
  const double divisor = scale == nullptr ? 1 : fill_with(replay, *scale, kLossScale);
  if (auto* found = replay.find("found_inf")) covers(fill_with(replay, *found, 0) == 0);
  for (const auto& [name, inputs] : lists) {
    covers(inputs.size() == steps.size() && !contains(inputs, nullptr) &&
           !contains(steps, nullptr));
    for (size_t i = 0; i < inputs.size(); ++i) {
      covers(inputs[i]->is_floating() &&
             inputs[i]->shape() == lists.at("parameter").at(i)->shape());
      replay.draw(*inputs[i], replay.period(inputs[i]->shape(), kUpdatedPerTensor),
                  name.ends_with("_sq") ? ops::Domain::kPositive : ops::Domain::kAny);
    }
  }
  for (auto* step : steps)
    fill_with(replay, *step, static_cast<double>(replay.ctx.random().integer(1, 100)));

  return [=, &replay](const Tensors& /*written*/) {
    for (size_t i = 0; i < steps.size(); ++i) {
      const auto part = replay.ctx.during(fmt::format("tensor {}", i));
      reference::Operands before;
      for (const auto& [name, inputs] : lists) {
        const double by = name == "gradient" ? divisor : 1;
        before[name] = inputs[i]->values().map(
            [&](double x) { return constant(x / by, format_of(inputs[i]->dtype)); });
      }
      const auto dtype = lists.at("parameter")[i]->dtype;
      for (auto& [name, after] :
           reference::optimizer_step(options, std::move(before), steps[i]->values()[0], dtype)) {
        const auto& own = *lists.at(name)[i];
        replay.expect(name, own.tensor, own.shape(), std::move(after));
      }
    }
  };
}

Verification check_unscaling(Replay& replay) {
  const auto gradients = replay.inputs("self");
  auto& found = replay.input("found_inf");
  covers(!contains(gradients, nullptr));
  const double before = fill_with(replay, found, 0);
  const double factor = fill_with(replay, replay.input("inv_scale"), 1 / kLossScale);
  for (auto* own : gradients) replay.draw(*own, replay.period(own->shape(), kUpdatedPerTensor));
  replay.rounds = 2;
  if (replay.round == 1 && !gradients.empty() && gradients.back()->spec->elements() > 0) {
    auto values = gradients.back()->values();
    values.values.back() = HUGE_VAL;
    replay.fill(*gradients.back(), std::move(values));
  }
  return [=, &replay, &found](const Tensors& /*written*/) {
    bool overflowed = before != 0;
    for (const auto* own : gradients) {
      replay.expect("gradient", own->tensor, own->shape(), own->values().map([&](double x) {
        overflowed = overflowed || !std::isfinite(x);
        return held(x, accumulator_of(own->dtype)) * factor;
      }));
    }
    replay.expect("found_inf", found.tensor, found.shape(),
                  Expected(found.shape(), overflowed ? 1 : 0));
  };
}

const CheckerRegistration kOptimizers({{"_fused_adam_ _fused_adamw_", check_fused_adam},
                                       {"_amp_foreach_non_finite_check_and_unscale_",
                                        check_unscaling}});

}  // namespace
}  // namespace assay::replay
