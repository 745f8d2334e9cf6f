// Operators that make a tensor from numbers, and those that tell of a tensor's shape.
#include <numbers>

#include "fixtures/axes/dtypes.h"
#include "fixtures/operators/aten_call.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

/// More than bf16 and fp16 can count.
constexpr int64_t kMadeElements = 2311;

struct Factory {
  at::Tensor (*make)(const at::Tensor& like);  ///< `like` has kMadeElements.
  double (*element)(double index);
  /// If it is not exact: its elements have the error of a few steps on numbers of this size.
  double scale = 0;
};

Axis<Factory> factories() {
  const auto zero = [](double) { return 0.0; };
  const auto one = [](double) { return 1.0; };
  const auto three = [](double) { return 3.0; };
  constexpr double kLast = kMadeElements - 1;
  return {
      "factory",
      {{"zeros", {[](auto& t) { return at::zeros(t.sizes(), t.options()); }, zero}},
       {"zeros_like", {[](auto& t) { return at::zeros_like(t); }, zero}},
       {"new_zeros", {[](auto& t) { return t.new_zeros(t.sizes()); }, zero}},
       {"ones", {[](auto& t) { return at::ones(t.sizes(), t.options()); }, one}},
       {"ones_like", {[](auto& t) { return at::ones_like(t); }, one}},
       {"full", {[](auto& t) { return at::full(t.sizes(), 3, t.options()); }, three}},
       {"full_like", {[](auto& t) { return at::full_like(t, 3); }, three}},
       {"scalar_tensor",
        {[](auto& t) { return at::scalar_tensor(3, t.options()).expand(t.sizes()); }, three}},
       {"eye",
        {[](auto& t) { return at::eye(35, 67, t.options()).flatten().slice(0, 0, kMadeElements); },
         [](double i) { return std::fmod(i, 68) == 0 ? 1.0 : 0.0; }}},
       {"eye_square",
        {[](auto& t) { return at::eye(49, t.options()).flatten().slice(0, 0, kMadeElements); },
         [](double i) { return std::fmod(i, 50) == 0 ? 1.0 : 0.0; }}},
       {"arange",
        {[](auto& t) { return at::arange(kMadeElements, t.options()); },
         [](double i) { return i; }}},
       {"arange_from",
        {[](auto& t) { return at::arange(-5, kMadeElements - 5, t.options()); },
         [](double i) { return i - 5; }}},
       {"arange_down",
        {[](auto& t) { return at::arange(7, 7 - (3 * kMadeElements), -3, t.options()); },
         [](double i) { return 7 - (3 * i); }}},
       {"arange_fractions",
        {[](auto& t) { return at::arange(0.5, 0.45 + (0.1 * kMadeElements), 0.1, t.options()); },
         [](double i) { return 0.5 + (0.1 * i); }, 0.1 * kMadeElements}},
       {"linspace",
        {[](auto& t) { return at::linspace(-1, 2, kMadeElements, t.options()); },
         [](double i) { return (3 * i / kLast) - 1; }, 3}},
       {"hann_window",
        {[](auto& t) { return at::hann_window(kMadeElements, t.options()); },
         [](double i) { return (1 - std::cos(2 * std::numbers::pi * i / kMadeElements)) / 2; },
         std::numbers::pi}}}};
}

// A whole number is exact while the dtype can count that far. Beyond, a kernel may round the start
// of a vector and then each element.
void factory(Context& ctx, const Factory& made, at::ScalarType dtype) {
  constexpr double kSteps = 4;
  const auto like = ctx.input("like", Array({kMadeElements}, 7), dtype);
  const auto& format = format_of(at::isFloatingType(dtype) ? dtype : at::kDouble);
  Expected expected({kMadeElements});
  for (double i = 0; auto& x : expected.values) {
    x = {made.element(i++), kSteps * format.roundoff * made.scale};
    if (std::abs(x.value) > 1 / format.roundoff) x = x.rounded(format).rounded(format);
  }

  ctx.skip_if_unimplemented([&] {
    const auto result = made.make(like);
    ctx.expect_equal("device", result.device(), like.device());
    if (ctx.expect_dtype("output", result, dtype)) ctx.expect_close("output", result, expected);
  });
}
ASSAY_CASE(operators, factory)
    .over(factories(),
          dtypes({at::kFloat, at::kBFloat16, at::kHalf, at::kDouble, at::kLong, at::kInt}))
    .where([](const Factory& made, at::ScalarType dtype) {
      return made.scale == 0 || at::isFloatingType(dtype);
    })
    .from(Level::kStandard);

// Tensors that are not filled have the shape that was asked for, and hold what is put into them.
void unfilled(Context& ctx, at::ScalarType dtype) {
  const Shape shape = {5, 13};
  const auto values = ctx.input("values", ctx.random().integers(shape, -100, 100), dtype);
  const auto options = values.options();
  for (const auto& [name, tensor] : std::vector<std::pair<std::string, at::Tensor>>{
           {"empty", at::empty(shape, options)},
           {"empty_like", at::empty_like(values)},
           {"new_empty", values.new_empty(shape)},
           {"empty_strided", at::empty_strided(shape, {1, 7}, options)},
           {"new_empty_strided", values.new_empty_strided(shape, {26, 2})}}) {
    ctx.expect_same(name, tensor.copy_(values), values);
  }
  const auto grown = values.clone();
  grown.resize_({500, 13});
  ctx.expect_equal("shape after resize_", grown.sizes().vec(), {500, 13});
  ctx.expect_same("elements after resize_", grown.slice(0, 0, 5), values);
  ctx.expect_equal("item", values[3][11].item<double>(), to_array(values)[(3 * 13) + 11]);
}
ASSAY_CASE(operators, unfilled)
    .over(dtypes({at::kFloat, at::kBFloat16, at::kHalf, at::kLong}))
    .from(Level::kStandard);

// Exported graphs ask for these through the dispatcher.
void geometry(Context& ctx) {
  const auto view = ctx.input("self", Array({5, 13}), at::kFloat).slice(1, 2, 9);
  const auto expect = [&](const char* operation, std::vector<c10::IValue> arguments,
                          int64_t expected) {
    arguments.insert(arguments.begin(), view);
    ctx.expect_equal(operation, call_aten_for_number(operation, arguments), expected);
  };
  expect("sym_size.int", {-1}, 7);
  expect("sym_numel", {}, 35);
  expect("sym_stride.int", {0}, view.stride(0));
  expect("sym_storage_offset", {}, view.sym_storage_offset().expect_int());
  if (has_operator("sym_is_contiguous"))
    expect("sym_is_contiguous", {at::MemoryFormat::Contiguous}, view.is_contiguous() ? 1 : 0);
}
ASSAY_CASE(operators, geometry).from(Level::kStandard);

}  // namespace
}  // namespace assay::ops
