// The result model. schema/report.schema.json describes its saved form.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reports/base/boxed.h"
#include "reports/base/names.h"
#include "reports/model/machine.h"
#include "reports/model/measurements.h"
#include "reports/model/replay.h"

namespace assay {

/// Counts the additions to `assay.report/1` that migration.cpp makes to earlier reports.
constexpr int kReportRevision = 2;

enum class Level : uint8_t { kSmoke, kStandard, kDeep };
constexpr auto spellings(Level /*tag*/) { return spelled("smoke", "standard", "deep"); }

/// The command that made a report. `bench` and `burn` each own the suite of their name.
enum class Program : uint8_t { kRun, kBench, kBurn, kAccept };
constexpr auto spellings(Program /*tag*/) { return spelled("run", "bench", "burn", "accept"); }

/// The commands that have cases of their own, in the order in which `accept` runs them.
inline constexpr std::array kStages = {Program::kRun, Program::kBench, Program::kBurn};

/// Whether `command` runs the cases of `stage`.
constexpr bool has_stage(Program command, Program stage) {
  return command == stage || command == Program::kAccept;
}

enum class Verdict : uint8_t { kPass, kFail, kIncomplete };
constexpr auto spellings(Verdict /*tag*/) { return spelled("pass", "fail", "incomplete"); }

enum class Status : uint8_t {
  kPass,
  kSkip,
  kKnown,
  kWaived,
  kFail,
  kFlaky,
  kCrash,
  kTimeout,
  kNotRun
};
constexpr auto spellings(Status /*tag*/) {
  return spelled("pass", "skip", "known", "waived", "fail", "flaky", "crash", "timeout", "not_run");
}

/// Whether the status turns the verdict to `fail`.
constexpr bool is_failure(Status status) {
  return status == Status::kFail || status == Status::kFlaky || status == Status::kCrash ||
         status == Status::kTimeout;
}

enum class Cause : uint8_t { kDevice, kStack, kEnvironment, kUnknown };
constexpr auto spellings(Cause /*tag*/) {
  return spelled("device", "stack", "environment", "unknown");
}

/// A configuration case checks assay's own logic, and says nothing about the hardware. A reading
/// asks a device how it is, and does not show that it computes.
enum class CaseKind : uint8_t { kCompute, kConfiguration, kReading };
constexpr auto spellings(CaseKind /*tag*/) {
  return spelled("compute", "configuration", "reading");
}

using Params = std::map<std::string, std::string>;

/// What one rank of a failed case left behind.
struct RankLog {
  int rank = 0;
  std::string signal;  ///< The signal that killed it, if one did.
  std::string output;  ///< The end of what it printed.
  std::string stack;

  ASSAY_FIELDS(rank, signal, output, stack)
};

/// Why a policy lets a failure pass.
struct AppliedWaiver {
  Status status = Status::kFail;  ///< What the result is without the policy.
  std::string reason;

  ASSAY_FIELDS(status, reason)
};

struct CaseResult {
  std::string id;
  /// Only in the report of a job. A result across hosts has none, and devices such as `n1/cuda:0`.
  std::optional<std::string> host;
  Params params;
  std::vector<std::string> devices;
  Status status = Status::kNotRun;
  CaseKind kind = CaseKind::kCompute;
  double seconds = 0;
  int64_t checks = 0;
  double margin = 0;  ///< The worst error divided by its bound.
  std::string message;
  std::string reproduce;
  Boxed<std::string> warning;             ///< For `pass`: why the reading deserves a look.
  Boxed<std::string> hazard;              ///< For `pass`: an intended behaviour that may surprise.
  Boxed<std::string> missing_operator;    ///< For `skip`: the one that the backend lacks.
  std::optional<bool> unmet_requirement;  ///< For `skip`: it was never started.
  std::optional<Cause> cause;
  std::optional<std::string> defect;  ///< For `known`: the entry that it matched.
  /// How it failed: the names of the failed checks, a signal, `exception` or `timeout`.
  std::optional<std::vector<std::string>> signature;
  std::optional<bool> repeatable;  ///< It was run again, and failed in the same way.
  std::optional<bool> recurred;    ///< It failed again in a fresh process, in whatever way.
  Boxed<std::vector<RankLog>> ranks;
  Boxed<std::vector<std::string>> tensors;         ///< Files that --dump-tensors wrote.
  std::optional<bool> injected;                    ///< The fault of --inject struck in this case.
  Boxed<std::vector<std::string>> host_fallbacks;  ///< Operators that ran on the host.
  Boxed<std::vector<std::string>> attention_kernels;  ///< Those that it ran.
  std::optional<bool> shared_device;  ///< Its ranks shared a device, under --share-devices.
  Boxed<AppliedWaiver> waiver;        ///< For `waived`.
  Boxed<ReplayedCall> call;           ///< For a call of a workload.
  Boxed<Evidence> evidence;           ///< For a failure.

  static void fields(auto& self, auto&& field) {
    ASSAY_OWN_NAMES(id, host, params, devices, status, kind, seconds, checks, margin, message,
                    reproduce, warning, hazard, missing_operator, unmet_requirement, cause, defect,
                    signature, repeatable, recurred, ranks, tensors, injected, host_fallbacks,
                    attention_kernels, shared_device, call, evidence);
    field("excuse", self.waiver);
  }

  /// Whether it is a failure, or would be without the policy.
  [[nodiscard]] bool went_wrong() const { return is_failure(waiver ? waiver->status : status); }

  /// It failed as a known defect does, and that could not be confirmed.
  [[nodiscard]] bool is_unconfirmed() const { return status == Status::kNotRun && signature; }
  /// It was neither skipped nor left out.
  [[nodiscard]] bool was_tried() const {
    return status != Status::kSkip && (status != Status::kNotRun || is_unconfirmed());
  }
};

/// What a run set out to do. It is fixed before any case runs.
struct Plan {
  std::map<std::string, int> suites;  ///< How many case ids it selected of each.
  /// Each `suite.case` of its command and level that it did not select in full.
  std::vector<std::string> left_out;
  std::optional<double> duration;  ///< Of a burn-in or an acceptance.
  /// By stage, how many case ids did not fit the time of an acceptance or a budget. `suites` is
  /// without them.
  std::optional<std::map<std::string, int>> unreached;
  /// Of an acceptance: the patterns whose cases it ran whatever the time.
  std::optional<std::vector<std::string>> required;
  std::optional<bool> devices_were_named;  ///< Of an acceptance: by --device or --devices.

  ASSAY_FIELDS(suites, left_out, duration, unreached, required, devices_were_named)
};

/// The LibTorch that was checked is not the one that the active Python would import.
struct OtherTorch {
  std::string checked;  ///< The two versions.
  std::string active;
  std::string active_root;

  ASSAY_FIELDS(checked, active, active_root)
};

struct RunInfo {
  std::string assay_version;
  std::optional<int> revision = kReportRevision;  ///< Absent only while an old report is read.
  std::string started;                            ///< UTC, ISO 8601.
  Program command = Program::kRun;
  bool passive = false;  ///< It only took readings.
  Level level = Level::kStandard;
  uint64_t seed = 0;
  std::string backend;
  bool simulated = false;
  std::vector<std::string> devices;
  std::vector<std::string> filters;
  std::vector<std::string> excludes;
  std::vector<std::string> plugins;
  std::string injected;  ///< The fault that --inject named.
  int threads = 1;
  double seconds = 0;
  /// What kept the run from finishing. Any entry rules out a pass, unless a policy allows it.
  std::vector<std::string> problems;
  /// Bad peers that kept this host from its cases across hosts.
  std::optional<std::vector<std::string>> blocked_by;
  std::optional<int> group_starts;  ///< How many groups of ranks it started.
  std::optional<Plan> plan;
  std::optional<bool> processor_only;  ///< Although --backend did not say `cpu`.
  std::optional<OtherTorch> other_torch;
  std::optional<std::vector<std::string>> replaced_operators;  ///< By plug-ins: `aten::mm (CPU)`.
  std::optional<WorkloadUse> workload;  ///< Its calls took the place of the suites.
  std::optional<double> budget;         ///< In seconds.

  ASSAY_FIELDS(assay_version, revision, started, command, passive, level, seed, backend, simulated,
               devices, filters, excludes, plugins, injected, threads, seconds, problems,
               blocked_by, group_starts, plan, processor_only, other_torch, replaced_operators,
               workload, budget)

  /// How many case ids of the stage did not fit the time of an acceptance or a budget.
  [[nodiscard]] int unreached(Program stage) const {
    const std::string name(name_of(stage));
    return plan && plan->unreached && plan->unreached->contains(name) ? plan->unreached->at(name)
                                                                      : 0;
  }

  [[nodiscard]] bool is_partial() const {
    return passive || !filters.empty() || !excludes.empty() || workload || budget;
  }

  /// What qualifies the verdict of a part, such as simulated devices, qualifies that of the whole.
  void take_caveats_of(const RunInfo& part) {
    simulated = simulated || part.simulated;
    if (injected.empty()) injected = part.injected;
    if (!processor_only) processor_only = part.processor_only;
    if (!other_torch) other_torch = part.other_torch;
    if (!budget) budget = part.budget;
  }
};

/// A listed LibTorch defect whose reproduction was run.
struct DefectFinding {
  std::string id;
  bool present = false;
  std::string affects;
  std::string link;

  ASSAY_FIELDS(id, present, affects, link)
};

/// A rule of a policy that a report does not meet.
struct Violation {
  std::string rule;  ///< Such as `expect.devices`.
  std::string message;
  bool hardware = false;  ///< A device is missing or faulty.
  /// Both are absent if the host was only not checked as the rule asks.
  std::optional<std::string> part;
  std::optional<Remedy> action;

  ASSAY_FIELDS(rule, message, hardware, part, action)

  bool operator==(const Violation&) const = default;
};

/// What a policy made of a report.
struct PolicyResult {
  std::string file;
  std::vector<Violation> violations;
  std::vector<std::string> notes;  ///< Expired and unused waivers.
  bool allows_incomplete = false;
  /// Rules that are neither met nor violated, for want of a report. Any rules out a pass.
  std::optional<std::vector<std::string>> unanswered;

  static void fields(auto& self, auto&& field) {
    field("file", self.file);
    field("breaches", self.violations);
    ASSAY_OWN_NAMES(notes, allows_incomplete, unanswered);
  }
};

/// The `defect` of a failure that a baseline expects.
constexpr const char* kBaselineDefect = "baseline";

/// The baseline that a report was held to.
struct BaselineUse {
  std::string file;
  /// How this stack differs from the baseline's, which then does not apply.
  std::vector<std::string> differences;

  ASSAY_FIELDS(file, differences)
};

using StatusCounts = std::map<std::string, int>;

size_t failures_in(const StatusCounts& counts);
int count_of(const StatusCounts& counts, Status status);

/// `12 pass, 1 skip`, leaving out the zeros.
std::string describe(const StatusCounts& counts);

/// The results that a host of a large job only counted.
struct Omitted {
  std::map<std::string, StatusCounts> suites;
  std::vector<std::string> kept_for;  ///< Required patterns that what is left can still answer.

  ASSAY_FIELDS(suites, kept_for)
};

/// The facts of a run. The verdict and the summary are derived from them.
struct Report {
  RunInfo run;
  Machine machine;
  std::vector<DefectFinding> defects;
  std::vector<Benchmark> benchmarks;
  std::vector<Series> series;
  std::vector<Fingerprint> fingerprints;
  std::optional<PolicyResult> policy;
  std::optional<Omitted> omitted;
  std::optional<BaselineUse> baseline;
  /// The hosts of a job. Their results and measurements are in this report's lists (see hosts.h).
  std::vector<Report> hosts;
  std::vector<CaseResult> cases;
  /// It was read with a worse verdict than its content explains. No policy allows that.
  bool is_unexplained = false;
};

/// The command that runs the cases whose ids begin so.
Program program_of(std::string_view id);

/// Whether a pattern is an id's `suite.case`, or a glob that matches it. A benchmark also goes by
/// its id without `bench.`.
bool id_matches(const std::string& pattern, const std::string& id);

/// The same for the id of a benchmark.
bool benchmark_matches(const std::string& pattern, const std::string& id);

/// The host's name, or `4 hosts` for a job.
std::string host_label(const Report& report);

/// The backend that the run used; an empty one if it was not probed.
const BackendInfo& backend_under_test(const Report& report);

/// `n1/cuda:0`, or the device alone without a host.
std::string qualified(const std::optional<std::string>& host, const std::string& device);

/// `cuda:0,cuda:1`, `n1/cuda:0`, or `n1/cuda:0 and 63 more`.
std::string place_of(const std::optional<std::string>& host,
                     const std::vector<std::string>& devices);

/// `clipping` of `clipping.by_norm/dp`.
std::string_view suite_of(std::string_view id);

/// `gemm/fp32` of `bench.gemm/fp32`.
std::string without_suite(const std::string& id);

/// `clipping.by_norm` of `clipping.by_norm/dp`.
std::string_view family_of(std::string_view id);

/// Puts a failure down to a listed defect or to kBaselineDefect. Unless `strict`, it becomes
/// `known`.
void attribute_to(const std::string& defect, bool strict, CaseResult& failure);

/// The message, followed by each rank's stack trace and last output.
std::string failure_details(const CaseResult& result);

}  // namespace assay
