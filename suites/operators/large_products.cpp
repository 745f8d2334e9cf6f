// Products that cover several tiles, and products in groups, as in a mixture of experts.
#include "fixtures/operators/matrices.h"
#include "fixtures/operators/table.h"
#include "reports/base/lists.h"

namespace assay::ops {
namespace {

/// Operand 1 is `weight`, which is transposed, or `mat2`. Operand 2 is a row to add.
void multiply_tiles(Reference& r, int64_t batch, const Extents& extents, bool is_weight) {
  const auto [rows, columns, inner] = extents;
  for (int64_t z = 0; z < batch; ++z) {
    const auto first = matrix_at(r.inputs[0], z, {rows, inner});
    const auto second =
        is_weight ? transposed(r.inputs[1]) : matrix_at(r.inputs[1], z, {inner, columns});
    set_matrix(r.output, z, matrix_product(r, exactly(first), second));
    if (!r.backward) continue;
    const auto incoming = matrix_at(r.incoming, z, {rows, columns});
    const auto by_second = matrix_product(r, exactly(transposed(first)), incoming);
    set_matrix(r.gradients[0], z, matrix_product(r, exactly(incoming), transposed(second)));
    set_matrix(r.gradients[1], z, is_weight ? transposed(by_second) : by_second);
  }
  if (r.inputs.size() < 3) return;
  for (int64_t i = 0; auto& x : r.output.values)
    x = x.rounded(r.format) + r.narrow(2, i++ % columns);
  set_matrix(r.gradients[2], 0, matrix_product(r, Expected({1, rows}, 1), r.incoming));
}

/// The extents are the rows, the columns and the inner dimension.
Problem tiled_product(const Setup& s) {
  const int64_t batch = s.is("bmm") ? 2 : 1;
  const Extents extents = {(s.a + batch - 1) / batch, s.b, s.c};
  const auto shape = [&](int64_t rows, int64_t columns) {
    return batch > 1 ? Shape{batch, rows, columns} : Shape{rows, columns};
  };
  const bool layer = s.is("linear");
  Problem problem{s.variant,
                  {{layer ? "input" : "self", shape(extents[0], s.c)},
                   layer ? parameter("weight", {s.b, s.c}) : parameter("mat2", shape(s.c, s.b))},
                  {},
                  shape(extents[0], s.b),
                  [=](Reference& r) { multiply_tiles(r, batch, extents, layer); }};
  if (layer) problem.operands.push_back(parameter("bias", {s.b}));
  return problem;
}

/// Each group of rows is multiplied by a matrix of its own. A group has a multiple of `a` rows.
Problem grouped_product(const Setup& s) {
  const std::map<std::string, Shape> all_ends = {{"uneven", {1, 4, 6, 7}},
                                                 {"first_empty", {0, 2, 3, 7}},
                                                 {"middle_empty", {3, 3, 3, 7}},
                                                 {"last_empty", {2, 7, 7, 7}},
                                                 {"one_takes_all", {0, 0, 7, 7}}};
  const auto ends = transformed(all_ends.at(s.variant), [&](int64_t end) { return end * s.a; });
  const auto reference = [=](Reference& r) {
    for (int64_t group = 0, start = 0; const int64_t end : ends) {
      const auto rows_in = [&](const Array& all) {
        Array rows({end - start, all.shape[1]});
        std::copy_n(all.values.begin() + (start * all.shape[1]), rows.size(), rows.values.begin());
        return rows;
      };
      const auto first = rows_in(r.inputs[0]);
      const auto incoming = rows_in(r.incoming);
      const auto second = matrix_at(r.inputs[1], group, {s.c, s.b});
      std::ranges::copy(matrix_product(r, exactly(first), second).values,
                        r.output.values.begin() + (start * s.b));
      std::ranges::copy(matrix_product(r, exactly(incoming), transposed(second)).values,
                        r.gradients[0].values.begin() + (start * s.c));
      set_matrix(r.gradients[1], group++, matrix_product(r, exactly(transposed(first)), incoming));
      start = end;
    }
  };
  Problem problem{"_grouped_mm",
                  {{"self", {ends.back(), s.c}},
                   parameter("mat2", {std::ssize(ends), s.c, s.b}),
                   listed("offs", {std::ssize(ends)}, at::kInt,
                          [=](int64_t i) { return ends[static_cast<size_t>(i)]; })},
                  {},
                  {ends.back(), s.b},
                  reference};
  problem.optional = true;
  return problem;
}

const OperatorRegistration kLargeProducts(all_by(
    Library::kBlas,
    {
        {.name = "tiled_product",
         .variants = {"mm", "linear", "bmm"},
         .sizes = {.own = {{"tiles", {269, 291, 205}},
                           {"whole_tiles", {256, 384, 128}},
                           {"deep", {131, 67, 1031}},
                           {"one_row", {1, 515, 1031}},
                           {"vocabulary", {3, 128256, 5}}},
                   .costly = true},
         .values = {Values::kWhole, Values::kOrdinary},
         .pose = tiled_product,
         .light = true,
         .layouts = {"contiguous", "self_transposed", "self_gapped", "self_offset",
                     "mat2_transposed", "weight_transposed", "gradient_transposed"}},
        {.name = "grouped_mm",
         .variants = {"middle_empty", "uneven", "first_empty", "last_empty", "one_takes_all"},
         .sizes = {.own = {{"small", {16, 48, 32}}, {"tiles", {48, 144, 80}}}, .costly = true},
         .values = {Values::kWhole, Values::kOrdinary},
         .pose = grouped_product,
         .light = true,
         .dtypes = {at::kFloat, at::kBFloat16, at::kHalf},
         .layouts = {"contiguous", "mat2_channels_last"},
         .min_torch = "2.9"},
    }));

}  // namespace
}  // namespace assay::ops
