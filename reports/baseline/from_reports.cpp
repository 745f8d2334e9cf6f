// `assay baseline`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "reports/analysis/abridge.h"
#include "reports/analysis/coverage.h"
#include "reports/analysis/saved_reports.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/baseline/baseline.h"

namespace assay {
namespace {

bool is_candidate(const CaseResult& result) {
  return result.went_wrong() || result.defect == kBaselineDefect;
}

std::string where_it_ran(const Report& report, const CaseResult& result) {
  return place_of(report.hosts.empty() ? report.machine.host : result.host, result.devices);
}

Report read_finished_report(const std::filesystem::path& file) {
  auto report = read_report(file);
  if (is_abridged(report))
    throw BadInput(file.string() + " is abridged; take the baseline from a smaller job");
  if (report.run.command != Program::kRun || report.run.passive)
    throw BadInput(file.string() + " is not from `assay run`, or has only readings");
  if (const auto gaps = gaps_with_hosts(report); !gaps.empty())
    throw BadInput(fmt::format("{} is from an incomplete run: {}", file.string(), gaps.front()));
  return report;
}

class Collector {
 public:
  void add_failures(const Report& report) {
    for (const auto& host : report.hosts.empty() ? std::span(&report, 1) : report.hosts) {
      for (const auto& device : host.run.devices)
        add_new(hosts_[exact_stack(host, {device})], {host.machine.host});
    }
    for (const auto& result : report.cases) {
      if (!is_candidate(result)) continue;
      const auto stack = exact_stack_of(report, result);
      const auto why =
          stack ? why_unfit_for_a_baseline(result) : "its hosts differ in their stacks";
      if (!why.empty() || !stack) {
        refusals_.push_back(
            fmt::format("{} on {}: {}", result.id, where_it_ran(report, result), why));
        continue;
      }
      hosts_.try_emplace(*stack);
      failures_[result.id].try_emplace({*stack, result.devices.size()},
                                       Seen{result, where_it_ran(report, result)});
    }
  }

  /// Call it when all failures have been added.
  void compare_like_devices(const Report& report) {
    for (const auto& result : report.cases) {
      const auto of_case = failures_.find(result.id);
      if (of_case == failures_.end() || result.status == Status::kSkip) continue;
      const auto seen = of_case->second.find(
          {exact_stack_of(report, result).value_or(Params()), result.devices.size()});
      if (seen == of_case->second.end() || seen->second.result.signature == result.signature)
        continue;
      refusals_.push_back(fmt::format("{} on {}: it {} on {}, a like device", result.id,
                                      seen->second.place,
                                      result.status == Status::kPass ? "passes" : "fails otherwise",
                                      where_it_ran(report, result)));
      of_case->second.erase(seen);
    }
  }

  [[nodiscard]] Baseline finish() const {
    constexpr size_t kMostNamed = 20;
    if (!refusals_.empty()) {
      throw BadInput(fmt::format(
          "no baseline was written, because it would hide {}; take it from healthy nodes only\n  "
          "{}",
          counted(refusals_.size(), "failure"),
          fmt::join(std::span(refusals_).first(std::min(kMostNamed, refusals_.size())), "\n  ")));
    }
    Baseline baseline;
    for (const auto& [stack, hosts] : hosts_) {
      auto& entry = baseline.stacks.emplace_back(StackBaseline{stack, hosts});
      for (const auto& [id, by_stack] : failures_) {
        for (const auto& [key, seen] : by_stack) {
          if (key.first != stack) continue;
          entry.failures.push_back({id, static_cast<int>(key.second),
                                    seen.result.signature.value_or(std::vector<std::string>()),
                                    one_line(first_line(seen.result.message), 200)});
        }
      }
    }
    if (baseline.stacks.empty()) throw BadInput("the reports name no device");
    return baseline;
  }

 private:
  struct Seen {
    CaseResult result;
    std::string place;
  };

  std::map<Params, std::vector<std::string>> hosts_;
  /// By id, and then by stack and number of devices.
  std::map<std::string, std::map<std::pair<Params, size_t>, Seen>> failures_;
  std::vector<std::string> refusals_;
};

}  // namespace

Baseline baseline_from(const std::vector<std::filesystem::path>& files) {
  // Two passes, so that a whole pool's reports need the memory of one.
  Collector collector;
  for (const auto& file : files) collector.add_failures(read_finished_report(file));
  for (const auto& file : files) collector.compare_like_devices(read_report(file));
  return collector.finish();
}

}  // namespace assay
