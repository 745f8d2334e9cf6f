#include "fixtures/operators/terms.h"

#include <gtest/gtest.h>

namespace assay::ops {
namespace {

constexpr int64_t kElements = 7;

/// Of products that share their outputs and their factors in no pattern.
Reference solved(at::ScalarType dtype, double factor, bool in_bulk) {
  Random random(0, "products");
  const Shape shape = {kElements};
  Reference r{.format = format_of(dtype),
              .accumulator = accumulator_of(dtype),
              .inputs = {random.normal(shape), random.normal(shape)},
              .incoming = random.normal(shape),
              .output = Expected(shape),
              .gradients = {Expected(shape), Expected(shape)}};
  const auto list = [&](const auto& add) {
    Random places(0, "places");
    const auto any = [&] { return places.integer(0, kElements - 1); };
    for (int term = 0; term < 500; ++term) std::apply(add, std::array{any(), any(), any()});
  };
  Terms terms(r);
  if (in_bulk) {
    terms.add_products(factor, list);
  } else {
    list([&](int64_t out, int64_t a, int64_t b) { terms.add(out, {0, a}, {1, b}, factor); });
  }
  terms.add(0, {0, 1});
  terms.finish({});
  return r;
}

void expect_alike(const Expected& found, const Expected& wanted) {
  for (int64_t i = 0; i < kElements; ++i) {
    EXPECT_EQ(found[i].value, wanted[i].value);
    EXPECT_NEAR(found[i].error / wanted[i].error, 1, 1e-12);
  }
}

TEST(Terms, ProductsInBulkHaveTheValuesAndBoundsOfSingleOnes) {
  for (const auto dtype : {at::kBFloat16, at::kFloat, at::kDouble}) {
    for (const double factor : {1.0, -0.3}) {
      const auto bulk = solved(dtype, factor, true);
      const auto single = solved(dtype, factor, false);
      expect_alike(bulk.output, single.output);
      expect_alike(bulk.gradients[0], single.gradients[0]);
      expect_alike(bulk.gradients[1], single.gradients[1]);
    }
  }
}

}  // namespace
}  // namespace assay::ops
