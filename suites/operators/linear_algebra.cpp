// Decompositions and solvers, by their residuals, and determinants.
#include <algorithm>

#include "fixtures/operators/matrices.h"
#include "fixtures/operators/table.h"
#include "harness/oracle/compare.h"
#include "reports/base/text.h"

namespace assay::ops {
namespace {

/// LAPACK's own tests accept residuals of this many times n, the norm and a unit of the last place.
constexpr double kResidualRatio = 30;
/// The singular values are spread evenly from this down to 1.
constexpr double kLargestValue = 4;

double allowance(const Reference& r, int64_t n, double norm) {
  return kResidualRatio * static_cast<double>(n) * 2 * r.format.roundoff * norm;
}

Expected within(const Array& values, double bound) {
  return values.map([=](double x) { return Approx(x, bound); });
}

/// Turns each column, by a reflection in the plane across `normal`.
Array reflected(Array matrix, const Array& normal) {
  const int64_t columns = matrix.shape[1];
  double squares = 0;
  for (const double x : normal.values) squares += x * x;
  for (int64_t j = 0; j < columns; ++j) {
    double along = 0;
    for (int64_t i = 0; i < normal.size(); ++i) along += normal[i] * matrix[(i * columns) + j];
    for (int64_t i = 0; i < normal.size(); ++i)
      matrix[(i * columns) + j] -= 2 * along / squares * normal[i];
  }
  return matrix;
}

/// A batch of matrices whose singular values are known.
struct KnownMatrices {
  Shape shape;
  bool symmetric = false;
  bool singular = false;  ///< The later half of the values are 0, and the others are equal.

  [[nodiscard]] int64_t order() const { return std::min(shape[1], shape[2]); }
  [[nodiscard]] double value(int64_t i) const {
    if (singular) return 2 * i < order() ? kLargestValue : 0;
    return kLargestValue -
           ((kLargestValue - 1) * static_cast<double>(i) / static_cast<double>(order()));
  }

  Array operator()(Random& random) const {
    Array all(shape);
    for (int64_t z = 0; z < shape[0]; ++z) {
      Array matrix({shape[1], shape[2]});
      // Off the diagonal, they make a solver exchange rows, and some determinants negative.
      for (int64_t i = 0; i < order(); ++i)
        matrix[((symmetric ? i : shape[1] - 1 - i) * shape[2]) + i] = value(i);
      for (int turn = 0; turn < 3; ++turn) {
        const auto left = random.away_from_zero({shape[1]}, 0.5, 1);
        const auto right = symmetric ? left : random.away_from_zero({shape[2]}, 0.5, 1);
        matrix = transposed(reflected(transposed(reflected(matrix, left)), right));
      }
      std::ranges::copy(matrix.values, all.values.begin() + (z * matrix.size()));
    }
    return all;
  }
};

Array stack_of(const Shape& shape,
               const std::function<double(int64_t z, int64_t i, int64_t j)>& value) {
  Array all(shape);
  for (int64_t k = 0; k < all.size(); ++k)
    all[k] = value(k / shape[2] / shape[1], k / shape[2] % shape[1], k % shape[2]);
  return all;
}

/// The product of the factors; the Gram matrix of one that is orthogonal; the part of one that is
/// outside its triangle; the singular values. Each is given if the decomposition has it.
std::vector<at::Tensor> factorize(const std::string& kind, const at::Tensor& a) {
  if (kind == "svd") {
    const auto [u, values, vh] = at::linalg_svd(a, /*full_matrices=*/false);
    return {(u * values.unsqueeze(1)).bmm(vh), (u.mT().bmm(u) + vh.bmm(vh.mT())) / 2, values};
  }
  if (kind == "qr") {
    const auto [q, r] = at::linalg_qr(a);
    return {q.bmm(r), q.mT().bmm(q), r.tril(-1)};
  }
  if (kind == "lu") {
    // With pivoting, no multiplier is over 1.
    const auto [p, l, u] = at::linalg_lu(a);
    return {p.bmm(l).bmm(u), p.mT().bmm(p),
            l.triu(1).abs() + u.tril(-1).abs() + (l.abs() - 1).relu()};
  }
  const auto symmetric = (a + a.mT()) / 2;
  if (kind == "eigh") {
    const auto [values, v] = at::linalg_eigh(symmetric);
    return {(v * values.unsqueeze(1)).bmm(v.mT()), v.mT().bmm(v), values.flip(1)};
  }
  const auto l = at::linalg_cholesky(symmetric);
  return {l.bmm(l.mT()), l.triu(1)};
}

/// The factors multiply to the matrix, so the gradient through them is the incoming one.
Problem decomposition(const Setup& s) {
  const auto kind = split(s.variant, '_').front();
  const KnownMatrices known{{s.a, s.c + (s.variant.ends_with("tall") ? 3 : 0),
                             s.c + (s.variant.ends_with("wide") ? 3 : 0)},
                            kind == "eigh" || kind == "cholesky",
                            s.variant.ends_with("singular")};
  const auto& shape = known.shape;
  const auto reference = [=](Reference& r) {
    const double bound = allowance(r, std::max(shape[1], shape[2]), kLargestValue);
    const auto as_factorized = [&](const Array& all) {
      if (!known.symmetric) return all;
      return stack_of(shape, [&](auto z, auto i, auto j) {
        return (all[index_of({z, i, j}, shape)] + all[index_of({z, j, i}, shape)]) / 2;
      });
    };
    r.output = within(as_factorized(r.inputs[0]), bound);
    // The gradients divide by the gaps between the values, which shrink as 1 / n.
    r.gradients[0] = within(as_factorized(r.incoming), bound * static_cast<double>(s.c));
    if (kind != "cholesky") {
      r.further.emplace_back(
          "orthogonality",
          within(stack_of({s.a, s.c, s.c}, [](auto, auto i, auto j) { return i == j; }), bound));
    }
    if (kind != "svd" && kind != "eigh") {
      r.further.emplace_back("outside the triangle", Expected({s.a, s.c, shape[2]}));
      return;
    }
    auto values = stack_of({s.a, 1, s.c}, [&](auto, auto, auto j) { return known.value(j); });
    values.shape = {s.a, s.c};
    r.further.emplace_back("values", within(values, bound));
  };
  auto matrix = constructed("self", shape, known);
  // Vectors of equal values have no gradient.
  matrix.differentiated = !known.singular;
  return composed({matrix}, shape, [=](const auto& x) { return factorize(kind, x[0]); }, reference);
}

/// The matrix times the solution.
at::Tensor solved_and_multiplied(const std::string& kind, const at::Tensor& a,
                                 const at::Tensor& b) {
  if (kind == "solve") return a.bmm(at::linalg_solve(a, b));
  if (kind == "inverse") return a.bmm(at::linalg_inv(a)).bmm(b);
  if (kind == "pseudo_inverse") return a.bmm(at::linalg_pinv(a)).bmm(b);
  if (kind == "cholesky_solve") {
    const auto l = a.tril();
    return l.bmm(l.mT()).bmm(at::cholesky_solve(b, l));
  }
  // The solver must not look at the other triangle.
  const bool upper = kind == "upper";
  return (upper ? a.triu() : a.tril()).bmm(at::linalg_solve_triangular(a, b, upper));
}

/// That is the right-hand side, whatever the matrix.
Problem solver(const Setup& s) {
  const Shape sides = {s.a, s.c, s.b};
  const bool triangular = s.is("upper") || s.is("lower") || s.is("cholesky_solve");
  const KnownMatrices known{{s.a, s.c, s.c}, triangular};
  const auto reference = [=](Reference& r) {
    const double bound =
        allowance(r, s.c, 2 * kLargestValue * (s.is("cholesky_solve") ? kLargestValue : 1));
    r.output = within(r.inputs[1], bound);
    r.gradients = {within(Array(known.shape), bound * static_cast<double>(s.b)),
                   within(r.incoming, bound)};
  };
  const auto matrices = [=](Random& random) {
    const auto all = known(random);
    return stack_of(all.shape, [&](int64_t z, int64_t i, int64_t j) {
      const bool is_unused = triangular && (s.is("upper") ? i > j : i < j);
      return is_unused ? 77 : all[index_of({z, i, j}, all.shape)];
    });
  };
  return composed(
      {constructed("matrix", known.shape, matrices), {"sides", sides}}, sides,
      [=](const auto& x) { return std::vector{solved_and_multiplied(s.variant, x[0], x[1])}; },
      reference);
}

double determinant_of(const Array& matrix);

double cofactor(const Array& matrix, int64_t element) {
  const int64_t n = matrix.shape[0];
  Array minor({n - 1, n - 1});
  for (int64_t i = 0, next = 0; i < matrix.size(); ++i) {
    if (i / n != element / n && i % n != element % n) minor[next++] = matrix[i];
  }
  return ((element / n) + (element % n)) % 2 == 0 ? determinant_of(minor) : -determinant_of(minor);
}

double determinant_of(const Array& matrix) {
  double total = matrix.size() == 0 ? 1 : 0;
  for (int64_t j = 0; j < matrix.shape[0]; ++j) total += matrix[j] * cofactor(matrix, j);
  return total;
}

/// The gradient is the matrix of cofactors, also where the last row is twice the first.
Problem determinant(const Setup& s) {
  const Shape shape = {s.a, s.c, s.c};
  const bool singular = s.is("singular");
  const auto doubled_row = [=](Random& random) {
    const auto drawn = random.integers(shape, 1, 2);
    return stack_of(shape, [&](int64_t z, int64_t i, int64_t j) {
      const int64_t row = i + 1 < s.c ? i : 0;
      return (row == j ? 4 : drawn[(((z * s.c) + row) * s.c) + j]) * (row == i ? 1 : 2);
    });
  };
  const auto reference = [=](Reference& r) {
    const double bound =
        allowance(r, s.c, std::pow(singular ? 2 * kLargestValue : kLargestValue, s.c));
    for (int64_t z = 0; z < s.a; ++z) {
      const auto matrix = matrix_at(r.inputs[0], z, {s.c, s.c});
      r.output[z] = {determinant_of(matrix), bound};
      for (int64_t i = 0; i < matrix.size(); ++i)
        r.gradients[0][(z * matrix.size()) + i] = {r.incoming[z] * cofactor(matrix, i), 2 * bound};
    }
  };
  auto problem = composed(
      {constructed("self", shape, KnownMatrices{shape})}, {s.a},
      [](const auto& x) { return std::vector{x[0].det()}; }, reference);
  if (singular) problem.operands[0].given = doubled_row;
  problem.twice = !singular;
  return problem;
}

/// Libraries change their algorithm at an order of 32, and work in blocks from 64 on.
const Sizes kOrders = {.own = {{"small", {2, 3, 5}},
                               {"one", {1, 1, 1}},
                               {"tail", {3, 2, 19}},
                               {"blocks", {1, 5, 67}},
                               {"empty", {0, 2, 3}}}};

const OperatorRegistration kLinearAlgebra(light_and_wide({
    {"decomposition",
     {"svd", "svd_tall", "svd_wide", "svd_singular", "eigh", "eigh_singular", "qr", "qr_tall",
      "qr_singular", "cholesky", "lu"},
     kOrders,
     {Values::kOrdinary},
     decomposition},
    {"solver",
     {"solve", "inverse", "pseudo_inverse", "cholesky_solve", "upper", "lower"},
     kOrders,
     {Values::kOrdinary},
     solver},
    {"det",
     {"regular", "singular"},
     {.own = {{"three", {3, 1, 3}}, {"two", {1, 1, 2}}, {"four", {2, 1, 4}}}},
     {Values::kOrdinary},
     determinant},
}));

}  // namespace
}  // namespace assay::ops
