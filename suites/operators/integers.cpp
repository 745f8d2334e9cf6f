// Arithmetic on integers and truth values, over the whole range of each dtype.
#include <bit>

#include "fixtures/axes/dtypes.h"
#include "fixtures/operators/aten_call.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

using Integers = Grid<int64_t>;

/// What the second operand is.
enum class Second : uint8_t { kAny, kDivisor, kShift, kNone };

struct IntegerOperator {
  std::string with_tensor;
  std::string with_number;
  int64_t (*formula)(int64_t, int64_t);
  Second second = Second::kAny;
  bool takes_bool = false;
  bool compares = false;
  Options options;
};

/// Results wrap around, as in two's complement.
template <class Operation>
int64_t wrapping(int64_t a, int64_t b) {
  return static_cast<int64_t>(Operation()(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
}

template <class Relation>
int64_t holds(int64_t a, int64_t b) {
  return Relation()(a, b) ? 1 : 0;
}

int64_t floor_quotient(int64_t a, int64_t b) {
  return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
int64_t floor_remainder(int64_t a, int64_t b) {
  return a % b != 0 && (a < 0) != (b < 0) ? (a % b) + b : a % b;
}

Axis<IntegerOperator> integer_operators() {
  using enum Second;
  std::vector<Axis<IntegerOperator>::Entry> all;
  const auto add = [&](const std::string& name, int64_t (*formula)(int64_t, int64_t), Second second,
                       bool takes_bool = false, bool compares = false) {
    all.push_back(
        {name,
         {second == kNone ? name : name + ".Tensor", second == kNone ? "" : name + ".Scalar",
          formula, second, takes_bool, compares}});
    return &all.back().value;
  };
  const auto named = [](IntegerOperator* entry, const char* with_tensor, const char* with_number) {
    entry->with_tensor = with_tensor;
    entry->with_number = with_number;
    return entry;
  };
  add("add", wrapping<std::plus<>>, kAny);
  add("sub", wrapping<std::minus<>>, kAny);
  add("mul", wrapping<std::multiplies<>>, kAny, true);
  add("bitwise_and", wrapping<std::bit_and<>>, kAny, true);
  add("bitwise_or", wrapping<std::bit_or<>>, kAny, true);
  add("bitwise_xor", wrapping<std::bit_xor<>>, kAny, true);
  add("bitwise_not", [](int64_t a, int64_t) { return wrapping<std::minus<>>(-1, a); }, kNone, true);
  add("neg", [](int64_t a, int64_t) { return -a; }, kNone);
  add("abs", [](int64_t a, int64_t) { return std::abs(a); }, kNone);
  add("sign", [](int64_t a, int64_t) { return std::clamp<int64_t>(a, -1, 1); }, kNone, true);
  add("fmod", [](int64_t a, int64_t b) { return a % b; }, kDivisor);
  add("remainder", floor_remainder, kDivisor);
  add("eq", holds<std::equal_to<>>, kAny, true, true);
  add("ne", holds<std::not_equal_to<>>, kAny, true, true);
  add("lt", holds<std::less<>>, kAny, true, true);
  add("le", holds<std::less_equal<>>, kAny, true, true);
  add("gt", holds<std::greater<>>, kAny, true, true);
  add("ge", holds<std::greater_equal<>>, kAny, true, true);
  named(add(
            "maximum", [](int64_t a, int64_t b) { return std::max(a, b); }, kAny, true),
        "maximum", "");
  named(add(
            "minimum", [](int64_t a, int64_t b) { return std::min(a, b); }, kAny, true),
        "minimum", "");
  named(add("floor_divide", floor_quotient, kDivisor), "floor_divide", "floor_divide.Scalar");
  named(add(
            "div_trunc", [](int64_t a, int64_t b) { return a / b; }, kDivisor),
        "div.Tensor_mode", "div.Scalar_mode")
      ->options = {{"rounding_mode", "trunc"}};
  named(add(
            "left_shift",
            [](int64_t a, int64_t b) {
              return static_cast<int64_t>(static_cast<uint64_t>(a) << static_cast<uint64_t>(b));
            },
            kShift),
        "bitwise_left_shift.Tensor", "bitwise_left_shift.Tensor_Scalar");
  named(add(
            "right_shift",
            [](int64_t a, int64_t b) {
              return floor_quotient(a,
                                    static_cast<int64_t>(uint64_t{1} << static_cast<uint64_t>(b)));
            },
            kShift),
        "bitwise_right_shift.Tensor", "bitwise_right_shift.Tensor_Scalar");
  return {"operator", all};
}

bool has_sign(at::ScalarType dtype) { return dtype != at::kBool && dtype != at::kByte; }

int64_t magnitude_bits(at::ScalarType dtype) {
  return dtype == at::kBool
             ? 1
             : static_cast<int64_t>(8 * c10::elementSize(dtype)) - (has_sign(dtype) ? 1 : 0);
}

int64_t wrapped(int64_t x, at::ScalarType dtype) {
  const uint64_t sign = uint64_t{1} << static_cast<uint64_t>(magnitude_bits(dtype));
  const uint64_t magnitude = static_cast<uint64_t>(x) & (sign - 1);
  return static_cast<int64_t>(magnitude - (has_sign(dtype) ? static_cast<uint64_t>(x) & sign : 0));
}

/// Every number of significant bits is as likely as any other.
int64_t draw_integer(Random& random, at::ScalarType dtype, Second kind) {
  if (kind == Second::kShift) return random.integer(0, magnitude_bits(dtype) - 1);
  const auto bits = static_cast<uint64_t>(random.integer(1, magnitude_bits(dtype)));
  const auto magnitude = std::max<int64_t>(static_cast<int64_t>(random.bits() >> (64 - bits)),
                                           kind == Second::kDivisor ? 1 : 0);
  return has_sign(dtype) && random.sign() < 0 ? -magnitude : magnitude;
}

/// An int64 as two int32, which a double holds.
Array halves_of(const Integers& numbers) {
  auto shape = numbers.shape;
  shape.back() *= 2;
  Array halves(shape);
  for (int64_t i = 0; i < halves.size(); ++i)
    halves[i] =
        std::bit_cast<std::array<int32_t, 2>>(numbers[i / 2]).at(static_cast<size_t>(i % 2));
  return halves;
}

Array as_doubles(const Integers& numbers) {
  return numbers.map([](int64_t x) { return static_cast<double>(x); });
}

at::Tensor integer_tensor(Context& ctx, const char* name, const Integers& numbers,
                          at::ScalarType dtype) {
  if (dtype != at::kLong) return ctx.input(name, as_doubles(numbers), dtype);
  return to_tensor(halves_of(numbers), at::kInt).view(at::kLong).to(ctx.device());
}

// Every result is exact, whether the second operand is a tensor, a row or a number.
void integers(Context& ctx, const IntegerOperator& op, at::ScalarType dtype) {
  const auto draw = [&](const Shape& shape, Second kind) {
    return Integers(shape).map(
        [&](int64_t /*unset*/) { return draw_integer(ctx.random(), dtype, kind); });
  };
  const auto result_dtype = op.compares ? at::kBool : dtype;
  for (const auto& shape : std::vector<Shape>{{5, 131}, {131}, {}}) {
    if (shape.empty() && op.with_number.empty()) continue;
    const auto part = ctx.during(fmt::format("second operand of {} dimensions", shape.size()));
    auto first = draw({5, 131}, Second::kAny);
    const auto second = draw(shape, op.second);
    Integers expected(first.shape);
    for (int64_t i = 0; i < first.size(); ++i) {
      const int64_t other = second[i % second.size()];
      // Equal operands, and ones that differ in their last bit only.
      if (i % 5 < 2) first[i] = other - (i % 5 == 1 ? std::clamp<int64_t>(other, -1, 1) : 0);
      expected[i] = wrapped(op.formula(first[i], other), result_dtype);
    }
    Problem problem{shape.empty() ? op.with_number : op.with_tensor, {{"self"}}, op.options};
    std::vector operands = {integer_tensor(ctx, "self", first, dtype)};
    if (shape.empty()) {
      problem.options["other"] =
          dtype == at::kBool ? c10::IValue(second[0] != 0) : c10::IValue(second[0]);
    } else if (op.second != Second::kNone) {
      problem.options["other"] = integer_tensor(ctx, "other", second, dtype);
    }

    const auto result = call_problem(problem, operands).front();

    if (!ctx.expect_dtype("output", result, result_dtype)) return;
    const bool halved = result_dtype == at::kLong;
    ctx.expect_close("output", halved ? result.cpu().view(at::kInt) : result,
                     exactly(halved ? halves_of(expected) : as_doubles(expected)));
  }
}
ASSAY_CASE(operators, integers)
    .over(integer_operators(),
          dtypes({at::kLong, at::kInt, at::kShort, at::kChar, at::kByte, at::kBool}))
    .where([](const IntegerOperator& op, at::ScalarType dtype) {
      return op.takes_bool || dtype != at::kBool;
    })
    .from(Level::kStandard);

}  // namespace
}  // namespace assay::ops
