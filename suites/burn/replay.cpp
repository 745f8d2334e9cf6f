// The same few training steps over and over, which must give the same bits every time and on every
// like device.
#include <fmt/format.h>

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/bits.h"
#include "fixtures/workloads/load.h"
#include "fixtures/workloads/transformer.h"
#include "harness/worker/api/case.h"
#include "reports/base/text.h"

namespace assay::burn_suite {
namespace {

constexpr size_t kReplayedSteps = 6;

class Replay final : public Load {
 public:
  Replay(Context& ctx, Precision precision)
      : workload_(ctx, TransformerWorkload::alone(ctx, precision)) {
    auto& print = fingerprint.emplace(
        Fingerprint{.stack = stack_of(ctx, flattened(workload_.optimizer_state().parameters))});
    for (size_t i = 0; i < kReplayedSteps; ++i) {
      // One verified step shows that it is not always wrong. Like devices vouch for the rest.
      loss_ = i == 0 ? workload_.checked_step(ctx) : workload_.step();
      std::vector<std::string> hashes;
      auto& first = firsts_.emplace_back();
      for (const auto& [name, tensor] : results()) {
        hashes.push_back(hash_of(tensor));
        first.push_back(tensor.detach().clone());
        if (i == 0) print.tensors.push_back(name);
      }
      print.steps.push_back(joined(hashes, " "));
    }
    work = static_cast<double>(workload_.tokens());
    unit = "tokens/s";
  }

  void step() override {
    position_ = (position_ + 1) % kReplayedSteps;
    if (position_ == 0) workload_.rewind();
    loss_ = workload_.step();
  }

  std::string difference() override {
    const auto now = results();
    std::vector<TensorPair> pairs;
    pairs.reserve(now.size());
    for (size_t i = 0; i < now.size(); ++i)
      pairs.emplace_back(now[i].second, firsts_[position_][i]);
    const auto wrong = first_to_differ(pairs);
    if (!wrong) return "";
    return fmt::format("training step {}, {}: {}", position_ + 1, now[*wrong].first,
                       explain_difference(pairs[*wrong].first, pairs[*wrong].second));
  }

 private:
  /// In the order in which a step computes them.
  NamedTensors results() {
    NamedTensors all = {{"the loss", loss_}};
    const auto parameters = workload_.parameters();
    const auto gradients = workload_.gradients();
    for (size_t i = parameters.size(); i-- > 0;)
      all.emplace_back("the gradient of " + parameters[i].first, gradients[i].contiguous());
    all.insert(all.end(), parameters.begin(), parameters.end());
    return all;
  }

  TransformerWorkload workload_;
  at::Tensor loss_;
  std::vector<Tensors> firsts_;
  size_t position_ = kReplayedSteps - 1;
};

void replay(Context& ctx, Precision precision) {
  sustain(ctx, [&] { return std::make_shared<Replay>(ctx, precision); });
}
ASSAY_CASE(burn, replay).over(precisions({Precision::k32True, Precision::kBf16Mixed}));

}  // namespace
}  // namespace assay::burn_suite
