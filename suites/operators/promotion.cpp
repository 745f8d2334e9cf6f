// Operands of different dtypes: which one the result has, and that it is computed in that one.
#include <algorithm>

#include "fixtures/axes/dtypes.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

/// Each holds those before it of its kind, except where `common_dtype` says otherwise.
const std::vector kPromoted = {at::kBool, at::kByte, at::kChar,     at::kShort, at::kInt,
                               at::kLong, at::kHalf, at::kBFloat16, at::kFloat, at::kDouble};

enum class Partner : uint8_t { kTensor, kZeroDimensional, kNumber };
constexpr auto spellings(Partner /*tag*/) {
  return spelled("tensor", "zero_dimensional", "number");
}

enum class Mixing : uint8_t { kAdd, kMul, kDiv, kLess, kWhere, kMaximum, kCat };
constexpr auto spellings(Mixing /*tag*/) {
  return spelled("add", "mul", "div", "lt", "where", "maximum", "cat");
}

int kind_of(at::ScalarType dtype) {
  return dtype == at::kBool ? 0 : at::isFloatingType(dtype) ? 2 : 1;
}

/// PyTorch's documented rule. A single number counts only if it is of a higher kind.
at::ScalarType common_dtype(at::ScalarType first, at::ScalarType second, Partner partner) {
  if (partner != Partner::kTensor && kind_of(second) <= kind_of(first)) return first;
  if (partner == Partner::kNumber) return kind_of(second) == 2 ? at::kFloat : at::kLong;
  const auto [low, high] = std::minmax(first, second, [](auto a, auto b) {
    return std::ranges::find(kPromoted, a) < std::ranges::find(kPromoted, b);
  });
  if (low == at::kByte && high == at::kChar) return at::kShort;
  return low == at::kHalf && high == at::kBFloat16 ? at::kFloat : high;
}

at::Tensor mix(Mixing mixing, const at::Tensor& a, const at::Tensor& b,
               const std::optional<at::Scalar>& number) {
  const auto with = [&](const auto& other) {
    if (mixing == Mixing::kAdd) return a + other;
    if (mixing == Mixing::kMul) return a * other;
    if (mixing == Mixing::kDiv) return a / other;
    return mixing == Mixing::kLess ? a < other : at::where(a > 3, a, other);
  };
  if (mixing == Mixing::kMaximum) return at::maximum(a, b);
  if (mixing == Mixing::kCat) return at::cat({a, b}).slice(0, a.size(0));
  return number ? with(*number) : with(b);
}

Approx mixed(Mixing mixing, double a, double b, at::ScalarType dtype) {
  const auto in_dtype = [&](double x) {
    return at::isFloatingType(dtype) ? constant(x, format_of(dtype)) : Approx(x);
  };
  const auto [x, y] = std::pair(in_dtype(a), in_dtype(b));
  switch (mixing) {
    case Mixing::kAdd:
      return dtype == at::kBool ? max(x, y) : x + y;
    case Mixing::kMul:
      return x * y;
    case Mixing::kDiv:
      return x / y;
    case Mixing::kLess:
      return a < b ? 1 : 0;
    case Mixing::kWhere:
      return a > 3 ? x : y;
    default:
      return mixing == Mixing::kCat ? y : max(x, y);
  }
}

/// From 1 to 8, with `fraction` and every bit that a floating-point dtype has.
Array small_numbers(Random& random, const Shape& shape, at::ScalarType dtype, double fraction) {
  if (dtype == at::kBool) return fraction > 0 ? Array(shape, 1) : random.integers(shape, 0, 1);
  return random.integers(shape, 1, 7).map([&](double x) {
    return at::isFloatingType(dtype)
               ? format_of(dtype).round(x + fraction + random.uniform(0, 0.25))
               : x;
  });
}

// With a second operand of every dtype that the device has.
void promotion(Context& ctx, Mixing mixing, at::ScalarType first, Partner partner) {
  const auto& device = ctx.backend_info().device(ctx.indices().front());
  const std::map<at::ScalarType, Support> support = {
      {at::kHalf, device.fp16}, {at::kBFloat16, device.bf16}, {at::kDouble, device.fp64}};
  const Shape shape = {67};
  for (const auto second : kPromoted) {
    if (support.contains(second) && support.at(second) == Support::kNone) continue;
    const auto part = ctx.during(fmt::format("with {}", c10::toString(second)));
    const auto a = small_numbers(ctx.random(), shape, first, 0);
    const auto b =
        small_numbers(ctx.random(), partner == Partner::kTensor ? shape : Shape(), second, 0.5);
    auto dtype = common_dtype(first, second, partner);
    if (mixing == Mixing::kDiv && kind_of(dtype) < 2) dtype = at::kFloat;
    Expected expected(shape);
    for (int64_t i = 0; i < a.size(); ++i)
      expected[i] = mixed(mixing, a[i], b[i % b.size()], dtype);

    const auto result = mix(
        mixing, ctx.input("first", a, first), ctx.input("second", b, second),
        partner == Partner::kNumber ? std::optional(to_tensor(b, second).item()) : std::nullopt);

    if (ctx.expect_dtype("output", result, mixing == Mixing::kLess ? at::kBool : dtype))
      ctx.expect_close("output", result, expected);
  }
}
ASSAY_CASE(operators, promotion)
    .over(named_values<Mixing>("operator"), dtypes(kPromoted), named_values<Partner>("partner"))
    .where([](Mixing mixing, at::ScalarType, Partner partner) {
      return mixing < Mixing::kMaximum || partner == Partner::kTensor;
    })
    .from(Level::kStandard);

}  // namespace
}  // namespace assay::ops
