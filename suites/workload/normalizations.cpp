// Layer, RMS, group and batch normalisation, and their backward passes. What shares its statistics
// never repeats.
#include <numeric>

#include "fixtures/operators/normalization_reference.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

using ops::Normalization;

constexpr int64_t kNormalizedPerCall = 1 << 18;

/// Beside the input, in the reference's order.
constexpr std::array kParameters = {"weight", "bias", "running_mean", "running_var"};

struct NormalizedTile {
  Shape period;
  Shape channels;  ///< The period of the parameters.
  Shape repeated;  ///< The dimensions that repeat, and that the parameters' gradients sum over.
  Normalization reference;
};

/// The first `dims` dimensions are the samples.
NormalizedTile by_samples(Replay& replay, size_t dims) {
  auto period = replay.input("input").shape();
  const auto rest = period.begin() + static_cast<ptrdiff_t>(dims);
  const int64_t width = c10::multiply_integers(rest, period.end());
  std::ranges::copy(replay.period({period.begin(), rest}, kNormalizedPerCall / width),
                    period.begin());
  Shape repeated(dims);
  std::iota(repeated.begin(), repeated.end(), 0);
  const Shape features(rest, period.end());
  return {
      period, features, repeated, {{width, c10::multiply_integers(period) / width}, {1, width}}};
}

NormalizedTile tile_of(Replay& replay) {
  const auto& input = replay.input("input");
  const auto name = replay.call.name();
  const size_t rank = input.shape().size();
  covers(input.is_floating() && input.spec->elements() > 0);
  if (name.starts_with("layer") || name.starts_with("rms")) {
    const size_t features = replay.integers("normalized_shape").size();
    covers(features <= rank);
    auto tile = by_samples(replay, rank - features);
    tile.reference.centred = name.starts_with("layer");
    return tile;
  }
  covers(rank >= 2);
  const int64_t positions = c10::multiply_integers(input.shape().begin() + 2, input.shape().end());
  if (name.starts_with("group")) {
    const int64_t groups = replay.integer("num_groups");
    covers(groups > 0 && input.size(1) % groups == 0);
    auto tile = by_samples(replay, 1);
    tile.channels = {input.size(1)};
    tile.reference.groups = {input.size(1) / groups * positions, tile.period[0] * groups};
    tile.reference.channels = {positions, input.size(1)};
    return tile;
  }
  NormalizedTile tile{
      input.shape(),
      replay.period({input.size(1)}, kNormalizedPerCall / (input.size(0) * positions))};
  tile.period[1] = tile.channels[0];
  tile.reference = {{positions, tile.period[1]}, {positions, tile.period[1]}};
  tile.reference.training = replay.integer("training") != 0;
  tile.reference.momentum = replay.number("momentum");
  return tile;
}

/// Equal terms round alike, so the errors of their sums grow with the repeats and not with the
/// root.
void allow_for_repeats(Expected& sums, const Array& counts, const Format& accumulator) {
  const double repeats = std::ranges::max(counts.values);
  if (repeats == 1) return;
  double partial = 0;
  for (const auto& x : sums.values) partial = std::max(partial, 2 * std::abs(x.value));
  const int64_t terms = counts.size() / sums.size();
  for (auto& x : sums.values)
    x.error +=
        repeats * kSigmas * std::sqrt(static_cast<double>(terms)) * accumulator.roundoff * partial;
}

void expect_gradients(Replay& replay, const NormalizedTile& tile,
                      const std::vector<Array>& operands, const Tensors& results) {
  const auto& input = replay.input("input");
  const auto solve = [&](const Array& incoming) {
    return replay
        .solve(input.dtype, operands, tile.period, tile.reference, ops::Library::kNone, &incoming)
        .gradients;
  };
  auto incoming = replay.input(workload::kGradient).values();
  auto gradients = solve(incoming);
  replay.expect("gradient of input", results.at(0), input.shape(), std::move(gradients[0]));
  // The parameters' gradients are linear in the incoming one.
  const auto counts = multiplicities(input.shape(), tile.period, tile.repeated);
  if (std::ranges::max(counts.values) > 1) {
    for (int64_t i = 0; i < incoming.size(); ++i) incoming[i] *= counts[i];
    gradients = solve(incoming);
  }
  for (size_t next = 1, operand = 1; operand <= Normalization::kBias; ++operand) {
    const std::string name = kParameters.at(operand - 1);
    const auto* parameter = replay.find(name);
    if (parameter == nullptr) continue;
    allow_for_repeats(gradients[operand], counts, accumulator_of(input.dtype));
    replay.expect("gradient of " + name, results.at(next++), parameter->shape(),
                  std::move(gradients[operand]));
  }
}

Verification check_normalization(Replay& replay) {
  auto tile = tile_of(replay);
  auto& input = replay.input("input");
  const auto& format = format_of(input.dtype);
  // Without one, releases take the epsilon of the dtype or that of its accumulator.
  if (!replay.find_number("eps")) replay.set("eps", {.real = 2 * format.accumulator().roundoff});

  tile.reference.eps = replay.number("eps");
  replay.draw(input, tile.period);
  if (replay.call.backward) replay.draw(replay.input(workload::kGradient), tile.period);
  for (const std::string name : kParameters) {
    auto* parameter = replay.find(name);
    if (parameter == nullptr) continue;
    replay.draw(*parameter, tile.channels,
                name == "running_var" ? ops::Domain::kPositive : ops::Domain::kAny);
    tile.reference.wide_parameters = parameter->dtype != input.dtype;
  }

  return [=, &replay, &input](const Tensors& results) {
    std::vector operands = {input.values()};
    for (const std::string name : kParameters) {
      const auto* parameter = replay.find(name);
      if (parameter != nullptr || !name.starts_with("running"))
        operands.push_back(parameter == nullptr ? Array(tile.channels, name == "weight" ? 1 : 0)
                                                : parameter->values());
    }
    if (replay.call.backward) return expect_gradients(replay, tile, operands, results);
    auto r = replay.solve(input.dtype, operands, tile.period, tile.reference);
    replay.expect("output", results.at(0), input.shape(), std::move(r.output));
    for (auto& [operand, values] : r.updates) {
      const auto& running = replay.input(kParameters.at(operand - 1));
      replay.expect(kParameters.at(operand - 1), running.tensor, running.shape(),
                    std::move(values));
    }
  };
}

const CheckerRegistration kNormalizations(
    {{"layer_norm layer_norm_backward rms_norm rms_norm_backward group_norm group_norm_backward "
      "batch_norm batch_norm_backward",
      check_normalization}});

}  // namespace
}  // namespace assay::replay
