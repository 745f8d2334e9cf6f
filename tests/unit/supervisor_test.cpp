#include <gtest/gtest.h>

#include "harness/supervisor/process/ranks.h"
#include "harness/supervisor/session/burn_record.h"
#include "reports/analysis/causes.h"
#include "reports/base/errors.h"
#include "tests/unit/results.h"

namespace assay {
namespace {

TEST(DownsampledSeries, StaysSmallAndKeepsTheShape) {
  DownsampledSeries downsampled(16);
  for (int i = 0; i < 1'000'000; ++i) downsampled.add(i, 2.0 * i);
  const auto& series = downsampled.series();
  EXPECT_EQ(series.values.size(), 16);
  EXPECT_NEAR(series.seconds.front(), 32767.5, 1e-6);
  for (size_t i = 0; i < series.values.size(); ++i)
    EXPECT_NEAR(series.values[i], 2 * series.seconds[i], 1e-3);
}

/// Of device 0 among three, of which `slowing` end at half their speed.
Outcome speed_of(int slowing, double heating, int slices = 12, bool was_slow_again = true) {
  const BackendInfo backend{.name = "g", .devices = {{0}, {1}, {2}}};
  BurnRecord record(backend, 3);
  for (int time = 0; time < slices; ++time) {
    for (int device = 0; device < 3; ++device) {
      const double rate = device < slowing && time > 4 ? 50 : 100;
      record.add("gemm/fp32", device, time,
                 {.rate = {.value = rate, .best = rate},
                  .sensors = {{"temperature", 40 + (heating * time)}}});
    }
  }
  return record.judge_speed(0, was_slow_again);
}

TEST(BurnRecord, OnlyADeviceThatHeatsAndSlowsAloneFails) {
  EXPECT_EQ(speed_of(1, 3).status, Status::kFail);
  EXPECT_EQ(speed_of(0, 3).message, "");
  EXPECT_EQ(speed_of(1, 0).status, Status::kPass);
  EXPECT_NE(speed_of(3, 3).warning, "");
}

TEST(BurnRecord, ADeviceThatEndsFarBehindItsSiblingsFailsWhateverItsTemperature) {
  EXPECT_EQ(speed_of(1, 0, 40).status, Status::kFail);
  EXPECT_NE(speed_of(1, 0, 40, /*was_slow_again=*/false).warning, "");
  EXPECT_EQ(speed_of(3, 0, 40).status, Status::kPass);
}

std::vector<std::string> causes_of(std::vector<CaseResult> results) {
  Report report{.run = {.backend = "g"}, .cases = std::move(results)};
  report.machine.backends = {
      {.name = "g",
       .devices = {{0, "A"}, {1, "A"}, {2, "A"}, {3, "B"}, {4, "A"}, {5, "A"}, {6, "A"}}}};
  assign_causes(report);
  results = report.cases;
  std::vector<std::string> causes;
  causes.reserve(results.size());
  for (const auto& result : results)
    causes.emplace_back(result.cause ? name_of(*result.cause) : "");
  return causes;
}

// Bad input would put the folder's earlier reports back, and they may be a pass.
TEST(Messages, ADamagedOneIsNoBadInput) {
  EXPECT_THROW(decode_message<Outcome>("a stray line"), Incomplete);
  EXPECT_ANY_THROW(decode_message<Outcome>("{}"));
}

TEST(Causes, AnAutotunedConvolutionAccusesNoDevice) {
  std::vector results = {result_on({"g:0"}, Status::kFail), result_on({"g:1"}, Status::kPass)};
  for (auto& result : results) result.id = "operators.conv2d";
  EXPECT_EQ(causes_of(results).front(), "device");
  for (auto& result : results) result.params["settings"] = "fast";
  EXPECT_EQ(causes_of(results).front(), "unknown");
}

TEST(Causes, AFailureThatHasNotRecurredAccusesNoDevice) {
  std::vector results = {result_on({"g:0"}, Status::kFail), result_on({"g:1"}, Status::kPass)};
  results.front().recurred = false;
  EXPECT_EQ(causes_of(results).front(), "unknown");
}

TEST(Causes, WhatTheEnvironmentSpoiltHasNoVoteAndAShortageExcusesACrash) {
  std::vector results = {result_on({"g:0"}, Status::kFail), result_on({"g:1"}, Status::kFail, "x"),
                         result_on({"g:2"}, Status::kFail, "x")};
  results[1].cause = results[2].cause = Cause::kEnvironment;
  EXPECT_EQ(causes_of(results).front(), "unknown");
  results[1] = result_on({"g:1"}, Status::kPass);
  EXPECT_EQ(causes_of(results).front(), "device");
  results[0] = result_on({"g:0"}, Status::kCrash, "SIGSEGV");
  EXPECT_EQ(causes_of(results).front(), "device");
  results[2].signature = {{kException, kShortage}};
  EXPECT_EQ(causes_of(results).front(), "unknown");
}

TEST(Causes, SetsThatShareADeviceCannotOutvoteAnother) {
  std::vector results = {result_on({"g:0", "g:1"}, Status::kFail),
                         result_on({"g:2", "g:4"}, Status::kFail, "other"),
                         result_on({"g:4", "g:5"}, Status::kFail, "other")};
  EXPECT_EQ(causes_of(results), (Names{"unknown", "unknown", "unknown"}));
  // Nor does a known defect excuse a failure that differs from theirs.
  results[0].status = Status::kKnown;
  results[0].cause = Cause::kStack;
  results[0].defect = "listed";
  EXPECT_EQ(causes_of(results).front(), "unknown");
  results[2].devices = {"g:5", "g:6"};
  EXPECT_EQ(causes_of(results), (Names{"device", "stack", "stack"}));
}

TEST(Causes, NeedEvidenceFromLikeDevices) {
  const auto fail = Status::kFail;
  EXPECT_EQ(causes_of({result_on({"g:0"}, fail)}), Names{"unknown"});
  EXPECT_EQ(causes_of({result_on({"g:0"}, fail), result_on({"g:3"}, Status::kPass)}),
            (Names{"unknown", ""}));
  EXPECT_EQ(causes_of({result_on({"g:0"}, fail), result_on({"g:1"}, fail),
                       result_on({"g:2"}, fail, "other")}),
            (Names{"stack", "stack", "device"}));
  EXPECT_EQ(causes_of({result_on({"g:0", "g:1"}, fail), result_on({"g:1", "g:2"}, fail)}),
            (Names{"unknown", "unknown"}));
}

}  // namespace
}  // namespace assay
