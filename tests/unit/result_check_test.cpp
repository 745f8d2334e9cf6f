#include "fixtures/operators/result_check.h"

#include <gtest/gtest.h>

namespace assay::ops {
namespace {

/// Of any size that the format has, and with every kind of bound.
Approx any_reference(Random& random, const Format& format) {
  const double size = std::exp2(random.uniform(std::max(-1070.0, std::log2(format.underflow) - 2),
                                               std::log2(format.largest) - 3));
  const double value = random.sign() * size;
  const std::array<const Format*, 3> formats = {nullptr, &format, &format_of(at::kDouble)};
  return {random.integer(0, 1) == 0 ? value : format.round(value),
          random.integer(0, 1) == 0 ? 0 : size * format.roundoff * random.uniform(0, 4),
          formats.at(static_cast<size_t>(random.integer(0, 2)))};
}

TEST(MarginInRange, IsTheWorstMarginAgainstTheStoredReference) {
  Random random(0, "margins");
  for (const auto dtype : {at::kHalf, at::kBFloat16, at::kFloat, at::kDouble}) {
    const auto& format = format_of(dtype);
    for (int round = 0; round < 5000; ++round) {
      std::vector<double> found;
      std::vector<Approx> wanted;
      double worst = 0;
      for (int i = 0; i <= round % 11; ++i) {
        const auto right = stored(wanted.emplace_back(any_reference(random, format)), format);
        found.push_back(right.value + (right.error * random.uniform(-1.1, 1.1)));
        worst = std::max(worst, margin_of(found.back(), right, NonFinite::kRefused));
      }
      ASSERT_EQ(margin_in_range(found.data(), wanted.data(), std::ssize(found), &format), worst)
          << dtype << ", round " << round;
    }
  }
}

TEST(MarginInRange, PassesNothingThatIsInexactOrNotFinite) {
  const auto margin = [](double found, const Approx& wanted) {
    return margin_in_range(&found, &wanted, 1, &format_of(at::kHalf));
  };
  EXPECT_EQ(margin(3, 3), 0);
  EXPECT_GT(margin(std::nextafter(3.0, 4.0), 3), 1);
  EXPECT_GT(margin(NAN, {3, 1}), 1);
  EXPECT_GT(margin(HUGE_VAL, {3, 1}), 1);
  EXPECT_GT(margin(3, NAN), 1);
  EXPECT_GT(margin(3, {3, HUGE_VAL}), 1);
  EXPECT_GT(margin(1e6, {1e6, 1}), 1);
}

}  // namespace
}  // namespace assay::ops
