// Softmax, and the losses over classes.
#include "fixtures/operators/pointwise.h"
#include "fixtures/operators/softmax_reference.h"

namespace assay::ops {
namespace {

Problem softmax(const Setup& s, bool logarithmic) {
  const Lanes lanes(s);
  const auto reference = [=](Reference& r) {
    for (int64_t n = 0; n < lanes.count; ++n) {
      const auto outputs = softmax_of(r, lanes, n, logarithmic);
      std::vector<Approx> gradients(outputs.size());
      for (int64_t i = 0; auto& g : gradients) g = held(r.incoming[lanes.at(n, i++)], r.format);
      through_softmax(outputs, gradients, logarithmic);
      for (size_t i = 0; i < outputs.size(); ++i) {
        r.output[lanes.at(n, static_cast<int64_t>(i))] = outputs[i];
        r.gradients[0][lanes.at(n, static_cast<int64_t>(i))] = gradients[i];
      }
    }
  };
  return Problem{logarithmic ? "log_softmax.int" : "softmax.int",
                 {{"self", lanes.shape}},
                 {{"dim", lanes.dim}},
                 lanes.shape,
                 reference}
      .with({Form::kOut});
}

constexpr int64_t kIgnored = -100;

/// Operand 0 has the scores, 1 the targets, and 2, if it is there, the weights of the classes.
struct ClassLoss {
  Lanes lanes;
  bool from_logits;
  Reduce reduce;
  double smoothing;
  int64_t parts;  ///< Each image's share of a sum may be rounded, and added in, on its own.

  [[nodiscard]] static Approx weight(const Reference& r, int64_t label) {
    return r.inputs.size() > 2 ? r.narrow(2, label) : held(1, r.format);
  }

  /// The divisor is kept in the tensor's dtype.
  [[nodiscard]] Approx divisor(const Reference& r) const {
    if (reduce != Reduce::kMean) return 1;
    Sum sum(r.accumulator);
    for (int64_t n = 0; n < lanes.count; ++n) {
      if (r.index(1, n) != kIgnored) sum += weight(r, r.index(1, n));
    }
    return sum.total(r.format, (2 * parts) - 1);
  }

  /// The loss of one sample. Its gradient goes to the reference.
  Approx sample(Reference& r, int64_t n, const Approx& incoming) const {
    const int64_t label = r.index(1, n);
    std::vector<Approx> scores(static_cast<size_t>(lanes.length));
    for (int64_t i = 0; auto& x : scores) x = r.narrow(0, lanes.at(n, i++));
    if (from_logits) scores = softmax_of(r, lanes, n, true);

    std::vector gradients(scores.size(), held(0, r.format));
    auto loss = -scores[static_cast<size_t>(label)] * weight(r, label);
    gradients[static_cast<size_t>(label)] = -incoming * weight(r, label);
    if (smoothing > 0) {
      const double share = smoothing / static_cast<double>(lanes.length);
      Sum all(r.accumulator);
      for (const auto& score : scores) all += score;
      loss = (loss * (1 - smoothing)) - (all.total().rounded(r.format) * share);
      for (auto& g : gradients) g = (g * (1 - smoothing)) - (incoming * share);
    }
    if (from_logits) through_softmax(scores, gradients, true);
    for (int64_t i = 0; const auto& g : gradients) r.gradients[0][lanes.at(n, i++)] = g;
    return loss;
  }

  void operator()(Reference& r) const {
    const auto count = divisor(r);
    Sum total(r.accumulator);
    for (int64_t n = 0; n < lanes.count; ++n) {
      if (r.index(1, n) == kIgnored) continue;
      const auto incoming = held(r.incoming[reduce == Reduce::kNone ? n : 0], r.format);
      const auto loss = sample(r, n, (incoming.widened(r.accumulator) / count).rounded(r.format));
      total += loss;
      if (reduce == Reduce::kNone) r.output[n] = loss;
    }
    // With smoothing, two sums are rounded, scaled and added.
    if (reduce != Reduce::kNone)
      r.output[0] = total.total(r.format, smoothing > 0 ? 4 : (2 * parts) - 1) / count;
  }
};

Problem class_loss(const Setup& s, bool from_logits) {
  const auto reduce = reduction_of(s);
  if (reduce == Reduce::kMean && s.a == 0) return {};
  const bool spatial = s.is("spatial");
  ClassLoss loss{Lanes({spatial ? "middle" : "last", s.a, s.b, s.c}), from_logits, reduce,
                 s.is("smoothed") ? 0.125 : 0, spatial ? s.a : 1};
  const auto samples = spatial ? Shape{s.a, s.b} : Shape{s.a * s.b};
  auto targets = indices("target", samples, s.c);
  if (s.is("ignored") || s.is("none")) {
    targets.given = [draw = targets.given](Random& random) {
      auto labels = draw(random);
      for (int64_t i = 1; i < labels.size(); i += 3) labels[i] = kIgnored;
      return labels;
    };
  }
  Problem problem{from_logits ? "cross_entropy_loss" : "nll_loss_nd",
                  {{"self", spatial ? loss.lanes.shape : matrix(s)}, targets},
                  {{"reduction", static_cast<int64_t>(reduce)}},
                  reduce == Reduce::kNone ? samples : Shape(),
                  loss};
  if (s.is("weighted"))
    problem.operands.push_back(parameter("weight", {s.c}, Domain::kPositive).constant());
  if (s.is("smoothed")) problem.options["label_smoothing"] = loss.smoothing;
  return problem;
}

constexpr Extents kTokens = {1, 2, 128256};
const Sizes kVocabulary = {{"", "", "lane"}, 3, false, {1, 3, 50257}, 1024, true, kTokens};

const OperatorRegistration kSoftmax({
    {"softmax", dimensions(), kVocabulary, statistics_values(),
     [](const Setup& s) { return softmax(s, false); }},
    {"log_softmax", dimensions(), kVocabulary, statistics_values(),
     [](const Setup& s) { return softmax(s, true); }},
    {"nll_loss",
     {"mean", "sum", "none", "weighted", "ignored", "spatial"},
     {{"", "samples", ""}, 2},
     {Values::kOrdinary, Values::kSameSign, Values::kNonFinite},
     [](const Setup& s) { return class_loss(s, false); }},
    {"cross_entropy",
     {"mean", "sum", "none", "weighted", "ignored", "spatial", "smoothed"},
     {.summed = {"", "samples", "classes"}, .model = kTokens},
     statistics_values(),
     [](const Setup& s) { return class_loss(s, true); }},
});

}  // namespace
}  // namespace assay::ops
