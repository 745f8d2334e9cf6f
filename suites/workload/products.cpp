// Matrix products and convolutions. What is summed over never repeats.
#include "fixtures/operators/convolution_reference.h"
#include "fixtures/operators/product_reference.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kTermsPerCall = 1 << 21;

/// With TF32 or with partial sums in 16 bits, the bound of a long sum could hide a wrong block. So
/// there is a second round, in which about so many terms are 1 or -1, and any order of them is
/// exact.
constexpr double kWholeTerms = 128;
constexpr int64_t kPixelsPerPart = 1 << 20;
/// An image cannot repeat, because of its borders. These keep its reference within a case's
/// deadline.
constexpr int64_t kMostConvolutionTerms = 1 << 29;
constexpr int64_t kMostTaps = 1 << 25;
constexpr const char* kOnSigns = "on values of 0, 1 and -1";

void fill_with_signs(Replay& replay, Input& input, double share) {
  auto& random = replay.ctx.random();
  replay.fill(input, random.uniform(input.values().shape, 0, 1).map([&](double x) {
    return x < share ? random.sign() : 0;
  }));
}

Verification check_product(Replay& replay) {
  const auto& declared = replay.schema.arguments();
  const bool adds = replay.schema.argumentIndexWithName("beta").has_value();
  auto& first = replay.input(declared.at(adds ? 1 : 0).name());
  auto& second = replay.input(declared.at(adds ? 2 : 1).name());
  const size_t rank = first.shape().size();
  covers(first.is_floating() && (rank == 2 || rank == 3) && second.shape().size() == rank);
  const int64_t inner = first.size(-1);
  auto shape = first.shape();
  shape.back() = second.size(-1);
  const auto period = replay.period(shape, kTermsPerCall / std::max<int64_t>(inner, 1));
  const int64_t batch = rank == 3 ? period.front() : 1;
  const int64_t rows = period[rank - 2];
  replay.draw(first, {batch, rows, inner});
  replay.draw(second, {batch, inner, period.back()});
  auto* addend = adds ? &replay.input("self") : nullptr;
  if (addend != nullptr) replay.draw(*addend, period);
  if (replay.is_lenient() && !replay.has_real_values()) replay.rounds = 2;
  const bool is_whole = replay.round == 1;
  if (is_whole) {
    fill_with_signs(replay, first, 1);
    fill_with_signs(replay, second, kWholeTerms / static_cast<double>(inner));
    if (addend != nullptr) fill_with_signs(replay, *addend, 1);
  }

  return [=, &replay, &first, &second](const Tensors& results) {
    ops::MatrixProduct product{batch, rows, inner, period.back()};
    std::vector tiles = {first.values(), second.values()};
    if (addend != nullptr) {
      product.alpha = replay.number("alpha");
      product.beta = replay.number("beta");
      tiles.push_back(window_of(addend->values(), period));
    }
    const auto reference = [&](ops::Reference& r) {
      r.whole = is_whole;
      product.reference()(r);
    };
    auto r = replay.solve(first.dtype, std::move(tiles), period, reference, ops::Library::kBlas);
    std::optional<Context::Part> part;
    if (is_whole) part.emplace(replay.ctx, kOnSigns);
    replay.expect("output", results.at(0), shape, std::move(r.output));
  };
}

enum class Wanted : uint8_t { kOutput, kInputGradient, kWeightGradient };

/// The whole convolution, from its arguments.
ops::Convolution convolution_of(Replay& replay) {
  const auto& input = replay.input("input");
  const auto& weight = replay.input("weight");
  const int64_t groups = replay.integer("groups");
  const size_t dims = input.shape().size();
  covers(input.is_floating() && dims > 2 && weight.shape().size() == dims && groups > 0 &&
         input.spec->elements() > 0 && weight.spec->elements() > 0);
  const bool transposed = replay.integer("transposed") != 0;
  ops::Convolution conv{{},
                        {},
                        transposed,
                        input.size(0),
                        groups,
                        input.size(1) / groups,
                        transposed ? weight.size(1) : weight.size(0) / groups};
  const auto along = [&](const char* name, size_t dim) {
    const auto all = replay.integers(name, dims - 2);
    covers(all.size() == dims - 2);
    return all[dim - 2];
  };
  for (size_t dim = 2; dim < dims; ++dim) {
    const auto& sliding = conv.dimensions.emplace_back(ops::Sliding{
        weight.shape()[dim], along("stride", dim), along("padding", dim), along("dilation", dim)});
    covers(sliding.stride > 0 && sliding.padding >= 0 && sliding.dilation > 0);
    const int64_t size = input.shape()[dim];
    conv.wide.push_back(transposed ? ((size - 1) * sliding.stride) - (2 * sliding.padding) +
                                         sliding.span() + along("output_padding", dim)
                                   : size);
    covers(conv.wide.back() + (2 * sliding.padding) >= sliding.span());
  }
  return conv;
}

Shape input_shape(const ops::Convolution& conv) {
  return ops::with_leading(conv.batch, conv.groups * conv.inputs,
                           conv.transposed ? conv.narrow() : conv.wide);
}

Shape output_shape(const ops::Convolution& conv) {
  return ops::with_leading(conv.batch, conv.groups * conv.outputs,
                           conv.transposed ? conv.wide : conv.narrow());
}

Shape weight_shape(const ops::Convolution& conv) {
  const auto kernel = each(conv.dimensions, &ops::Sliding::kernel);
  return conv.transposed ? ops::with_leading(conv.groups * conv.inputs, conv.outputs, kernel)
                         : ops::with_leading(conv.groups * conv.outputs, conv.inputs, kernel);
}

int64_t taps_of(const ops::Convolution& conv) {
  return c10::multiply_integers(conv.narrow()) *
         c10::multiply_integers(each(conv.dimensions, &ops::Sliding::kernel));
}

/// With fewer of those samples, groups and channels that the wanted result does not sum over.
ops::Convolution tile_of(ops::Convolution conv, Wanted wanted, const Replay& replay) {
  std::vector<int64_t*> free = {&conv.groups};
  if (wanted != Wanted::kWeightGradient) free.push_back(&conv.batch);
  if (conv.groups == 1 && wanted != Wanted::kOutput) free.push_back(&conv.inputs);
  if (conv.groups == 1 && wanted != Wanted::kInputGradient) free.push_back(&conv.outputs);
  const auto extents = transformed(free, [](int64_t* extent) { return std::exchange(*extent, 1); });
  const int64_t terms = conv.batch * conv.outputs * conv.inputs * taps_of(conv);
  auto period = replay.period(extents, kTermsPerCall / std::max<int64_t>(terms, 1));
  for (size_t i = period.size(); i-- > 0 && !replay.has_real_values();) {
    if (c10::multiply_integers(period) > kMostConvolutionTerms / terms) period[i] = 1;
  }
  for (size_t i = 0; i < free.size(); ++i) *free[i] = period[i];
  return conv;
}

/// How many terms each element of the wanted result has, at most.
int64_t terms_of(const ops::Convolution& conv, Wanted wanted) {
  if (wanted == Wanted::kWeightGradient) return conv.batch * c10::multiply_integers(conv.narrow());
  return (wanted == Wanted::kOutput ? conv.inputs : conv.outputs) *
         c10::multiply_integers(each(conv.dimensions, &ops::Sliding::kernel));
}

/// The tile, and what is known of its values.
struct ConvolutionTile : ops::Convolution {
  bool is_whole = false;  ///< Its partial sums are whole numbers that every format holds.
};

/// For `count` samples of the tile, from `first` on.
ops::Reference solve_samples(Replay& replay, ConvolutionTile conv, int64_t first, int64_t count) {
  conv.batch = count;
  const auto& input = replay.input("input");
  const auto* bias = replay.find("bias");
  const auto* incoming = replay.find("grad_output");
  const auto gradient =
      incoming == nullptr ? Array() : window_of(incoming->values(), output_shape(conv), 0, first);
  const auto reference = [&](ops::Reference& r) {
    r.reduced = r.reduced && !conv.is_whole;
    conv(r);
  };
  return replay.solve(
      input.dtype,
      {window_of(input.values(), input_shape(conv), 0, first), replay.input("weight").values(),
       bias == nullptr ? Array({conv.groups * conv.outputs}) : bias->values()},
      output_shape(conv), reference, ops::Library::kDnn, incoming == nullptr ? nullptr : &gradient);
}

/// Of the weight and the bias. A large batch is taken in parts, to spare the host's memory.
std::vector<Expected> parameter_gradients(Replay& replay, const ConvolutionTile& conv) {
  const int64_t pixels =
      conv.groups * std::max(conv.inputs, conv.outputs) * c10::multiply_integers(conv.wide);
  const int64_t samples = std::clamp<int64_t>(kPixelsPerPart / pixels, 1, conv.batch);
  auto all = solve_samples(replay, conv, 0, samples).gradients;
  all.erase(all.begin());
  for (int64_t first = samples; first < conv.batch; first += samples) {
    const auto part =
        solve_samples(replay, conv, first, std::min(samples, conv.batch - first)).gradients;
    for (size_t k = 0; k < all.size(); ++k) {
      for (int64_t i = 0; i < all[k].size(); ++i) all[k][i] = all[k][i] + part[k + 1][i];
    }
  }
  // A kernel may add every term to one sum, which grows larger than that of any part.
  const auto terms = static_cast<double>(terms_of(conv, Wanted::kWeightGradient));
  for (auto& gradient : all) {
    for (int64_t i = 0; samples < conv.batch && i < gradient.size(); ++i)
      gradient[i].error += kSigmas * std::sqrt(terms) *
                           accumulator_of(replay.input("input").dtype).roundoff *
                           std::abs(gradient[i].value);
  }
  return all;
}

void verify_convolution(Replay& replay, const ops::Convolution& whole, const ConvolutionTile& conv,
                        Wanted wanted, const Tensors& results) {
  if (!replay.has_real_values() &&
      (taps_of(conv) > kMostTaps ||
       taps_of(conv) > kMostConvolutionTerms / (conv.batch * conv.inputs * conv.outputs)))
    throw Unchecked("its reference would take too long", false);
  std::optional<Context::Part> part;
  if (conv.is_whole) part.emplace(replay.ctx, kOnSigns);
  if (wanted == Wanted::kOutput)
    return replay.expect("output", results.at(0), output_shape(whole),
                         solve_samples(replay, conv, 0, conv.batch).output);
  if (wanted == Wanted::kInputGradient)
    return replay.expect("gradient of input", results.at(0), input_shape(whole),
                         solve_samples(replay, conv, 0, conv.batch).gradients[0]);
  const auto gradients = parameter_gradients(replay, conv);
  if (replay.asks_for(1))
    replay.expect("gradient of weight", results.at(1), weight_shape(whole), gradients[0]);
  if (replay.asks_for(2))
    replay.expect("gradient of bias", results.at(2), {whole.groups * whole.outputs}, gradients[1]);
}

Verification check_convolution(Replay& replay) {
  auto* incoming = replay.find("grad_output");
  const auto whole = convolution_of(replay);
  auto& input = replay.input("input");
  auto& weight = replay.input("weight");
  covers(input.shape() == input_shape(whole) && weight.shape() == weight_shape(whole) &&
         (incoming == nullptr || incoming->shape() == output_shape(whole)));
  const std::array asked = {replay.asks_for(0), replay.asks_for(1), replay.asks_for(2)};
  const int kinds = incoming != nullptr && asked[0] && (asked[1] || asked[2]) ? 2 : 1;
  auto& sparse = incoming == nullptr ? input : *incoming;
  const bool takes_signs =
      replay.is_lenient() && !replay.has_real_values() && !contains(sparse.spec->strides, 0);
  replay.rounds = takes_signs ? 2 * kinds : kinds;
  const auto wanted = incoming == nullptr                     ? Wanted::kOutput
                      : asked[0] && replay.round % kinds == 0 ? Wanted::kInputGradient
                                                              : Wanted::kWeightGradient;
  const ConvolutionTile conv{tile_of(whole, wanted, replay), replay.round >= kinds};
  const Shape channels = {conv.groups * conv.outputs};
  replay.draw(input, input_shape(conv));
  replay.draw(weight, weight_shape(conv));
  auto* bias = replay.find("bias");
  if (bias != nullptr) replay.draw(*bias, channels);
  if (incoming != nullptr) replay.draw(*incoming, output_shape(conv));
  if (conv.is_whole) {
    const double share = kWholeTerms / static_cast<double>(terms_of(conv, wanted));
    for (auto* own : replay.all_inputs()) fill_with_signs(replay, *own, own == &sparse ? share : 1);
  }

  return [=, &replay](const Tensors& results) {
    verify_convolution(replay, whole, conv, wanted, results);
  };
}

const CheckerRegistration kProducts({{"mm addmm addmm_ bmm baddbmm baddbmm_", check_product},
                                     {"convolution convolution_backward", check_convolution}});

}  // namespace
}  // namespace assay::replay
