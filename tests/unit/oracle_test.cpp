#include <gtest/gtest.h>

#include <bit>

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/model_reference.h"
#include "fixtures/checks/optimizer_reference.h"
#include "harness/oracle/compare.h"

namespace assay {
namespace {

TEST(Format, RoundsAsTheHardwareTypesDo) {
  Random random(0, "format");
  for (int i = 0; i < 200000; ++i) {
    const auto value =
        std::bit_cast<float>(static_cast<uint32_t>(random.bits()) & (i % 2 == 0 ? ~0U : ~0xFFFU));
    if (std::isnan(value)) continue;
    ASSERT_EQ(format_of(at::kHalf).round(value), static_cast<float>(at::Half(value))) << value;
    ASSERT_EQ(format_of(at::kBFloat16).round(value), static_cast<float>(at::BFloat16(value)))
        << value;
  }
}

TEST(ToTensor, HasTheBitsOfEveryValueOf16Bits) {
  for (const auto dtype : {at::kHalf, at::kBFloat16}) {
    const auto all = at::arange(INT16_MIN, INT16_MAX + 1, at::kInt).to(at::kShort).view(dtype);
    const auto again = to_tensor(to_array(all), dtype);
    EXPECT_TRUE(at::equal(again.isnan(), all.isnan()));
    EXPECT_TRUE(at::equal(again.nan_to_num(7, HUGE_VAL, -HUGE_VAL).view(at::kShort),
                          all.nan_to_num(7, HUGE_VAL, -HUGE_VAL).view(at::kShort)));
  }
}

TEST(Random, IsFixedForEver) {
  // SplitMix64's published first output for the state 0.
  EXPECT_EQ(Random(0, "").bits(), 0xe220a8397b1dcdafU);
  EXPECT_NE(Random(0, "a.b/c").bits(), Random(0, "a.b/d").bits());
  EXPECT_NE(Random(0, "a.b/c").bits(), Random(1, "a.b/c").bits());
}

bool matches(double actual, const Approx& expected, NonFinite non_finite = NonFinite::kRefused) {
  return compare(Array({}, actual), scalar(expected), non_finite).mismatch.empty();
}

TEST(Compare, NeverAcceptsNonFiniteValuesByAccident) {
  EXPECT_FALSE(matches(NAN, {1, 1e300}));
  EXPECT_FALSE(matches(NAN, NAN));
  EXPECT_FALSE(matches(HUGE_VAL, HUGE_VAL));
  EXPECT_FALSE(matches(1, {1, HUGE_VAL}));
  EXPECT_FALSE(matches(1, {1, NAN}));
  EXPECT_TRUE(matches(NAN, NAN, NonFinite::kExpected));
  EXPECT_FALSE(matches(1, NAN, NonFinite::kExpected));
  EXPECT_FALSE(matches(-HUGE_VAL, HUGE_VAL, NonFinite::kExpected));
}

TEST(Compare, HoldsToTheBoundAndTheShape) {
  EXPECT_TRUE(matches(1.5, {1, 0.5}));
  EXPECT_FALSE(matches(std::nextafter(1.5, 2), {1, 0.5}));
  EXPECT_FALSE(matches(std::nextafter(1, 2), 1));
  EXPECT_EQ(compare(Array({2, 3}), Expected({3, 2})).mismatch,
            "expected shape [3, 2], actual [2, 3]");
}

TEST(Sum, AllowsAnyOrderButNotFewerMantissaBits) {
  const auto& fp32 = format_of(at::kFloat);
  Random random(0, "sum");
  int caught = 0;
  for (int trial = 0; trial < 100; ++trial) {
    Sum sum(fp32);
    float in_order = 0;
    double with_ten_bits = 0;
    for (int i = 0; i < 1024; ++i) {
      const double a = fp32.round(random.normal());
      const double b = fp32.round(random.normal());
      sum += held(a, fp32) * held(b, fp32);
      in_order += static_cast<float>(a * b);
      with_ten_bits += format_of(at::kHalf).round(a) * format_of(at::kHalf).round(b);
    }
    EXPECT_TRUE(matches(in_order, sum.total()));
    caught += matches(with_ten_bits, sum.total()) ? 0 : 1;
  }
  EXPECT_GT(caught, 50);
}

/// A step in bf16, the loosest format, from one state under two sets of options.
bool tells_apart(const OptimizerOptions& intended, const OptimizerOptions& actual) {
  Random random(0, "options");
  reference::Operands before;
  for (const char* name : {"parameter", "gradient", "exp_avg", "exp_avg_sq", "max_exp_avg_sq",
                           "momentum_buffer", "sum"}) {
    before[name] = held(to_tensor(random.uniform({65}, 0.1, 1), at::kBFloat16));
  }
  const auto wrong = reference::optimizer_step(actual, before, 1000, at::kBFloat16).at("parameter");
  return compare(wrong.map([](const Approx& x) { return x.value; }),
                 reference::optimizer_step(intended, before, 1000, at::kBFloat16).at("parameter"))
             .margin > 1;
}

TEST(OptimizerReference, ShowsAnIgnoredOptionEvenInBf16) {
  const OptimizerOptions adam{.algorithm = Algorithm::kAdam, .lr = 0.4};
  const OptimizerOptions sgd{.lr = 0.4, .momentum = 0.9};
  EXPECT_FALSE(tells_apart(adam, adam));
  EXPECT_TRUE(tells_apart({.algorithm = Algorithm::kAdam, .lr = 0.4, .amsgrad = true}, adam));
  EXPECT_TRUE(tells_apart({.algorithm = Algorithm::kAdam, .lr = 0.4, .eps = 0.7}, adam));
  EXPECT_TRUE(tells_apart({.algorithm = Algorithm::kAdamW, .lr = 0.4, .weight_decay = 0.3}, adam));
  EXPECT_TRUE(tells_apart({.lr = 0.4, .momentum = 0.9, .nesterov = true}, sgd));
  EXPECT_TRUE(tells_apart({.lr = 0.4, .momentum = 0.9, .dampening = 0.4}, sgd));
}

TEST(ModelReference, ShowsALostRankInEveryPrecisionAndModel) {
  for (const auto make : models().values) {
    for (const auto precision : all_precisions().values) {
      Random random(0, "model");
      const auto problem = make(random, 30);
      const auto whole = reference::backward(problem, problem.samples, precision, random);
      const auto part =
          reference::backward(problem, problem.samples.rows(0, 20), precision, random);
      double worst = 0;
      for (size_t i = 0; i < whole.gradients.size(); ++i) {
        const auto wrong =
            part.gradients[i].value_or(Expected()).map([](const Approx& x) { return x.value; });
        worst = std::max(worst, compare(wrong, whole.gradients[i].value_or(Expected())).margin);
      }
      EXPECT_GT(worst, 1) << name_of(precision);
    }
  }
}

TEST(Approx, TheExponentialHasTheBoundOfAnyLibraryFunction) {
  Random random(0, "exp");
  for (const auto dtype : {at::kHalf, at::kFloat, at::kDouble}) {
    for (int i = 0; i < 2000; ++i) {
      const Approx x(random.uniform(-20, 10), std::exp2(random.uniform(-30, 0)), &format_of(dtype));
      const auto general = function(std::exp, x);
      const auto own = exp(x);
      ASSERT_EQ(own.value, general.value);
      ASSERT_NEAR(own.error / general.error, 1, 1e-8) << x.value << " +- " << x.error;
    }
  }
}

}  // namespace
}  // namespace assay
