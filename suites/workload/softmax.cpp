// Softmax, and the negative log-likelihood. The classes never repeat.
#include "fixtures/operators/pointwise.h"
#include "fixtures/operators/softmax_reference.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kLogitsPerCall = 1 << 18;

ops::Lanes lanes_of(const Replay& replay, const Input& input, int64_t along) {
  covers(input.is_floating() && !input.shape().empty() && input.spec->elements() > 0);
  const size_t dim = input.wrapped(along);
  auto period = input.shape();
  const int64_t length = std::exchange(period[dim], 1);
  period = replay.period(period, kLogitsPerCall / length);
  period[dim] = length;
  return {period, static_cast<int64_t>(dim)};
}

Expected softmax_of_tile(const Replay& replay, const Array& logits, const ops::Lanes& lanes,
                         at::ScalarType dtype, bool logarithmic) {
  const auto reference = [&](ops::Reference& r) {
    for (int64_t n = 0; n < lanes.count; ++n) {
      for (int64_t i = 0; const auto& y : softmax_of(r, lanes, n, logarithmic))
        r.output[lanes.at(n, i++)] = y;
    }
  };
  return replay.solve(dtype, {logits}, lanes.shape, reference).output;
}

Verification check_softmax(Replay& replay) {
  auto& input = replay.input("self");
  const auto lanes = lanes_of(replay, input, replay.integer("dim"));
  const auto dtype = replay.result_dtype();
  replay.draw(input, lanes.shape);
  return [=, &replay, &input](const Tensors& results) {
    auto expected =
        softmax_of_tile(replay, input.values(), lanes, dtype, replay.call.name() == "_log_softmax");
    // It gives zeros for a lane that is hidden altogether, and NaN for one that holds NaN.
    if (replay.call.name() == "_safe_softmax")
      std::ranges::replace_if(
          expected.values, [](const Approx& y) { return std::isnan(y.value); }, ops::undecided());
    // A known defect concerns only lanes that fp16 cannot count.
    const bool is_long = static_cast<double>(lanes.length) > format_of(at::kHalf).largest;
    replay.expect(is_long ? "output" : "probabilities", results.at(0), input.shape(),
                  std::move(expected));
  };
}

Verification check_softmax_backward(Replay& replay) {
  auto& incoming = replay.input("grad_output");
  auto& output = replay.input("output");
  covers(incoming.shape() == output.shape());
  const bool logarithmic = replay.call.name().starts_with("_log");
  const auto lanes = lanes_of(replay, output, replay.integer("dim"));
  replay.draw(incoming, lanes.shape);
  const auto logits = replay.ctx.random().normal(lanes.shape);
  replay.fill(output, softmax_of_tile(replay, logits, lanes, at::kDouble, logarithmic)
                          .map([](const Approx& y) { return y.value; }));

  return [=, &replay, &incoming, &output](const Tensors& results) {
    const auto& format = format_of(output.dtype);
    Expected expected(lanes.shape);
    std::vector<Approx> outputs(static_cast<size_t>(lanes.length));
    auto gradients = outputs;
    for (int64_t n = 0; n < lanes.count; ++n) {
      for (int64_t i = 0; auto& y : outputs) y = held(output.values()[lanes.at(n, i++)], format);
      for (int64_t i = 0; auto& g : gradients)
        g = held(incoming.values()[lanes.at(n, i++)], format);
      ops::through_softmax(outputs, gradients, logarithmic);
      for (int64_t i = 0; const auto& g : gradients) expected[lanes.at(n, i++)] = g;
    }
    replay.expect("gradient of self", results.at(0), output.shape(), std::move(expected));
  };
}

/// The arguments that the loss and its backward kernel share, drawn.
struct Likelihood {
  Likelihood(Replay& replay, int64_t samples)
      : scores(replay.input("self")),
        targets(replay.input("target")),
        weights(replay.find("weight")),
        reduce(static_cast<ops::Reduce>(replay.integer("reduction"))),
        ignored(replay.integer("ignore_index")) {
    covers(scores.is_floating() && scores.shape().size() == 2 && scores.spec->elements() > 0 &&
           targets.shape() == Shape{scores.size(0)} && reduce <= ops::Reduce::kSum);
    replay.draw_indices(targets, {samples}, scores.size(1), ignored);
    if (weights != nullptr) replay.draw(*weights, {scores.size(1)}, ops::Domain::kPositive);
  }

  [[nodiscard]] int64_t label(int64_t sample) const {
    return std::llround(targets.values()[sample]);
  }
  [[nodiscard]] Approx weight(int64_t sample) const {
    return held(weights == nullptr ? 1 : repeated_at(weights->values(), {label(sample)}),
                format_of(scores.dtype));
  }
  /// Of all samples, whose targets may repeat.
  [[nodiscard]] Sum total_weight() const {
    Sum total(format_of(scores.dtype).accumulator());
    for (int64_t n = 0; n < scores.size(0); ++n) {
      const int64_t sample = n % targets.values().size();
      if (label(sample) != ignored) total += weight(sample);
    }
    return total;
  }

  Input& scores;
  Input& targets;
  Input* weights;
  ops::Reduce reduce;
  int64_t ignored;
};

/// A vendor's backward kernel may count the weights again, and its forward kernel then need not.
/// Either way, the gradients of a mean add up to -1.
void expect_total_weight_works(Replay& replay, const Likelihood& loss, const at::Tensor& total) {
  const auto gradient =
      at::nll_loss_backward(at::ones_like(total), loss.scores.tensor, loss.targets.tensor,
                            loss.weights == nullptr ? at::Tensor() : loss.weights->tensor,
                            at::Reduction::Mean, loss.ignored, total);
  const auto& format = format_of(loss.scores.dtype);
  const auto samples = static_cast<double>(loss.scores.size(0));
  const double bound = (4 * format.roundoff) + (samples * format.underflow) +
                       (2 * kSigmas * std::sqrt(samples) * format_of(at::kFloat).roundoff);
  replay.expect("output of the total weight", gradient.to(at::kFloat).sum(), {},
                scalar(Approx(-1, bound)));
}

Verification check_likelihood(Replay& replay) {
  const auto& shape = replay.input("self").shape();
  covers(!shape.empty());
  const Likelihood loss(replay, shape[0]);
  replay.draw(loss.scores, replay.period(shape, kLogitsPerCall));
  return [=, &replay](const Tensors& results) {
    const auto& format = format_of(loss.scores.dtype);
    Expected each({shape[0]});
    Sum total(format.accumulator());
    for (int64_t n = 0; n < each.size(); ++n) {
      if (loss.label(n) == loss.ignored) continue;
      total += each[n] =
          held(-repeated_at(loss.scores.values(), {n, loss.label(n)}), format) * loss.weight(n);
    }
    if (loss.reduce == ops::Reduce::kNone)
      return replay.expect("losses", results.at(0), each.shape, each);
    const auto sum = total.total(format, 1);
    const auto weights = loss.total_weight();
    replay.expect("output", results.at(0), {},
                  scalar(loss.reduce == ops::Reduce::kSum ? sum : sum / weights.total(format, 1)));
    if (!replay.ctx.backend_info().external) {
      replay.expect("output of the total weight", results.at(1), {}, scalar(weights.total()));
    } else if (loss.reduce == ops::Reduce::kMean && weights.count() > 0) {
      expect_total_weight_works(replay, loss, results.at(1));
    }
  };
}

Verification check_likelihood_backward(Replay& replay) {
  const auto period = lanes_of(replay, replay.input("self"), -1).shape;
  const Likelihood loss(replay, period[0]);
  auto& incoming = replay.input("grad_output");
  auto& total = replay.input("total_weight");
  replay.draw(incoming, {period[0]});
  const auto& format = format_of(loss.scores.dtype);
  const auto weights = loss.total_weight();
  covers(total.shape().empty());
  auto divisor = held(replay.fill(total, Array({}, weights.total().value))[0], format);
  // A vendor's kernel may count the weights again.
  if (replay.ctx.backend_info().external && std::isfinite(divisor.value))
    divisor.error = 2 * weights.total(format, 1).error;
  return [=, &replay, &incoming, &format](const Tensors& results) {
    Expected expected(period);
    for (int64_t n = 0; n < period[0]; ++n) {
      if (loss.label(n) == loss.ignored) continue;
      const auto gradient = held(-repeated_at(incoming.values(), {n}), format) * loss.weight(n);
      expected[(n * period[1]) + loss.label(n)] =
          loss.reduce == ops::Reduce::kMean ? gradient / divisor : gradient;
    }
    replay.expect("gradient of self", results.at(0), loss.scores.shape(), std::move(expected));
  };
}

const CheckerRegistration kSoftmax({{"_softmax _log_softmax _safe_softmax", check_softmax},
                                    {"_softmax_backward_data _log_softmax_backward_data",
                                     check_softmax_backward},
                                    {"nll_loss_forward", check_likelihood},
                                    {"nll_loss_backward", check_likelihood_backward}});

}  // namespace
}  // namespace assay::replay
