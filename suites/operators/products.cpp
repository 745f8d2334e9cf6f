// Matrix products and linear layers.

#include "fixtures/operators/product_reference.h"
#include "fixtures/operators/table.h"

namespace assay::ops {
namespace {

/// A small batch makes enough rows to fill a kernel's tiles.
int64_t rows_of(const Setup& s) { return s.a <= 5 ? s.a * s.a * s.a : s.a; }

Problem plain_product(const Setup& s) {
  const int64_t rows = rows_of(s);
  const int64_t inner = s.is("no_terms") ? 0 : s.c;
  return Problem{"mm",
                 {{"self", {rows, inner}}, parameter("mat2", {inner, s.b})},
                 {},
                 {rows, s.b},
                 MatrixProduct{1, rows, inner, s.b}.reference()}
      .with({Form::kOut});
}

/// With a beta of 0, the addend must not be read at all.
Problem with_addend(Problem problem, MatrixProduct product, const Setup& s) {
  if (s.is("beta_zero")) {
    problem.operands.push_back(listed("self", problem.output, {}, [](int64_t) { return NAN; }));
  } else {
    problem.operands.push_back({"self", s.is("row") ? Shape{product.columns} : problem.output});
    product.beta = s.is("scaled") ? 0.5 : 1;
    product.alpha = s.is("scaled") ? -1.5 : 1;
  }
  problem.options = {{"beta", product.beta}, {"alpha", product.alpha}};
  problem.reference = product.reference();
  return std::move(problem).with({Form::kOut});
}

Problem added_product(const Setup& s) {
  const int64_t rows = rows_of(s);
  return with_addend({"addmm", {{"mat1", {rows, s.c}}, {"mat2", {s.c, s.b}}}, {}, {rows, s.b}},
                     {1, rows, s.c, s.b}, s);
}

int64_t columns_of(const Setup& s) { return s.b <= 16 ? s.b : 3 + (s.b % 13); }

Problem batched_product(const Setup& s) {
  const int64_t columns = columns_of(s);
  return Problem{"bmm",
                 {{"self", {s.a, s.b, s.c}}, {"mat2", {s.a, s.c, columns}}},
                 {},
                 {s.a, s.b, columns},
                 MatrixProduct{s.a, s.b, s.c, columns}.reference()}
      .with({Form::kOut});
}

Problem added_batched_product(const Setup& s) {
  const int64_t columns = columns_of(s);
  return with_addend({"baddbmm",
                      {{"batch1", {s.a, s.b, s.c}}, {"batch2", {s.a, s.c, columns}}},
                      {},
                      {s.a, s.b, columns}},
                     {s.a, s.b, s.c, columns}, s);
}

Problem linear_layer(const Setup& s) {
  const bool tokens = s.variant.starts_with("sequence");
  const bool biased = !s.variant.ends_with("no_bias");
  const int64_t batch = tokens ? 2 : 1;
  const int64_t rows = rows_of(s);
  const auto shape = [&](int64_t width) {
    return tokens ? Shape{2, rows, width} : Shape{rows, width};
  };
  Problem problem{
      "linear",
      {{"input", shape(s.c)}, parameter("weight", {s.b, s.c})},
      {},
      shape(s.b),
      MatrixProduct{batch, rows, s.c, s.b, true, true, 1, biased ? 1.0 : 0}.reference()};
  if (biased) problem.operands.push_back(parameter("bias", {s.b}));
  return problem;
}

Problem any_product(const Setup& s) {
  const auto pose = [](Shape first, Shape second, Shape output, const MatrixProduct& product) {
    return Problem{"matmul",
                   {{"self", std::move(first)}, {"other", std::move(second)}},
                   {},
                   std::move(output),
                   product.reference()};
  };
  const auto [variant, a, b, c] = s;
  const int64_t n = columns_of(s);
  if (s.is("dot")) return pose({a * b * c}, {a * b * c}, {}, {1, 1, a * b * c, 1});
  if (s.is("matrix_vector")) return pose({a * b, c}, {c}, {a * b}, {1, a * b, c, 1});
  if (s.is("vector_matrix")) return pose({c}, {c, a * b}, {a * b}, {1, 1, c, a * b});
  if (s.is("heads")) return pose({a, 2, b, c}, {a, 2, c, n}, {a, 2, b, n}, {2 * a, b, c, n});
  return pose({a, b, c}, {1, c, n}, {a, b, n}, {a, b, c, n, true});
}

const std::vector<std::string> kAddends = {"row", "full", "scaled", "beta_zero"};
const Sizes kEveryExtent = {{"rows", "columns", "inner"}};

const OperatorRegistration kProducts(
    all_by(Library::kBlas,
           {
               with_tf32({"mm",
                          {"plain", "no_terms"},
                          {kEveryExtent.summed, 1, false, {6, 1024, 1024}, 1024},
                          linear_values(),
                          plain_product}),
               {"addmm", kAddends, {{"rows", "", "inner"}}, linear_values(), added_product},
               with_tf32({"bmm",
                          {"plain"},
                          {{"", "rows", "inner"}, 1, false, {3, 512, 64}, 64},
                          linear_values(),
                          batched_product}),
               {"baddbmm", kAddends, {}, linear_values(), added_batched_product},
               with_tf32({"linear",
                          {"plain", "no_bias", "sequence", "sequence_no_bias"},
                          {kEveryExtent.summed, 1, false, {6, 3072, 768}, 1024},
                          linear_values(),
                          linear_layer}),
               {"matmul",
                {"dot", "matrix_vector", "vector_matrix", "heads", "broadcast"},
                {{"", "", "inner"}, 3},
                linear_values(),
                any_product},

           }));

}  // namespace
}  // namespace assay::ops
