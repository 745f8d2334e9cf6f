// Operators that count, search or list positions. Most give a shape that depends on the values.
#include <algorithm>

#include "fixtures/axes/dtypes.h"
#include "fixtures/axes/layouts.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

constexpr int64_t kBins = 12;

Expected exact_list(std::vector<double> values, int64_t columns = 0) {
  Array list;
  list.shape =
      columns == 0 ? Shape{std::ssize(values)} : Shape{std::ssize(values) / columns, columns};
  list.values = std::move(values);
  return exactly(list);
}

/// Each is given whole numbers under kBins, of which 5 never comes.
using Count = void (*)(Context&, const at::Tensor&, const Array&);

void list_nonzero(Context& ctx, const at::Tensor& numbers, const Array& values) {
  std::vector<double> positions;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (values[i] == 0) continue;
    for (const int64_t coordinate : position_of(i, values.shape))
      positions.push_back(static_cast<double>(coordinate));
  }
  ctx.expect_close("output", numbers.nonzero(), exact_list(positions, 2));
}

Array counts_of(const Array& values) {
  Array counts({kBins});
  for (const double x : values.values) ++counts[static_cast<int64_t>(x)];
  return counts;
}

void list_unique(Context& ctx, const at::Tensor& numbers, const Array& values) {
  auto distinct = values.values;
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  auto counts = counts_of(values).values;
  std::erase(counts, 0);
  const auto [found, inverse, counted] = at::_unique2(numbers, true, true, true);
  ctx.expect_close("output", found, exact_list(distinct));
  ctx.expect_close("counts", counted, exact_list(counts));
  ctx.expect_close("inverse", inverse, values.map([&](double x) {
    return Approx(static_cast<double>(std::ranges::lower_bound(distinct, x) - distinct.begin()));
  }));
}

void count_each(Context& ctx, const at::Tensor& numbers, const Array& values) {
  ctx.expect_close("output", numbers.flatten().bincount({}, kBins), exactly(counts_of(values)));
}

void count_in_bins(Context& ctx, const at::Tensor& numbers, const Array& values) {
  ctx.expect_close("output", numbers.histc(kBins, -0.5, kBins - 0.5), exactly(counts_of(values)));
}

void search_buckets(Context& ctx, const at::Tensor& numbers, const Array& values) {
  Array bounds({5});
  bounds.values = {1, 4, 4, 5, 9};
  const auto boundaries = ctx.input("boundaries", bounds, numbers.scalar_type());
  for (const bool right : {false, true}) {
    ctx.expect_close(right ? "from the right" : "from the left",
                     at::bucketize(numbers.contiguous(), boundaries, false, right),
                     values.map([&](double x) {
                       return Approx(static_cast<double>(std::ranges::count_if(
                           bounds.values, [&](double b) { return right ? b <= x : b < x; })));
                     }));
  }
}

void list_lower_triangle(Context& ctx, const at::Tensor& numbers, const Array& values) {
  std::vector<double> positions;
  for (int64_t i = 0; i < values.size(); ++i) {
    const auto at = position_of(i, values.shape);
    if (at[1] <= at[0] + 2)
      positions.insert(positions.end(), {static_cast<double>(at[0]), static_cast<double>(at[1])});
  }
  ctx.expect_close("output",
                   at::tril_indices(values.shape[0], values.shape[1], 2, numbers.options()).t(),
                   exact_list(positions, 2));
}

void counting(Context& ctx, Count count, at::ScalarType dtype, const Shape& shape, Layout layout) {
  const auto values =
      ctx.random().integers(shape, 0, kBins - 1).map([](double x) { return x == 5 ? 0 : x; });
  const GuardedTensor numbers(ctx, "self", values, dtype, layout);
  ctx.skip_if_unimplemented([&] { count(ctx, numbers.tensor(), values); });
  numbers.expect_unchanged(ctx);
}
ASSAY_CASE(operators, counting)
    .over(Axis<Count>("operator", {{"nonzero", list_nonzero},
                                   {"unique", list_unique},
                                   {"bincount", count_each},
                                   {"histc", count_in_bins},
                                   {"bucketize", search_buckets},
                                   {"tril_indices", list_lower_triangle}}),
          dtypes({at::kLong, at::kInt, at::kFloat, at::kBFloat16}),
          Axis<Shape>("size", {{"tail", {19, 67}}, {"chunks", {131, 269}}, {"empty", {0, 3}}}),
          named_values<Layout>("layout",
                               {Layout::kContiguous, Layout::kTransposed, Layout::kGapped}))
    .where([](Count count, at::ScalarType dtype, const Shape&, Layout) {
      // It keeps its counts in the dtype.
      if (count == count_in_bins) return dtype == at::kFloat;
      return !at::isFloatingType(dtype) || (count != count_each && count != list_lower_triangle);
    })
    .from(Level::kStandard)
    .sampled();

}  // namespace
}  // namespace assay::ops
