#include "harness/supervisor/schedule/group_pool.h"

#include <gmock/gmock.h>

#include "harness/supervisor/schedule/repeats.h"

namespace assay {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

/// What the ranks were told, and how they end when they are to give back their memory.
struct Script {
  std::vector<std::string> told;
  RankEnd on_release{.answer = Outcome{.status = Status::kSkip}};
};

class ScriptedRanks final : public Ranks {
 public:
  explicit ScriptedRanks(Script& script) : script_(script) {}

  void start(const Assignment& assignment) override {
    script_.told.push_back(assignment.releases_memory ? "release" : assignment.id);
  }
  std::vector<RankEnd> finish() override {
    return {script_.told.back() == "release" ? script_.on_release : RankEnd{.answer = Outcome()}};
  }

 private:
  Script& script_;
};

class KeptGroup : public testing::Test {
 protected:
  /// Runs one case on a group, and gives the group back.
  GroupPool& after_one_case(int processes_per_device) {
    auto& pool = pool_.emplace(factory_, processes_per_device);
    auto group = pool.take(shape_);
    group->run(item_);
    pool.keep(std::move(group));
    return pool;
  }

  Script script_;
  WorkItem shape_{{}, {3}};
  WorkItem item_{{"case"}, {3}};

 private:
  GroupFactory factory_{[this](const GroupConfig& /*config*/, Seconds /*timeout*/) {
    return std::make_unique<ScriptedRanks>(script_);
  }};
  std::optional<GroupPool> pool_;
};

TEST_F(KeptGroup, GivesBackItsMemoryIfOthersShareItsDevice) {
  auto& pool = after_one_case(2);
  EXPECT_THAT(script_.told, ElementsAre("", "case", "release"));
  EXPECT_TRUE(pool.has_group_for(shape_));
  EXPECT_FALSE(pool.has_group_for({{}, {4}}));
  EXPECT_THAT(pool.problems(), IsEmpty());
}

TEST_F(KeptGroup, KeepsItsMemoryOnADeviceOfItsOwn) {
  EXPECT_TRUE(after_one_case(1).has_group_for(shape_));
  EXPECT_THAT(script_.told, ElementsAre("case"));
}

TEST_F(KeptGroup, IsAProblemOfTheRunIfItThenFails) {
  script_.on_release.answer.emplace().fail("exception", "an illegal memory access");
  auto& pool = after_one_case(2);
  EXPECT_FALSE(pool.has_group_for(shape_));
  EXPECT_THAT(pool.problems(), ElementsAre(HasSubstr("after its last case: an illegal memory")));
}

TEST_F(KeptGroup, IsOnlyDroppedIfItIsKilledFromOutside) {
  script_.on_release = {.crash = "SIGKILL"};
  auto& pool = after_one_case(2);
  EXPECT_FALSE(pool.has_group_for(shape_));
  EXPECT_THAT(pool.problems(), IsEmpty());
}

TEST_F(KeptGroup, HasItsHistoryReplayedOnlyBeforeTheDeadline) {
  auto& pool = after_one_case(1);
  const WorkItem failing{{"failing"}, {3}};
  const auto recurrence_by = [&](Clock::time_point deadline) {
    script_.told.clear();
    const auto is_late = [&] { return Clock::now() >= deadline; };
    return repeat(pool, shape_, {&item_, &failing}, {{1, {"result"}}}, is_late).front().recurrence;
  };
  EXPECT_EQ(recurrence_by(Clock::time_point::max()), Recurrence::kNever);
  EXPECT_THAT(script_.told, Contains("case"));
  EXPECT_EQ(recurrence_by(Clock::now()), Recurrence::kUndecided);
  // An intermittent fault still gets its tries.
  EXPECT_THAT(script_.told, AllOf(Each("failing"), SizeIs(Gt(1))));
}

}  // namespace
}  // namespace assay
