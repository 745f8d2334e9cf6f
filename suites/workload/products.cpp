// Matrix products and convolutions. What is summed over never repeats.
#include "fixtures/operators/convolution_reference.h"
#include "fixtures/operators/product_reference.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kTermsPerCall = 1 << 21;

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

  return [=, &replay, &first, &second](const Tensors& results) {
    ops::MatrixProduct product{batch, rows, inner, period.back()};
    std::vector tiles = {first.values(), second.values()};
    if (addend != nullptr) {
      product.alpha = replay.number("alpha");
      product.beta = replay.number("beta");
      tiles.push_back(window_of(addend->values(), period));
    }
    replay.expect(
        "output", results.at(0), shape,
        replay
            .solve(first.dtype, std::move(tiles), period, product.reference(), ops::Library::kBlas)
            .output);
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

/// With fewer of those samples, groups and channels that the wanted result does not sum over.
ops::Convolution tile_of(ops::Convolution conv, Wanted wanted, const Replay& replay) {
  std::vector<int64_t*> free = {&conv.groups};
  if (wanted != Wanted::kWeightGradient) free.push_back(&conv.batch);
  if (conv.groups == 1 && wanted != Wanted::kOutput) free.push_back(&conv.inputs);
  if (conv.groups == 1 && wanted != Wanted::kInputGradient) free.push_back(&conv.outputs);
  const auto extents = transformed(free, [](int64_t* extent) { return std::exchange(*extent, 1); });
  const int64_t terms = conv.batch * conv.outputs * conv.inputs *
                        c10::multiply_integers(conv.narrow()) *
                        c10::multiply_integers(each(conv.dimensions, &ops::Sliding::kernel));
  const auto period = replay.period(extents, kTermsPerCall / std::max<int64_t>(terms, 1));
  for (size_t i = 0; i < free.size(); ++i) *free[i] = period[i];
  return conv;
}

Verification check_convolution(Replay& replay) {
  auto* incoming = replay.find("grad_output");
  const auto whole = convolution_of(replay);
  auto& input = replay.input("input");
  auto& weight = replay.input("weight");
  covers(input.shape() == input_shape(whole) && weight.shape() == weight_shape(whole) &&
         (incoming == nullptr || incoming->shape() == output_shape(whole)));
  std::array asked = {false, false, false};
  if (const auto* mask = replay.call.find("output_mask"); mask != nullptr && mask->list) {
    for (size_t i = 0; i < std::min(asked.size(), mask->list->size()); ++i)
      asked.at(i) = (*mask->list)[i].flag.value_or(false);
  }
  replay.rounds = asked[0] && (asked[1] || asked[2]) ? 2 : 1;
  const auto wanted = incoming == nullptr             ? Wanted::kOutput
                      : asked[0] && replay.round == 0 ? Wanted::kInputGradient
                                                      : Wanted::kWeightGradient;
  const auto conv = tile_of(whole, wanted, replay);
  const Shape channels = {conv.groups * conv.outputs};
  replay.draw(input, input_shape(conv));
  replay.draw(weight, weight_shape(conv));
  auto* bias = replay.find("bias");
  if (bias != nullptr) replay.draw(*bias, channels);
  if (incoming != nullptr) replay.draw(*incoming, output_shape(conv));

  return [=, &replay, &input, &weight](const Tensors& results) {
    auto r = replay.solve(
        input.dtype,
        {input.values(), weight.values(), bias == nullptr ? Array(channels) : bias->values()},
        output_shape(conv), conv, ops::Library::kDnn,
        incoming == nullptr ? nullptr : &incoming->values());
    if (wanted == Wanted::kOutput)
      return replay.expect("output", results.at(0), output_shape(whole), std::move(r.output));
    if (wanted == Wanted::kInputGradient)
      return replay.expect("gradient of input", results.at(0), input.shape(),
                           std::move(r.gradients[0]));
    if (asked[1])
      replay.expect("gradient of weight", results.at(1), weight.shape(), std::move(r.gradients[1]));
    if (asked[2])
      replay.expect("gradient of bias", results.at(2), {whole.groups * whole.outputs},
                    std::move(r.gradients[2]));
  };
}

const CheckerRegistration kProducts({{"mm addmm addmm_ bmm baddbmm baddbmm_", check_product},
                                     {"convolution convolution_backward", check_convolution}});

}  // namespace
}  // namespace assay::replay
