#include "harness/worker/server/catalog.h"

#include <gtest/gtest.h>

#include <set>

#include "harness/worker/api/case.h"

namespace assay {
namespace {

void four_axes(Context& /*ctx*/, int /*a*/, int /*b*/, int /*c*/, int /*d*/) {}

CaseBuilder<int, int, int, int> wide_case() {
  const auto digits = [](const char* name) { return numbers(name, {0, 1, 2, 3, 4}); };
  CaseBuilder builder("suite.wide", four_axes);
  return builder.over(digits("a"), digits("b"), digits("c"), digits("d"))
      .where([](int a, int b, int, int) { return a != b; });
}

TEST(Sampling, StandardCoversEveryValidPairWithFarFewerCases) {
  const auto chosen = sample(wide_case().sampled().build(), Level::kStandard);
  std::set<std::array<size_t, 4>> pairs;
  for (const auto& [values, level] : chosen) {
    EXPECT_NE(values[0], values[1]);
    for (size_t i = 0; i < 4; ++i) {
      for (size_t j = 0; j < i; ++j) pairs.insert({i, j, values[i], values[j]});
    }
  }
  EXPECT_EQ(pairs.size(), (6 * 25) - 5);
  EXPECT_LT(chosen.size(), 50);
}

TEST(Sampling, CrossedAxesAreCoveredInFull) {
  std::set<std::array<size_t, 3>> triples;
  for (const auto& [values, level] : sample(wide_case().sampled(3).build(), Level::kStandard))
    triples.insert({values[0], values[1], values[2]});
  EXPECT_EQ(triples.size(), 100);
}

TEST(Sampling, AnAddedAxisTakesNoCombinationFromAnyLevel) {
  const auto earlier = wide_case().sampled().build();
  auto grown = earlier;
  grown.axes.push_back(numbers("added", {0, 1, 2}).added().info);
  const auto chosen = sample(grown, Level::kDeep);
  const std::map<Combination, Level> levels(chosen.begin(), chosen.end());
  for (auto [combination, level] : sample(earlier, Level::kDeep)) {
    combination.push_back(0);
    EXPECT_EQ(levels.at(combination), level);
  }
  std::set<size_t> in_smoke;
  for (const auto& [combination, level] : sample(grown, Level::kSmoke))
    in_smoke.insert(combination.back());
  EXPECT_EQ(in_smoke.size(), 3);
}

TEST(Catalog, FindsValidIdsOnly) {
  const std::vector all = {wide_case().sampled().build()};
  EXPECT_TRUE(find_case(all, "suite.wide/0/1/4/4"));
  for (const char* id : {"suite.wide/1/1/4/4", "suite.wide/0/1/4", "suite.wide/0/1/4/4/4",
                         "suite.wide/0/1/4/5", "suite.wide"}) {
    EXPECT_FALSE(find_case(all, id)) << id;
  }
}

void two_axes(Context& /*ctx*/, int /*old*/, int /*added*/) {}

TEST(Catalog, ANewAxisLeavesEarlierIdsAlone) {
  const Axis<int> old("precision", {{"bf16-mixed", 0, {.bf16 = true}}});
  const std::vector all = {
      CaseBuilder("suite.grown", two_axes).over(old, numbers("threads", {1, 2}).implied()).build()};
  const auto cases = select_cases(all, {}).cases;
  ASSERT_EQ(cases.size(), 2);
  EXPECT_EQ(cases[0].id, "suite.grown/bf16_mixed");
  EXPECT_EQ(cases[0].params, (Params{{"precision", "bf16-mixed"}, {"threads", "1"}}));
  EXPECT_TRUE(cases[0].needs.bf16);
  EXPECT_EQ(cases[1].id, "suite.grown/bf16_mixed/2");
  for (const auto& spec : cases) EXPECT_TRUE(find_case(all, spec.id));
}

TEST(Catalog, RefusesAmbiguousDeclarations) {
  const auto family =
      CaseBuilder("suite.twice", two_axes).over(numbers("a", {1}), numbers("b", {1})).build();
  EXPECT_THROW(select_cases({family, family}, {}), std::logic_error);
  EXPECT_THROW(select_cases({CaseBuilder("suite.same", two_axes)
                                 .over(numbers("a", {1, 1}), numbers("b", {1}))
                                 .build()},
                            {}),
               std::logic_error);
}

}  // namespace
}  // namespace assay
