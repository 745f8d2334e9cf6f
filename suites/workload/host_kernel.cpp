// The check of an operator that has no reference here: against the host's kernel in float64. Its
// bound is estimated from how far that result moves when the inputs move by a few roundings.
#include <ATen/core/dispatch/Dispatcher.h>

#include "harness/torch/dispatch/boxed_tensors.h"
#include "harness/torch/dispatch/dtype_names.h"
#include "harness/torch/dispatch/kernels.h"
#include "harness/torch/dispatch/operator_trace.h"
#include "reports/base/text.h"
#include "suites/workload/binding.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kDrawnPerInput = 1 << 18;
constexpr int64_t kMostHostElements = 1 << 25;
/// Each is tried in both directions, and moves an input by up to so many roundings.
constexpr int kPerturbations = 2;
constexpr double kPerturbedRoundings = 8;
constexpr double kSafetyFactor = 4;

bool has_tag(const Replay& replay, at::Tag tag) {
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(replay.schema.name().c_str(), replay.schema.overload_name().c_str())
      .hasTag(tag);
}

/// For any other, whole numbers may be indices or sizes that its kernels trust.
bool takes_any_whole_numbers(const Replay& replay) {
  constexpr std::array<std::string_view, 21> kNames = {
      "_unique2",     "aminmax", "argmax", "argmin", "bincount", "cumsum", "flip",
      "floor_divide", "histc",   "index",  "isin",   "max",      "min",    "nonzero",
      "prod",         "repeat",  "roll",   "sort",   "sum",      "topk",   "_to_copy"};
  return has_tag(replay, at::Tag::pointwise) || contains(kNames, replay.call.name());
}

bool has_several_right_results(const std::string& name) {
  return std::ranges::any_of(
      std::array{"_svd", "_eig", "_qr", "geqrf", "_lu", "_ldl", "_lstsq"},
      [&](const char* part) { return name.find(part) != std::string::npos; });
}

bool fits_the_host(Replay& replay) {
  int64_t elements = 0;
  for (const auto* input : replay.all_inputs()) elements += input->spec->elements();
  for (const auto& result : replay.call.results) elements += c10::multiply_integers(result.shape);
  return elements <= kMostHostElements;
}

Tensors compared(const Replay& replay, Tensors results) {
  if (!works_on_lists(replay)) results.resize(std::min<size_t>(results.size(), 1));
  std::erase_if(results, [](const at::Tensor& result) { return !result.defined(); });
  return results;
}

/// `change` gives the host's tensor for each floating-point input.
Tensors run_on_host(Replay& replay, bool in_fp64,
                    const std::function<at::Tensor(const at::Tensor&)>& change) {
  const Unobserved unobserved;
  Tensors written;
  auto arguments = replay.arguments(
      [&](const Input& input) {
        auto tensor = to_tensor(window_of(input.values(), input.shape()),
                                is_plain(input.dtype) ? input.dtype : at::kFloat);
        tensor = in_fp64 && input.is_floating() ? change(tensor.to(at::kDouble))
                                                : tensor.to(input.dtype);
        return input.is_written ? written.emplace_back(tensor) : tensor;
      },
      at::kCPU);
  if (const auto dtype = replay.schema.argumentIndexWithName("dtype");
      dtype && in_fp64 && at::isFloatingType(replay.result_dtype()))
    arguments[static_cast<size_t>(*dtype)] = at::kDouble;
  const auto results = caller_of(replay.schema)(std::move(arguments));
  return compared(replay, results.empty() ? written : results);
}

/// Of the narrowest dtype among the call's; 0 if it has none that rounds.
double coarsest_roundoff(Replay& replay) {
  auto dtypes = transformed(replay.all_inputs(), &Input::dtype);
  for (const auto& result : replay.call.results) dtypes.push_back(dtype_named(result.dtype));
  double roundoff = 0;
  for (const auto dtype : dtypes) {
    if (!is_plain(dtype)) throw Unchecked("there is no reference for its dtypes here", true);
    if (at::isFloatingType(dtype)) roundoff = std::max(roundoff, format_of(dtype).roundoff);
  }
  return roundoff;
}

double root_mean_square(const Expected& all, double Approx::* member) {
  double squares = 0;
  for (const auto& x : all.values) squares += std::isfinite(x.*member) ? x.*member * x.*member : 0;
  return std::sqrt(squares / static_cast<double>(std::max<int64_t>(all.size(), 1)));
}

/// `moved` has, as each error, how far the element has moved. `terms` is the length of any sum.
void widen(Expected& moved, at::ScalarType dtype, double roundoff, double terms) {
  const bool is_whole = !at::isFloatingType(dtype);
  const double usual_move = root_mean_square(moved, &Approx::error);
  const double of_sums = kSigmas * std::sqrt(terms) *
                         std::min(roundoff, format_of(at::kFloat).roundoff) *
                         root_mean_square(moved, &Approx::value);
  for (auto& x : moved.values) {
    // The host may have left an element unwritten.
    if (!std::isfinite(x.value + x.error) || (is_whole && x.error > 0)) {
      x = ops::undecided();
    } else if (!is_whole) {
      x.error =
          kSafetyFactor * (x.error + usual_move + of_sums + (2 * roundoff * std::abs(x.value)));
    }
  }
}

/// A resize computes its coordinates in fp32, and their errors move weight between neighbours.
void allow_for_coordinates(Expected& moved, Replay& replay) {
  int64_t longest = 1;
  for (const auto& shape : {moved.shape, replay.all_inputs().at(0)->shape()}) {
    for (const int64_t extent : shape) longest = std::max(longest, extent);
  }

  double largest = 0;
  for (const auto& x : moved.values) largest = std::fmax(largest, std::abs(x.value));
  for (auto& x : moved.values)
    x.error += 4 * format_of(at::kFloat).roundoff * static_cast<double>(longest) * largest;
}

std::vector<Expected> estimate(Replay& replay, double roundoff) {
  const auto exact = run_on_host(replay, true, std::identity());
  auto all = transformed(exact, [](const at::Tensor& result) { return exactly(to_array(result)); });
  for (int trial = 0; trial < 2 * kPerturbations; ++trial) {
    Random random(static_cast<uint64_t>(trial / 2), replay.ctx.id());
    const double size = (trial % 2 == 0 ? 1 : -1) * kPerturbedRoundings * roundoff;
    const auto others = run_on_host(replay, true, [&](const at::Tensor& tensor) {
      return to_tensor(
          to_array(tensor).map([&](double x) { return x * (1 + (size * random.uniform(-1, 1))); }),
          at::kDouble);
    });
    for (size_t k = 0; k < all.size(); ++k) {
      const auto other = to_array(others.at(k));
      if (other.shape != all[k].shape)
        throw Unchecked("its result's shape depends on how it rounds", true);
      for (int64_t i = 0; i < other.size(); ++i)
        all[k][i].error = std::max(std::abs(other[i] - all[k][i].value), all[k][i].error);
    }
  }
  double terms = 1;
  for (const auto* input : replay.all_inputs()) {
    for (const int64_t extent : input->shape())
      terms = std::max(terms, static_cast<double>(extent));
    if (!all.empty())
      terms = std::max(terms, static_cast<double>(input->spec->elements()) /
                                  static_cast<double>(all[0].size() + 1));
  }
  if (replay.call.name().find("upsample") != std::string::npos && !all.empty())
    allow_for_coordinates(all[0], replay);
  for (size_t k = 0; k < all.size(); ++k) widen(all[k], exact[k].scalar_type(), roundoff, terms);
  return all;
}

}  // namespace

bool works_on_lists(const Replay& replay) {
  return replay.schema.returns().empty() || replay.call.name().starts_with("_foreach_");
}

void draw_for_the_host(Replay& replay) {
  const auto inputs = replay.all_inputs();
  const auto is_whole = [](const Input* input) {
    return at::isIntegralType(input->dtype, /*includeBool=*/false);
  };
  if (std::ranges::any_of(inputs, is_whole) && !takes_any_whole_numbers(replay))
    throw Unchecked("no valid indices can be made for it", false);
  if (replay.call.backward) throw Unchecked("its reference does not cover these arguments", false);
  for (auto* input : inputs) {
    if (!input->tile) replay.draw(*input, replay.period(input->shape(), kDrawnPerInput));
  }
  if (!fits_the_host(replay)) return;
  try {
    run_on_host(replay, false, {});
  } catch (const c10::Error& error) {
    // A device might answer bad inputs with an assertion that spoils the process.
    if (!unimplemented_operator(error))
      throw Unchecked("the host's kernel refuses generated inputs: " +
                          first_line(error.what_without_backtrace()),
                      false);
  }
}

Verification check_against_host(Replay& replay) {
  draw_for_the_host(replay);
  if (!fits_the_host(replay)) throw Unchecked("it is too large for the host's kernel", true);
  if (has_tag(replay, at::Tag::nondeterministic_seeded))
    throw Unchecked("its result is random", true);
  if (has_several_right_results(replay.call.name()))
    throw Unchecked("it has more than one right result", true);
  const double roundoff = coarsest_roundoff(replay);
  if (replay.ctx.device().is_cpu() && roundoff <= format_of(at::kDouble).roundoff)
    throw Unchecked("the host's kernel is the one under test", true);
  try {
    return [&replay, expected = estimate(replay, roundoff)](const Tensors& all) {
      const auto results = compared(replay, all);
      for (size_t k = 0; k < expected.size(); ++k)
        replay.expect("output", results.at(k), expected[k].shape, expected[k]);
    };
  } catch (const c10::Error&) {
    throw Unchecked("the host has no float64 kernel for it", true);
  } catch (const NoReference&) {
    throw Unchecked("the recording ended before its first result", true);
  }
}

}  // namespace assay::replay
