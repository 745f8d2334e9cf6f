#include "harness/worker/api/shared_values.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

namespace assay {
namespace {

SharedValues opened(const std::string& scope) {
  static const bool kOpened = (open_shared_values(), true);
  std::ignore = kOpened;
  return SharedValues(scope);
}

TEST(SharedValues, AreComputedOnceForManyThreads) {
  const auto shared = opened("threads");
  std::atomic<int> computed = 0;
  const auto take_all = [&] {
    for (int i = 0; i < 200; ++i) {
      const auto values = shared.once(std::to_string(i), [&] {
        ++computed;
        return Array({i, 7}, i);
      });
      ASSERT_EQ(values.values, Array({i, 7}, i).values);
    }
  };
  {
    const std::jthread first(take_all);
    const std::jthread second(take_all);
    take_all();
  }
  // Two names may have one place in the index.
  EXPECT_LE(computed, 204);
}

TEST(SharedValues, AreComputedAgainOnceTheyHaveBeenWrittenOver) {
  const auto shared = opened("rounds");
  int computed = 0;
  const auto take = [&](char letter) {
    const auto text = shared.once(std::string(1, letter), [&] {
      ++computed;
      return std::string(size_t{50} << 20U, letter);
    });
    EXPECT_EQ(text.find_first_not_of(letter), std::string::npos);
  };
  for (const char letter : std::string_view("abcdef")) take(letter);
  take('f');
  EXPECT_EQ(computed, 6);
  take('a');
  EXPECT_EQ(computed, 7);
}

}  // namespace
}  // namespace assay
