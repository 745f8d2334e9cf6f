// The supervisor's side of `assay burn`. One rank on each device works through the loads in slices.
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <list>
#include <set>
#include <utility>

#include "harness/supervisor/process/libtorch.h"
#include "harness/supervisor/schedule/repeats.h"
#include "harness/supervisor/session/burn_record.h"
#include "harness/supervisor/session/execution.h"
#include "reports/analysis/fingerprints.h"
#include "reports/base/times.h"

namespace assay {
namespace {

constexpr const char* kSpeed = "burn.speed";
constexpr double kRotations = 8;
constexpr double kShortestSlice = 0.01;
constexpr double kLongestSlice = 2;
constexpr Seconds kPublishingInterval{2};

class BurnIn {
 public:
  BurnIn(const Execution& execution, const std::vector<CaseSpec>& cases)
      : execution_(execution),
        backend_(execution.target.backend),
        devices_(execution.target.devices),
        record_(backend_, devices_.size()) {
    for (const auto& spec : cases) add_load(spec);
  }

  void run() {
    const double slices = kRotations * static_cast<double>(loads_.size());
    auto factory = execution_.factory;
    factory.common.slice =
        std::clamp(execution_.options.duration / slices, kShortestSlice, kLongestSlice);
    factory.timeout += Seconds(*factory.common.slice);
    while (!is_over() && !loads_.empty() && !devices_.empty()) rotate(factory);
    measure_slow_devices_again(factory);
  }

  void conclude() {
    record_.write_to(execution_.report);
    compare_fingerprints();
    const auto is_product = [](const auto& result) { return family_of(result.id) == "burn.gemm"; };
    const auto excludes = [](const std::string& pattern) { return id_matches(pattern, kSpeed); };
    if (std::ranges::none_of(execution_.report.cases, is_product) ||
        std::ranges::any_of(execution_.options.selection.excludes, excludes))
      return;
    for (const int device : execution_.target.devices) judge_speed(device);
  }

 private:
  struct Load {
    WorkItem item;
    std::map<int, size_t> results;  ///< By device. A collective has one result for all.
    bool visited = false;
    bool had_no_result = false;  ///< In its latest slice.

    [[nodiscard]] bool is_collective() const { return !item.spec.needs.collective.empty(); }
  };

  [[nodiscard]] double elapsed() const { return Seconds(Clock::now() - start_).count(); }

  /// Making a load and verifying its first result is no time under load.
  [[nodiscard]] double loaded() const { return elapsed() - preparing_; }

  [[nodiscard]] bool is_over() const {
    // Up to half of an acceptance's burn-in gives way to the time that preparing has taken.
    const auto& deadline = execution_.schedule.deadline;
    const double share = deadline && Clock::now() >= *deadline ? 0.5 : 1;
    return stopped_ || (loaded() >= share * execution_.options.duration &&
                        std::ranges::all_of(loads_, &Load::visited));
  }

  void add_load(const CaseSpec& spec) {
    Load load{{spec, devices_, 1,
               skip_reason(spec.needs, execution_.target, devices_, execution_.torch_version())}};
    auto& results = execution_.report.cases;
    for (const int device : devices_) {
      if (!load.is_collective() || load.results.empty()) {
        const WorkItem own{spec, load.is_collective() ? devices_ : std::vector{device}, 1,
                           load.item.skip_reason};
        results.push_back(initial_results({own}, backend_, execution_.schedule.reproducer).front());
      }
      load.results[device] = results.size() - 1;
    }
    if (load.item.skip_reason.empty()) loads_.push_back(std::move(load));
  }

  /// Goes on until the end, or until a failure calls for fresh processes.
  void rotate(const GroupFactory& factory) {
    for (auto& load : loads_) {
      load.item.devices = devices_;
      load.item.ranks = static_cast<int>(devices_.size());
    }
    Group group(factory, loads_.front().item);
    size_t slices = 0;
    double last_end = elapsed();
    const size_t first_rotation = loads_.size();
    for (auto next = loads_.begin(); !is_over() && !loads_.empty();) {
      const auto load = next == loads_.end() ? loads_.begin() : next;
      next = std::next(load);
      group.start({load->item.spec.id});
      // Writing the reports takes a while, in which the devices must not idle.
      show_progress(*load);
      const auto attempt = group.finish();
      const double since_last = elapsed() - last_end;
      last_end += since_last;
      if (attempt.is_no_result() && !std::exchange(load->had_no_result, true))
        return resume_with(load);
      load->had_no_result = false;
      if (slices++ < first_rotation && attempt.status == Status::kPass)
        preparing_ += std::max(0.0, attempt.seconds - factory.common.slice.value_or(0));
      if (execution_.observer) execution_.observer(load->item, attempt);
      const size_t unrepeated = unrepeated_.size();
      const auto at_fault = take_in(*load, attempt, factory.timeout);
      const bool gets_second_try = unrepeated_.size() > unrepeated;
      stopped_ =
          execution_.schedule.fail_fast && (attempt.failed() || unrepeated > 0) && !gets_second_try;
      if (attempt.status == Status::kPass) {
        load->visited = true;
        if (slices > first_rotation) note_busy_time(*load, attempt, since_last);
        continue;
      }
      // The devices lack a format. The other loads stay as they are prepared.
      if (attempt.status == Status::kSkip && !attempt.needs_restart) {
        loads_.erase(load);
        continue;
      }

      // A bad device would spoil the others' collectives. What fails everywhere is the load's
      // fault.
      if ((at_fault.empty() && !gets_second_try) || at_fault.size() == devices_.size()) {
        loads_.erase(load);
        return;
      }
      std::erase_if(devices_, [&](int device) { return contains(at_fault, device); });
      if (gets_second_try) resume_with(load);
      return;
    }
  }

  void resume_with(std::list<Load>::iterator load) {
    load->visited = false;
    loads_.splice(loads_.end(), loads_, loads_.begin(), load);
  }

  /// Whether a device that has failed a load of its own drops out. One that may yet be at fault
  /// stays until it has failed that load in the same way again, which is then in a fresh process.
  bool drops_out(size_t result, const Attempt& own) {
    if (own.is_environmental() || own.signature == std::vector<std::string>{kDiffersFromFirst})
      return true;
    if (unrepeated_.emplace(result, own.signature).second) return false;
    execution_.report.cases[result].recurred = true;
    return true;
  }

  /// Returns the devices that drop out.
  std::vector<int> take_in(const Load& load, const Attempt& attempt, Seconds timeout) {
    const auto& ends = attempt.ends;
    std::vector<int> at_fault;
    for (size_t rank = 0; rank < ends.size(); ++rank) {
      const auto& end = ends[rank];
      const int device = devices_[rank];
      // Those that were cut short by another's failure have done no wrong.
      if (end.is_stuck() && attempt.status != Status::kTimeout) continue;
      auto own = attempt_of({end}, timeout);
      own.seconds = attempt.seconds;
      if (load.is_collective()) {
        // Whoever sees a collective go wrong need not be the one who spoilt it.
        if (!end.crash.empty()) at_fault.push_back(device);
      } else {
        const size_t index = load.results.at(device);
        auto& result = execution_.report.cases[index];
        if (add_to(result, own) && own.signature == std::vector<std::string>{kDiffersFromFirst})
          result.cause = Cause::kDevice;
        if (own.failed() && drops_out(index, own)) at_fault.push_back(device);
      }
      if (own.status == Status::kPass && own.measured) keep(load, device, *own.measured);
    }
    if (!load.is_collective()) return at_fault;
    auto& result = execution_.report.cases[load.results.begin()->second];
    if (!is_failure(result.status) && !at_fault.empty())
      result.devices = device_labels(backend_, at_fault);
    add_to(result, attempt);
    return at_fault;
  }

  /// The first failure stays. Returns whether this is it.
  bool add_to(CaseResult& result, Attempt attempt) const {
    if (is_failure(result.status)) return false;
    attempt.seconds += result.seconds;
    attempt.checks += result.checks;
    attempt.margin = std::max(attempt.margin, result.margin);
    record(attempt, result);
    if (!attempt.failed()) return false;
    result.message = fmt::format("after {:.1f} s, by {}: {}", elapsed(),
                                 format_time(std::time(nullptr)), result.message);
    return true;
  }

  void keep(const Load& load, int device, const Measured& measured) {
    const auto& id = load.item.spec.id;
    record_.add(without_suite(id), device, elapsed(), measured);
    const size_t result = load.results.at(device);
    if (!measured.fingerprint || contains(fingerprinted_, result)) return;
    auto& fingerprint = execution_.report.fingerprints.emplace_back(*measured.fingerprint);
    fingerprint.device = backend_.label(device);
    fingerprint.stack =
        fmt::format("{}, assay {}, LibTorch {}, seed {}, {}", id, kAssayVersion,
                    execution_.torch_version(), execution_.options.seed, fingerprint.stack);
    fingerprinted_.push_back(result);
  }

  /// `seconds` have passed since the slice before this one ended.
  void note_busy_time(const Load& load, const Attempt& attempt, double seconds) {
    for (size_t rank = 0; const auto& end : attempt.ends) {
      const int device = devices_[rank++];
      if (end.answer && end.answer->measured)
        record_.add_time(without_suite(load.item.spec.id), device,
                         end.answer->measured->busy_seconds, seconds);
    }
  }

  void show_progress(const Load& load) {
    if (Clock::now() >= next_publishing_) {
      const auto begun = Clock::now();
      record_.write_to(execution_.report);
      next_publishing_ =
          after(std::max<Seconds>(kPublishingInterval, 200 * (Clock::now() - begun)));
    }
    const double duration = execution_.options.duration;
    execution_.tick(fmt::format("{:.0f}%, {} left: {}", 100 * std::min(1.0, loaded() / duration),
                                format_duration(std::max(0.0, duration - loaded())),
                                load.item.spec.id));
  }

  /// A busy host can make one process slow, so it takes fresh ones to implicate a device.
  void measure_slow_devices_again(const GroupFactory& factory) {
    constexpr int kSweeps = 4;
    const auto is_slow = [&](int device) { return record_.is_slower_than_siblings(device); };
    if (stopped_ || loads_.empty() || std::ranges::none_of(devices_, is_slow)) return;
    BurnRecord again(backend_, devices_.size());
    Group group(factory, {loads_.front().item.spec, devices_, static_cast<int>(devices_.size())});
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (const auto& load : loads_) {
        const auto& id = load.item.spec.id;
        if (family_of(id) != "burn.gemm") continue;
        execution_.tick("measuring a slow device again");
        const auto attempt = group.run({id});
        if (attempt.status != Status::kPass) {
          take_in(load, attempt, factory.timeout);
          return;
        }
        for (size_t rank = 0; const auto& end : attempt.ends) {
          const int device = devices_[rank++];
          if (end.answer && end.answer->measured)
            again.add(without_suite(id), device, elapsed(), *end.answer->measured);
        }
      }
    }
    for (const int device : devices_) {
      if (again.is_slower_than_siblings(device)) slow_again_.insert(device);
    }
  }

  void compare_fingerprints() {
    const auto all =
        transformed(execution_.report.fingerprints, [](const auto& one) { return &one; });
    for (const auto& divergence : find_divergences(all)) {
      auto& result = execution_.report.cases[fingerprinted_[divergence.index]];
      if (is_failure(result.status)) continue;
      result.status = Status::kFail;
      result.cause = divergence.outvoted ? Cause::kDevice : Cause::kUnknown;
      result.signature = {{"same as like devices"}};
      result.message = divergence.message;
      result.reproduce = command_for_all(result.id);
    }
  }

  void judge_speed(int device) {
    auto& results = execution_.report.cases;
    CaseResult result{.id = kSpeed,
                      .devices = {backend_.label(device)},
                      .kind = CaseKind::kReading,
                      .reproduce = command_for_all("burn.gemm")};
    record({record_.judge_speed(device, slow_again_.contains(device))}, result);
    if (is_failure(result.status)) {
      result.cause = Cause::kDevice;
      const auto struck = [&](const CaseResult& other) {
        return other.injected && other.devices == result.devices;
      };
      if (std::ranges::any_of(results, struck)) result.injected = true;
    }
    results.push_back(std::move(result));
  }

  [[nodiscard]] std::string command_for_all(const std::string& id) const {
    const WorkItem item{{id},
                        execution_.spans_hosts() ? std::vector{0} : execution_.target.devices};
    return execution_.schedule.reproducer.command({&item}, backend_.name);
  }

  const Execution& execution_;
  const BackendInfo& backend_;
  std::vector<int> devices_;  ///< Those that have not dropped out.
  std::list<Load> loads_;
  BurnRecord record_;
  std::vector<size_t> fingerprinted_;  ///< The result of each fingerprint.

  std::set<std::pair<size_t, std::vector<std::string>>> unrepeated_;  ///< Results and signatures.
  std::set<int> slow_again_;
  bool stopped_ = false;
  double preparing_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_publishing_;
};

}  // namespace

void run_burn_in(const Execution& execution, const std::vector<CaseSpec>& cases) {
  BurnIn burn(execution, cases);
  try {
    burn.run();
  } catch (...) {
    burn.conclude();
    throw;
  }
  burn.conclude();
}

}  // namespace assay
