// Products of fp8 matrices, with their scales.
#include "fixtures/axes/fp8.h"

#include <numeric>

#include "fixtures/axes/dtypes.h"
#include "fixtures/operators/matrices.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

// Each of the 255 scales of the MX formats is a power of two.
void cast_mx_scales(Context& ctx) {
  Array codes({255});
  std::iota(codes.values.begin(), codes.values.end(), 0);
  ctx.skip_if_unimplemented([&] {
    const auto scales =
        ctx.input("codes", codes, at::kByte).view(at::kFloat8_e8m0fnu).to(at::kFloat);
    ctx.expect_close("from e8m0", scales,
                     codes.map([](double code) { return Approx(std::exp2(code - 127)); }));
    ctx.expect_close("to e8m0", scales.to(at::kFloat8_e8m0fnu).view(at::kByte), exactly(codes));
  });
}
ASSAY_CASE(operators, cast_mx_scales).from(Level::kStandard);

// The product of fp8 matrices, times both scales. The sums are small enough to be exact in the
// short accumulators of fp8 tensor cores.
void scaled_mm(Context& ctx, const Fp8& first, at::ScalarType dtype, int64_t size) {
  constexpr int64_t kColumns = 48;
  const auto a = ctx.random().integers({size, 2 * size}, -2, 2);
  const auto b = ctx.random().integers({kColumns, 2 * size}, -2, 2);
  Expected expected({size, kColumns});
  for (int64_t out = 0; out < expected.size(); ++out) {
    double sum = 0;
    for (int64_t k = 0; k < 2 * size; ++k)
      sum += a[(out / kColumns * 2 * size) + k] * b[(out % kColumns * 2 * size) + k];
    expected[out] = format_of(dtype).round(sum * 0.25 * 2);
  }
  const auto scale = [&](double value) { return ctx.input("scale", Array({}, value), at::kFloat); };

  const auto multiply = [&] {
    return at::_scaled_mm(first.on_device(ctx, "a", a), kE4m3.on_device(ctx, "b", b).t(),
                          scale(0.25), scale(2), {}, {}, dtype);
  };
  const auto check = [&] {
    ctx.skip_if_unimplemented([&] { ctx.expect_close("product", multiply(), expected); });
  };

  // LibTorch's own accelerators declare where they lack it. A processor with AMX leaves it to
  // oneDNN, which has none if it is held to older instructions.
  if (!ctx.backend_info().external && ctx.backend_info().is_accelerator()) return check();
  ctx.skip_if_refused(check, multiply, [&] {
    at::mm(ctx.input("a", a, at::kFloat), ctx.input("b", b, at::kFloat).t());
  });
}
ASSAY_CASE(operators, scaled_mm)
    .over(fp8_formats(), training_dtypes(), numbers<int64_t>("size", {16, 144}))
    .from(Level::kStandard);

/// The rows and the columns of an operand that share one scale.
struct Scaling {
  int64_t first_rows;
  int64_t second_rows;
  int64_t inner;
  bool mx = false;
};

/// Powers of two, each for `height` rows and `width` columns of a matrix of this shape.
Array draw_scales(Random& random, const Shape& shape, int64_t height, int64_t width) {
  return random.integers({shape[0] / height, shape[1] / width}, -1, 1).map([](double x) {
    return std::exp2(x);
  });
}

/// Of the matrix whose elements have these scales.
Array scaled_by(Array matrix, const Array& scales) {
  const int64_t columns = matrix.shape[1];
  for (int64_t i = 0; i < matrix.size(); ++i)
    matrix[i] *= scales[(i / columns * scales.shape[0] / matrix.shape[0] * scales.shape[1]) +
                        (i % columns * scales.shape[1] / columns)];
  return matrix;
}

// The same with a scale for each row, for blocks as DeepSeek has them, or for every 32 elements, as
// in MX. Vendors lay the scales of MX out differently within 128 rows, so those rows have the same.
void block_scaled_mm(Context& ctx, const Scaling& scaling) {
  const int64_t inner = scaling.mx ? 128 : 512;
  const auto a = ctx.random().integers({256, inner}, -1, 1);
  const auto b = ctx.random().integers({384, inner}, -1, 1);
  const auto a_scales = draw_scales(ctx.random(), a.shape, scaling.first_rows, scaling.inner);
  const auto b_scales = draw_scales(ctx.random(), b.shape, scaling.second_rows, scaling.inner);
  const Reference exact{
      .format = format_of(at::kBFloat16), .accumulator = format_of(at::kFloat), .whole = true};
  const auto expected =
      matrix_product(exact, exactly(scaled_by(a, a_scales)), transposed(scaled_by(b, b_scales)));

  const auto for_mx = [&](const Array& scales) {
    const auto codes = scaled_by(Array({scales.shape[0] * 128, scales.shape[1]}, 1), scales);
    return ctx.input("scales", codes.map([](double x) { return std::log2(x) + 127; }), at::kByte)
        .view(at::kFloat8_e8m0fnu);
  };
  const auto multiply = [&] {
    const auto first = scaling.mx ? for_mx(a_scales)
                       : a_scales.shape[1] == 1
                           ? ctx.input("a_scales", a_scales, at::kFloat)
                           : ctx.input("a_scales", transposed(a_scales), at::kFloat).t();
    const auto second =
        scaling.mx ? for_mx(b_scales) : ctx.input("b_scales", b_scales, at::kFloat).t();
    return at::_scaled_mm(kE4m3.on_device(ctx, "a", a), kE4m3.on_device(ctx, "b", b).t(), first,
                          second, {}, {}, at::kBFloat16);
  };
  // Which of them there are depends on the device, on its libraries and on the release.
  ctx.skip_if_refused(
      [&] { ctx.expect_close("product", multiply(), expected); }, multiply,
      [&] { at::mm(ctx.input("a", a, at::kFloat), ctx.input("b", b, at::kFloat).t()); });
}
ASSAY_CASE(operators, block_scaled_mm)
    .over(Axis<Scaling>(
        "scales", {{"rows", {1, 1, 512}}, {"blocks", {1, 128, 128}}, {"mx", {128, 128, 32, true}}}))
    .run_if({.bf16 = true})
    .from(Level::kStandard);

}  // namespace
}  // namespace assay::ops
