// Recurrent networks, and the loss of connectionist temporal classification.
#include <algorithm>

#include "fixtures/operators/table.h"
#include "fixtures/operators/tape.h"
#include "harness/torch/compat/quiet_warnings.h"
#include "reports/base/lists.h"
#include "reports/base/text.h"

namespace assay::ops {
namespace {

/// The operands are the input, the first states, and four parameters for each layer and direction.
/// The result is the output, flattened, and then the last states.
struct Recurrent {
  static constexpr int64_t kFeatures = 5;

  std::string cell;
  int64_t batch;
  int64_t steps;
  int64_t width;
  int64_t layers;
  int64_t directions;
  bool packed;

  [[nodiscard]] bool is_lstm() const { return cell == "lstm"; }
  [[nodiscard]] int64_t gates() const { return is_lstm() ? 4 : cell == "gru" ? 3 : 1; }
  [[nodiscard]] size_t states() const { return is_lstm() ? 2 : 1; }
  [[nodiscard]] int64_t length(int64_t sample) const {
    return packed ? std::max<int64_t>(steps - sample, 1) : steps;
  }
  [[nodiscard]] int64_t outputs() const { return steps * batch * directions * width; }
  [[nodiscard]] int64_t state_size() const { return layers * directions * batch * width; }

  /// The bias is two operands after its weight.
  [[nodiscard]] Vars affine(Tape& tape, size_t weight, const Vars& x) const {
    Vars results;
    for (int64_t row = 0; row < gates() * width; ++row) {
      auto terms = tape.inputs(weight, row * std::ssize(x), std::ssize(x));
      for (size_t i = 0; i < x.size(); ++i) terms[i] = terms[i] * x[i];
      results.push_back(sum(terms) + tape.input(weight + 2, row));
    }
    return results;
  }

  void step(Tape& tape, size_t weights, const Vars& x, Vars& hidden, Vars& memory) const {
    const auto from_input = affine(tape, weights, x);
    const auto from_hidden = affine(tape, weights + 1, hidden);
    const size_t n = hidden.size();
    for (size_t i = 0; i < n; ++i) {
      const auto gate = [&](size_t number) {
        return from_input[(number * n) + i] + from_hidden[(number * n) + i];
      };
      if (is_lstm()) {
        memory[i] = (sigmoid(gate(1)) * memory[i]) + (sigmoid(gate(0)) * tanh(gate(2)));
        hidden[i] = sigmoid(gate(3)) * tanh(memory[i]);
      } else if (cell == "gru") {
        const auto fresh =
            tanh(from_input[(2 * n) + i] + (sigmoid(gate(0)) * from_hidden[(2 * n) + i]));
        hidden[i] = fresh + (sigmoid(gate(1)) * (hidden[i] - fresh));
      } else {
        hidden[i] = tanh(gate(0));
      }
    }
  }

  /// Runs one sample through one layer.
  [[nodiscard]] std::vector<Vars> through(Tape& tape, int64_t layer, int64_t sample,
                                          const std::vector<Vars>& sequence) const {
    std::vector<Vars> results(sequence.size());
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t unit = (layer * directions) + direction;
      const int64_t first = ((unit * batch) + sample) * width;
      auto hidden = tape.inputs(1, first, width);
      auto memory = tape.inputs(states(), first, width);
      for (size_t i = 0; i < sequence.size(); ++i) {
        const size_t time = direction == 0 ? i : sequence.size() - 1 - i;
        step(tape, 1 + states() + static_cast<size_t>(4 * unit), sequence[time], hidden, memory);
        results[time].insert(results[time].end(), hidden.begin(), hidden.end());
      }
      for (int64_t i = 0; i < width; ++i) {
        tape.output(outputs() + first + i, hidden[static_cast<size_t>(i)]);
        if (is_lstm())
          tape.output(outputs() + state_size() + first + i, memory[static_cast<size_t>(i)]);
      }
    }
    return results;
  }

  void operator()(Tape& tape) const {
    for (int64_t sample = 0; sample < batch; ++sample) {
      std::vector<Vars> sequence(static_cast<size_t>(length(sample)));
      for (int64_t time = 0; auto& row : sequence)
        row = tape.inputs(0, ((time++ * batch) + sample) * kFeatures, kFeatures);
      for (int64_t layer = 0; layer < layers; ++layer)
        sequence = through(tape, layer, sample, sequence);
      for (int64_t time = 0; const auto& row : sequence) {
        for (int64_t out = ((time++ * batch) + sample) * std::ssize(row); const auto& x : row)
          tape.output(out++, x);
      }
    }
  }

  [[nodiscard]] std::vector<at::Tensor> call(const std::vector<at::Tensor>& operands) const {
    // cuDNN would rather have all parameters in one buffer.
    const QuietWarnings quiet;
    const auto first = at::TensorList(operands).slice(1, states());
    const auto parameters = at::TensorList(operands).slice(1 + states());
    const bool both = directions == 2;
    std::vector<at::Tensor> r(3);
    if (packed) {
      Array lengths({batch});
      for (int64_t sample = 0; sample < batch; ++sample)
        lengths[sample] = static_cast<double>(length(sample));
      const auto [data, sizes] =
          at::_pack_padded_sequence(operands[0], to_tensor(lengths, at::kLong), false);
      if (is_lstm()) {
        std::tie(r[0], r[1], r[2]) =
            at::lstm(data, sizes, first, parameters, true, layers, 0, true, both);
      } else {
        std::tie(r[0], r[1]) =
            at::gru(data, sizes, first[0], parameters, true, layers, 0, true, both);
      }
      r[0] = std::get<0>(at::_pad_packed_sequence(r[0], sizes, false, 0, steps));
    } else if (is_lstm()) {
      std::tie(r[0], r[1], r[2]) =
          at::lstm(operands[0], first, parameters, true, layers, 0, true, both, false);
    } else {
      std::tie(r[0], r[1]) =
          cell == "gru"
              ? at::gru(operands[0], first[0], parameters, true, layers, 0, true, both, false)
              : at::rnn_tanh(operands[0], first[0], parameters, true, layers, 0, true, both, false);
    }
    r.resize(1 + states());
    return {at::cat(transformed(r, [](const at::Tensor& part) { return part.flatten(); }))};
  }
};

Problem recurrent(const Setup& s) {
  const Recurrent net{split(s.variant, '_').front(),
                      s.a,
                      s.b,
                      s.c,
                      s.variant.ends_with("stacked") ? 2 : 1,
                      s.variant.find('_') == std::string::npos ? 1 : 2,
                      s.variant.ends_with("packed")};
  std::vector<Operand> operands = {{"input", {s.b, s.a, Recurrent::kFeatures}}};
  for (size_t i = 0; i < net.states(); ++i)
    operands.push_back({i == 0 ? "hidden" : "memory", {net.layers * net.directions, s.a, s.c}});
  const auto add = [&](const std::string& name, const Shape& shape) {
    // Weights this small keep the bounds from growing with each step.
    const double most = 1 / static_cast<double>(shape.back());
    operands.push_back(constructed(
        name, shape, [=](Random& random) { return random.uniform(shape, -most, most); }));
  };
  for (int64_t unit = 0; unit < net.layers * net.directions; ++unit) {
    const auto number = std::to_string(unit);
    const int64_t rows = net.gates() * s.c;
    add("weight_ih" + number,
        {rows, unit < net.directions ? Recurrent::kFeatures : net.directions * s.c});
    add("weight_hh" + number, {rows, s.c});
    add("bias_ih" + number, {rows});
    add("bias_hh" + number, {rows});
  }
  return composed(
             operands, {net.outputs() + (static_cast<int64_t>(net.states()) * net.state_size())},
             [=](const auto& x) { return net.call(x); }, by_formula(net))
      .once_differentiable();
}

/// Of those that are there.
std::optional<Var> log_sum_of(const std::vector<std::optional<Var>>& logarithms) {
  Vars terms;
  for (const auto& one : logarithms) {
    if (one) terms.push_back(*one);
  }
  if (terms.size() < 2) return terms.empty() ? std::nullopt : std::optional(terms.front());
  const Var peak{
      held(std::ranges::max(terms, {}, [](const Var& term) { return term.x.value; }).x.value,
           *terms[0].x.format)};
  return log(sum(transformed(terms, [&](const Var& term) { return exp(term - peak); }))) + peak;
}

/// Operand 0 has the logits by time, sample and class, and operand 1 each sample's labels.
struct Ctc {
  static constexpr int64_t kMostLabels = 3;

  int64_t classes;
  int64_t blank;
  Shape input_lengths;
  Shape target_lengths;

  /// Nothing if the input is too short for the labels.
  [[nodiscard]] std::optional<Var> log_likelihood(Tape& tape, size_t sample) const {
    const auto n = static_cast<int64_t>(sample);
    Shape symbols = {blank};
    for (int64_t i = 0; i < target_lengths[sample]; ++i)
      symbols.insert(symbols.end(), {tape.reference().index(1, (n * kMostLabels) + i), blank});
    std::vector<std::optional<Var>> paths(symbols.size());
    paths[0] = Var{held(0, tape.reference().format)};
    for (int64_t time = 0; time < input_lengths[sample]; ++time) {
      const auto logits =
          tape.inputs(0, ((time * std::ssize(input_lengths)) + n) * classes, classes);
      const auto total = log_sum_of({logits.begin(), logits.end()}).value_or(Var());
      for (size_t i = paths.size(); i-- > 0;) {
        // A path may skip a blank between two different labels.
        const size_t back = std::min<size_t>(i, i >= 2 && symbols[i] != symbols[i - 2] ? 2 : 1);
        auto& path = paths[i] = log_sum_of({&paths[i - back], &paths[i] + 1});
        if (path) path = *path + (logits[static_cast<size_t>(symbols[i])] - total);
      }
    }
    return log_sum_of({paths.end() - (paths.size() > 1 ? 2 : 1), paths.end()});
  }

  void operator()(Tape& tape) const {
    for (size_t sample = 0; sample < input_lengths.size(); ++sample)
      tape.output(static_cast<int64_t>(sample), -log_likelihood(tape, sample).value_or(Var()));
  }
};

/// Three samples, of up to `b` steps and `c` classes. PyTorch's gradient is right only after a
/// log-softmax.
Problem ctc_loss(const Setup& s) {
  const bool impossible = s.is("zero_infinity");
  const Ctc ctc{s.c,
                s.is("blank_last") ? s.c - 1 : 0,
                {s.b, impossible ? 2 : s.b - 1, s.b - 2},
                {2, Ctc::kMostLabels, s.is("empty_target") ? 0 : 1}};
  const Shape labels = {std::ssize(ctc.input_lengths), Ctc::kMostLabels};
  auto targets = indices("targets", labels, s.c - 1);
  targets.given = [=, draw = targets.given](Random& random) {
    auto all = draw(random).map([&](double x) { return ctc.blank == 0 ? x + 1 : x; });
    all[1] = all[0];
    return all;
  };
  const auto call = [=](const std::vector<at::Tensor>& x) {
    const auto scores = x[0].log_softmax(2);
    const auto tensor = [&](const Shape& lengths) {
      return at::tensor(lengths).to(scores.device());
    };
    return std::vector{s.is("tensor_lengths")
                           ? std::get<0>(at::_ctc_loss(scores, x[1], tensor(ctc.input_lengths),
                                                       tensor(ctc.target_lengths)))
                           : at::ctc_loss(scores, x[1], ctc.input_lengths, ctc.target_lengths,
                                          ctc.blank, at::Reduction::None, impossible)};
  };
  const auto reference = [formula = by_formula(ctc)](Reference& r) {
    formula(r);
    // Kernels take each gradient as the difference of two probabilities.
    share_worst_bound(r.gradients[0]);
  };
  return composed({{"logits", {s.b, labels[0], s.c}}, targets}, {labels[0]}, call, reference)
      .once_differentiable();
}

const OperatorRegistration kRecurrent(light({
    {.name = "recurrent",
     .variants = {"lstm", "gru", "rnn", "lstm_stacked", "gru_stacked", "rnn_stacked", "lstm_packed",
                  "gru_packed"},
     .sizes = {.own = {{"small", {3, 3, 4}}, {"one", {1, 1, 1}}, {"tail", {2, 2, 19}}}},
     .values = {Values::kOrdinary},
     .pose = recurrent,
     // cuDNN takes only contiguous states and weights.
     .layouts = {"contiguous", "input_transposed", "input_gapped", "gradient_strided"}},
}));

const OperatorRegistration kCtc(light_and_wide({
    {"ctc_loss",
     {"plain", "tensor_lengths", "blank_last", "empty_target", "zero_infinity"},
     {.own = {{"small", {3, 7, 4}}, {"tail", {3, 19, 35}}}},
     {Values::kOrdinary, Values::kWide},
     ctc_loss},
}));

}  // namespace
}  // namespace assay::ops
