#include <gmock/gmock.h>

#include <set>

#include "harness/supervisor/cluster/launch.h"
#include "harness/supervisor/cluster/pair_rounds.h"
#include "reports/analysis/abridge.h"
#include "reports/analysis/saved_reports.h"
#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/base/host_list.h"
#include "reports/formats/junit.h"
#include "reports/model/hosts.h"
#include "reports/model/report_json.h"
#include "reports/policy/policy.h"
#include "tests/unit/results.h"

namespace assay {
namespace {

TEST(HostList, SeveralRangesAndWidths) {
  EXPECT_EQ(expand_host_list("a[3],b[1-2]"), (Names{"a3", "b1", "b2"}));
  EXPECT_EQ(expand_host_list("r[1-2]n[3-4]"), (Names{"r1n3", "r1n4", "r2n3", "r2n4"}));
  EXPECT_EQ(expand_host_list("g[008-010,9]-ib login\n"),
            (Names{"g008-ib", "g009-ib", "g010-ib", "g9-ib", "login"}));
  for (const char* bad :
       {"a[1", "a1]", "a[]", "a[2-1]", "a[x]", "a[1-2-3]", "a[0-999999999]", "a[0-999][0-999]"})
    EXPECT_THROW(expand_host_list(bad), BadInput) << bad;
}

Environment slurm_step(const std::string& step) {
  return {{"SLURM_JOB_ID", "77"},
          {"SLURM_STEP_ID", step},
          {"SLURM_STEP_NUM_TASKS", "5"},
          {"SLURM_PROCID", "3"},
          {"SLURM_STEP_NODELIST", "a[3],b[1-2]"},
          {"SLURM_STEP_TASKS_PER_NODE", "2(x2),1"}};
}

TEST(Launch, ASlurmStepKnowsItsHostsAndHasAPortOfItsOwn) {
  const auto launch = detect_launch(slurm_step("0"), "").value_or(Launch());
  EXPECT_EQ(launch.addresses, Names{"a3"});
  EXPECT_EQ(launch.expected_hosts, (Names{"a3", "a3", "b1", "b1", "b2"}));
  std::set<int> ports;
  for (int step = 0; step < 500; ++step)
    ports.insert(detect_launch(slurm_step(std::to_string(step)), "").value_or(Launch()).port);
  EXPECT_EQ(ports.size(), 500);
}

TEST(Launch, AShellInAnAllocationIsAlone) {
  EXPECT_FALSE(detect_launch({{"SLURM_NTASKS", "4"}, {"SLURM_PROCID", "0"}}, ""));
  EXPECT_FALSE(detect_launch(slurm_step("4294967290"), ""));
}

TEST(Launch, TheRendezvousCanBeNamed) {
  const auto launch = detect_launch(slurm_step("0"), "[fd00::1]:4000").value_or(Launch());
  EXPECT_EQ(launch.addresses, Names{"fd00::1"});
  EXPECT_EQ(launch.port, 4000);
  for (const char* bad : {":1", "h:0", "h:x", "h:70000"})
    EXPECT_THROW(detect_launch(slurm_step("0"), bad), BadInput) << bad;
}

/// A simulated cluster, which also checks that each round's pairs are disjoint.
FaultLocation locate_in(size_t nodes, const std::function<double(size_t, size_t)>& score,
                        int least_sweeps = 1) {
  const auto test = [&](const std::vector<NodePair>& pairs) {
    std::set<size_t> busy;
    std::vector<double> scores;
    for (const auto& [a, b] : pairs) {
      EXPECT_TRUE(busy.insert(a).second && busy.insert(b).second);
      scores.push_back(score(a, b));
    }
    return scores;
  };
  return locate_by_pairs(nodes, test, least_sweeps, 8);
}

TEST(PairRounds, OneBadNodeAmong1024IsFoundInThreeRounds) {
  for (size_t bad = 0; bad < 1024; bad += 31) {
    const auto found =
        locate_in(1024, [=](size_t a, size_t b) { return a == bad || b == bad ? 0 : 1; });
    EXPECT_EQ(found.nodes, std::vector{bad});
    EXPECT_THAT(found.links, testing::IsEmpty());
    EXPECT_LE(found.rounds, 3);
  }
}

TEST(PairRounds, ASlowNodeIsFoundAmongAnyNumberFromThree) {
  for (size_t nodes = 3; nodes < 10; ++nodes) {
    for (size_t slow = 0; slow < nodes; ++slow) {
      const auto score = [=](size_t a, size_t b) {
        return a == slow || b == slow ? 30 : 100 - static_cast<double>(a + b);
      };
      EXPECT_EQ(locate_in(nodes, score, 3).nodes, std::vector{slow}) << nodes;
    }
  }
}

TEST(PairRounds, ABadLinkBlamesNeitherOfItsNodes) {
  const auto found =
      locate_in(1024, [](size_t a, size_t b) { return a == 501 && b == 502 ? 0 : 1; });
  EXPECT_EQ(found.links, (std::vector<NodePair>{{501, 502}}));
  EXPECT_THAT(found.nodes, testing::IsEmpty());
  EXPECT_LE(found.rounds, 4);
}

TEST(PairRounds, NobodyIsBlamedIfAllFailOrAFailureDoesNotRepeat) {
  int calls = 0;
  for (const auto& found : {locate_in(8, [](size_t, size_t) { return 0; }),
                            locate_in(8, [&](size_t, size_t) { return calls++ == 0 ? 0 : 1; })}) {
    EXPECT_THAT(found.nodes, testing::IsEmpty());
    EXPECT_THAT(found.links, testing::IsEmpty());
  }
}

Report busy_host(const std::string& name, size_t ids) {
  Report host{.run = {.backend = "g", .devices = {"g:0", "g:1"}}, .machine = {.host = name}};
  for (size_t id = 0; id < ids; ++id) {
    for (const auto& device : host.run.devices)
      host.cases.push_back(
          {.id = "suite.case/" + std::to_string(id), .devices = {device}, .status = Status::kPass});
  }
  return host;
}

TEST(Abridging, KeepsTheCountsTheVerdictAndWhatAPolicyRequires) {
  auto host = busy_host("n", 500);
  host.cases[777].status = Status::kSkip;
  for (size_t i = 0; i < 300; ++i)
    host.cases[(2 * i) + 1] = {
        .id = "suite.bad", .devices = {"g:1"}, .status = Status::kFail, .cause = Cause::kDevice};
  const auto before = summarize(host);
  abridge(host, {100, {"suite.case/3*", "suite.case/4*"}});
  EXPECT_LT(host.cases.size(), 100);
  const auto after = summarize(host = parse_report(to_json(host, summarize(host))));
  EXPECT_EQ(std::tie(after.counts, after.reasons, after.suspects),
            std::tie(before.counts, before.reasons, before.suspects));
  for (const auto& [pattern, violations] : std::map<std::string, size_t>{
           {"suite.case/3*", 1}, {"suite.case/4*", 0}, {"suite.case/0*", 1}}) {
    apply_policy({.require = {pattern}}, {&host, 1}, 0);
    EXPECT_EQ(host.policy.value_or(PolicyResult()).violations.size(), violations) << pattern;
  }
}

TEST(Abridging, KeepsASuiteThatIsLostToAMissingOperator) {
  auto host = busy_host("n", 500);
  host.cases.push_back({.id = "lost.case", .status = Status::kSkip});
  host.cases.push_back(host.cases.back());
  host.cases.back().missing_operator = std::string("aten::mm");
  abridge(host, {100});
  EXPECT_EQ(summarize(host).verdict, Verdict::kIncomplete);
}

TEST(Abridging, LeavesEveryFailureThatAWaiverMayExcuse) {
  auto host = busy_host("n", 500);
  host.cases.resize(1300, {.id = "suite.bad", .devices = {"g:1"}, .status = Status::kFail});
  abridge(host, {.budget = 100, .waivable = {"suite.bad"}});
  apply_policy({.waivers = {{.cases = {"suite.bad"}, .end = 1}}}, {&host, 1}, 0);
  EXPECT_EQ(summarize(host).verdict, Verdict::kPass);
}

/// As large as a real node's: 8 devices, their results at `standard`, and all that the probe says.
Report eight_device_host() {
  const std::string sentence(160, 'x');
  Report host{.run = {.backend = "g"}, .machine = {.backends = {{.name = "g", .available = true}}}};
  for (int i = 0; i < 32; ++i) {
    host.machine.torch.build[std::to_string(i)] = sentence.substr(0, 40);
    host.defects.push_back({std::to_string(i), true, sentence});
  }
  for (int device = 0; device < 8; ++device) {
    host.machine.backends[0].devices.push_back(
        {.index = device, .name = "model", .details = {{"all", sentence}}});
    host.run.devices.push_back("g:" + std::to_string(device));
    for (int id = 0; id < 14'000; ++id) {
      const auto status =
          std::array{Status::kPass, Status::kSkip, Status::kKnown}.at(static_cast<size_t>(id % 3));
      host.cases.push_back({.id = "suite" + std::to_string(id % 13) + ".case/" + std::to_string(id),
                            .params = {{"dtype", "fp32"}, {"size", "small"}},
                            .devices = {host.run.devices.back()},
                            .status = status,
                            .reproduce = sentence});
    }
  }
  return host;
}

// Does what task 0 does with its hosts' reports. docs/figures.md has the memory that this takes.
TEST(Abridging, AJobOf1024HostsHoldsFewResultsAndNamesItsBadHost) {
  std::vector<Report> received;
  for (const bool is_bad : {false, true}) {
    auto host = eight_device_host();
    if (is_bad)
      host.cases[20'001] = {
          .id = "suite.bad", .devices = {"g:1"}, .status = Status::kFlaky, .cause = Cause::kDevice};
    abridge(host, {200'000 / 1024});
    received.insert(received.end(), is_bad ? 1 : 1023,
                    parse_report(to_json(host, summarize(host))));
  }
  Report job;
  for (auto host : received) {
    host.machine.host = "n" + std::to_string(job.hosts.size());
    add_host(job, std::move(host));
  }
  EXPECT_LT(job.cases.size(), 60'000);
  const auto summary = summarize(job);
  EXPECT_EQ(summary.counts.at("known"), 1024 * 8 * 4666);
  EXPECT_EQ(summary.suspects, Names{"n1023/g:1"});
  EXPECT_EQ(std::ranges::count(summary.hosts, Verdict::kPass, &Summary::verdict), 1023);
  EXPECT_LT(to_json(job, summary).size(), size_t{64} << 20U);
  EXPECT_LT(to_junit(job, summary).size(), 30'000'000);
}

}  // namespace
}  // namespace assay
