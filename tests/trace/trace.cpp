// Do the operators of the smoke level reach every operator that the fixture models dispatch?
#include <fmt/ranges.h>

#include <set>

#include "fixtures/models/models.h"
#include "harness/torch/dispatch/operator_trace.h"
#include "harness/torch/training/autocast.h"
#include "harness/worker/api/case.h"

namespace assay {
namespace {

/// With those that other operators call, and those of the backward pass.
std::set<std::string> operators_of(const std::function<void()>& action) {
  take_traced_operators();
  action();
  std::set<std::string> names;
  for (const auto& overload : take_traced_operators()) {
    if (overload.starts_with("aten::")) names.insert(overload.substr(0, overload.find('.')));
  }
  return names;
}

std::set<std::string> operators_of_the_models(Context& ctx) {
  auto makers = models().values;
  makers.push_back(boring_problem);
  makers.push_back(
      [](Random& random, int64_t rows) { return classification_problem(random, rows, at::relu); });
  std::set<std::string> all;
  for (const auto make : makers) {
    for (const bool mixed : {false, true}) {
      const auto problem = make(ctx.random(), 4);
      all.merge(operators_of([&] {
        std::optional<Autocast> autocast;
        if (mixed) autocast.emplace(at::kCPU, at::kBFloat16);
        const auto output = (*problem.model.network)(problem.samples.inputs);
        const auto loss = problem.model.step(Stage::kFit, output, problem.samples.targets);
        autocast.reset();
        loss.backward();
      }));
    }
  }
  return all;
}

// `without` names a case that is left out, to show that this can fail.
void models_are_covered(Context& ctx, const std::string& without) {
  trace_operators();
  auto missing = operators_of_the_models(ctx);
  ctx.expect("the trace works", missing.contains("aten::native_layer_norm_backward"));
  for (const auto& family : families()) {
    if (suite_of(family.name) != "operators" || family.level != Level::kSmoke ||
        family.name == "operators." + without)
      continue;
    // The first dtype, layout, size and values, with each variant.
    for (size_t variant = 0; variant < (family.axes.size() > 4 ? family.axes[1].points.size() : 1);
         ++variant) {
      Combination combination(family.axes.size());
      if (variant > 0) combination[1] = variant;
      if (family.is_valid && !family.is_valid(combination)) continue;
      for (const auto& name : operators_of([&] { family.run(ctx, combination); }))
        missing.erase(name);
    }
  }
  ctx.expect("every operator has a case", missing.empty(),
             fmt::format("none reaches {}", fmt::join(missing, ", ")));
}
ASSAY_CASE(trace, models_are_covered)
    .over(Axis<std::string>("without", {{"nothing", ""}, {"layer_norm", "layer_norm"}}));

}  // namespace
}  // namespace assay
