// Conversions between dtypes, which must round to nearest exactly, and fp8.
#include <algorithm>

#include "fixtures/axes/dtypes.h"
#include "fixtures/axes/fp8.h"
#include "fixtures/axes/layouts.h"
#include "fixtures/operators/values.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

const Shape kCastShape = {37, 67};

enum class Cast : uint8_t { kOrdinary, kTies, kSubnormal, kOverflow, kNonFinite };
constexpr auto spellings(Cast /*tag*/) {
  return spelled("ordinary", "ties", "subnormal", "overflow", "non_finite");
}

/// Halfway between two neighbours of `format` near `scale`, or just beside that.
double near_a_tie(Random& random, const Format& format, double scale) {
  const double value = format.round(scale * random.uniform(1, 2));
  const int exponent = std::max(std::ilogb(std::max(value, 1e-300)), format.min_exponent);
  const double half = std::ldexp(1.0, exponent - format.precision);
  const double beside = static_cast<double>(random.integer(-1, 1)) / 1024;
  return random.sign() * (value + (half * (1 + beside)));
}

/// Values that are hard to round to `narrow`.
Array hard_values(Random& random, Cast kind, const Format& narrow) {
  const double normal = std::ldexp(1.0, narrow.min_exponent);
  return Array(kCastShape).map([&](double /*unset*/) {
    switch (kind) {
      case Cast::kTies:
        return near_a_tie(random, narrow, std::ldexp(1.0, static_cast<int>(random.integer(-3, 3))));
      case Cast::kSubnormal:
        return near_a_tie(
            random, narrow,
            std::ldexp(normal, static_cast<int>(random.integer(-narrow.precision - 1, 0))));
      case Cast::kOverflow:
        return narrow.largest *
               (1 + (narrow.roundoff * static_cast<double>(random.integer(-8, 8)) / 4));
      case Cast::kNonFinite:
        return std::array<double, 4>{HUGE_VAL, -HUGE_VAL, NAN, 1}.at(random.bits() % 4);
      default:
        return random.uniform(-100, 100);
    }
  });
}

Axis<std::pair<Layout, Layout>> cast_layouts() {
  return {"layout",
          {{"contiguous", {Layout::kContiguous, Layout::kContiguous}},
           {"source_transposed", {Layout::kTransposed, Layout::kContiguous}},
           {"source_strided", {Layout::kStrided, Layout::kContiguous}, {}, Level::kStandard},
           {"target_gapped", {Layout::kContiguous, Layout::kGapped}, {}, Level::kStandard}}};
}

// Every value goes to the nearest one of the target's format, and a tie to the even one.
void cast(Context& ctx, at::ScalarType from, at::ScalarType to, Cast kind,
          const std::pair<Layout, Layout>& layouts) {
  const auto& target = format_of(to);
  auto values = hard_values(
      ctx.random(), kind, format_of(from).precision < target.precision ? format_of(from) : target);
  // LibTorch defines the way from float64 to 16 bits as leading through fp32.
  if (target.precision < 24)
    values = values.map([](double x) { return format_of(at::kFloat).round(x); });
  const GuardedTensor source(ctx, "source", values, from, layouts.first);
  const GuardedTensor copy(ctx, "target", Array(kCastShape, 77), to, layouts.second);
  const auto expected = exactly(source.values().map([&](double x) { return target.round(x); }));

  copy.tensor().copy_(source.tensor());

  ctx.expect_close("copy", copy.tensor(), expected, NonFinite::kExpected);
  ctx.expect_close("conversion", source.tensor().to(to), expected, NonFinite::kExpected);
  source.expect_unchanged(ctx);
  copy.expect_no_stray_write(ctx);
}
ASSAY_CASE(operators, cast)
    .over(floating_dtypes("from"), floating_dtypes("to"), named_values<Cast>("values"),
          cast_layouts())
    .where([](auto from, auto to, Cast, const auto&) { return from != to; })
    .sampled(3);

// A fraction is cut off on the way to an integer, and an integer is rounded on the way back.
void cast_integers(Context& ctx, at::ScalarType floating, at::ScalarType integer) {
  const auto fractions =
      ctx.input("fractions", ctx.random().uniform(kCastShape, integer == at::kByte ? 0 : -100, 100),
                floating);
  const auto integers = ctx.random().integers(kCastShape, 0, integer == at::kByte ? 255 : 60000);

  ctx.expect_close("to integers", fractions.to(integer),
                   exactly(to_array(fractions).map([](double x) { return std::trunc(x); })));
  ctx.expect_close("from integers", ctx.input("integers", integers, integer).to(floating),
                   exactly(integers.map([&](double x) { return format_of(floating).round(x); })));
}
ASSAY_CASE(operators, cast_integers)
    .over(floating_dtypes(), dtypes({at::kLong, at::kInt, at::kByte}, "integer"));

// The same for fp8, within its range: releases differ on what lies beyond.
void cast_fp8(Context& ctx, const Fp8& fp8, at::ScalarType dtype, Cast kind) {
  const auto wide = ctx.input("values", hard_values(ctx.random(), kind, fp8.format), dtype);
  const auto rounded = to_array(wide).map([&](double x) { return fp8.format.round(x); });

  ctx.skip_if_unimplemented([&] {
    ctx.expect_close("to fp8", wide.to(fp8.dtype).view(at::kByte),
                     exactly(rounded.map([&](double x) { return fp8.encode(x); })));
    ctx.expect_close("from fp8", fp8.on_device(ctx, "bytes", rounded).to(dtype), exactly(rounded));
  });
}
ASSAY_CASE(operators, cast_fp8)
    .over(fp8_formats(), training_dtypes(),
          named_values<Cast>("values", {Cast::kOrdinary, Cast::kTies, Cast::kSubnormal}))
    .from(Level::kStandard);

}  // namespace
}  // namespace assay::ops
