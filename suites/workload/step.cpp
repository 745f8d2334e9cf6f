#include "suites/workload/step.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "fixtures/checks/bits.h"
#include "fixtures/workloads/load.h"
#include "fixtures/workloads/shares.h"
#include "harness/torch/dispatch/kernels.h"
#include "harness/worker/api/timing.h"
#include "reports/base/text.h"
#include "suites/workload/checkers.h"
#include "suites/workload/one_call.h"

namespace assay::replay {
namespace {

/// Each call has inputs of its own, and none takes another's result. So all the times that the step
/// makes one call must give the same bits.
class Step {
 public:
  Step(Context& ctx, const workload::RecordedJob& job, bool is_repeatable)
      : backend_(ctx.backend()),
        device_(ctx.device()),
        summing_device_(ctx.backend_info().external ? at::kCPU : device_) {
    const auto counts = job.counts_per_step();
    for (size_t place = 0; place < job.calls.size(); ++place) {
      const auto& call = job.calls[place];
      if (counts[place] == 0 || call.group) continue;
      if (prepare(ctx, job, static_cast<int>(place), is_repeatable)) continue;
      add_new(beyond_the_device_, {call.name()});
      pool_.free_unused();
    }
    std::ranges::copy_if(job.step, std::back_inserter(order_),
                         [&](int place) { return calls_.contains(place); });
  }

  /// The operators of the calls that this device cannot make.
  [[nodiscard]] const std::vector<std::string>& beyond_the_device() const {
    return beyond_the_device_;
  }

  /// Empty if it is whole.
  [[nodiscard]] std::string lack() const {
    auto all = beyond_the_device_;
    add_new(all, without_inputs_);
    return all.empty() ? "" : "the step lacks calls that cannot be made here: " + some_of(all);
  }

  [[nodiscard]] const std::vector<int>& order() const { return order_; }

  void run() {
    for (const int place : order_) start(calls_.at(place)).run_and_drop(backend_);
  }

  /// What run() does between the calls.
  void restore() {
    for (const int place : order_) start(calls_.at(place));
  }

  /// A checksum for each call.
  at::Tensor run_with_checksums() {
    Tensors sums;
    for (const int place : order_) {
      const auto& own = calls_.at(place);
      if (own.is_random) backend_.seed(device_, static_cast<uint64_t>(place));
      auto results = start(own).run();
      results.resize(std::min(results.size(), own.written_results));
      sums.push_back(checksum_of(results, summing_device_));
      backend_.mark_step();
    }
    return at::stack(sums);
  }

 private:
  struct PreparedCall {
    Runnable runnable;
    std::optional<MathSettings> settings;
    bool is_random;
    size_t written_results;  ///< Further ones may be memory that nothing has written.
  };

  static const Runnable& start(const PreparedCall& own) {
    if (own.settings) change_math_settings(*own.settings);
    own.runnable.restore();
    return own.runnable;
  }

  /// Returns false if the device cannot make the call.
  bool prepare(Context& ctx, const workload::RecordedJob& job, int place, bool is_repeatable) try {
    const auto& call = job.calls[static_cast<size_t>(place)];
    return !obstacle_to(ctx, {call, job.device}, [&] {
      Replay replay(ctx, call);
      auto settings = replay.settings;
      if (is_repeatable) {
        settings.autotuning = false;
        settings.deterministic_convolutions = true;
        at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
      }
      bool is_derived = false;
      try {
        is_derived = draw_valid_inputs(replay);
      } catch (const Unchecked&) {
        return add_new(without_inputs_, {call.name()});
      }
      const auto op = c10::Dispatcher::singleton().findSchema(replay.schema.operator_name());
      // A backward pass takes its dropout mask from the forward pass that prepares it.
      backend_.seed(device_, static_cast<uint64_t>(place));
      PreparedCall own{replay.prepare(&pool_),
                       call.switches ? std::optional(settings) : std::nullopt,
                       op && op->hasTag(at::Tag::nondeterministic_seeded),
                       is_derived || works_on_lists(replay) ? SIZE_MAX : 1};
      start(own).run_and_drop(backend_);
      ctx.synchronize();
      calls_.emplace(place, std::move(own));
    });
  } catch (const c10::Error& error) {
    const bool has_no_repeatable_kernel =
        is_repeatable &&
        std::string_view(error.what()).find("deterministic") != std::string_view::npos;
    if (!unimplemented_operator(error) && !has_no_repeatable_kernel) throw;
    return false;
  }

  Backend& backend_;
  at::Device device_;
  /// A vendor's backend may be unable to view a tensor as bytes, or to compute in 64 bits.
  at::Device summing_device_;
  MemoryPool pool_;
  std::map<int, PreparedCall> calls_;
  std::vector<int> order_;
  std::vector<std::string> beyond_the_device_;
  std::vector<std::string> without_inputs_;  ///< These are the same on every device.
};

class StepLoad final : public Load {
 public:
  StepLoad(Context& ctx, const workload::RecordedJob& job)
      : job_(job), step_(ctx, job, /*is_repeatable=*/true) {
    const auto stack = stack_of(ctx, to_tensor(ctx.random().normal({1024}), at::kDouble));
    const auto& order = step_.order();
    TORCH_CHECK_NOT_IMPLEMENTED(!order.empty(), "no call of the step can be made on this device");
    warning = step_.lack();
    StepLoad::step();
    auto& print = fingerprint.emplace(
        Fingerprint{.stack = fmt::format("{}, {} calls of workload {}{}", stack, order.size(),
                                         job.digest(), warning.empty() ? "" : "; " + warning)});
    std::vector<std::string> hashes;
    for (size_t i = 0; i < order.size(); ++i) {
      if (!firsts_.try_emplace(order[i], latest(i)).second) continue;
      print.tensors.push_back(id_of(job.calls[static_cast<size_t>(order[i])]));
      hashes.push_back(hash_of(latest_[static_cast<int64_t>(i)]));
    }
    print.steps = {joined(hashes, " ")};
    work = 1;
    unit = "steps/s";
  }

  void step() override { latest_ = step_.run_with_checksums().cpu(); }

  std::string difference() override {
    for (size_t i = 0; i < step_.order().size(); ++i) {
      const int place = step_.order()[i];
      if (latest(i) == firsts_.at(place)) continue;
      const auto& call = job_.calls[static_cast<size_t>(place)];
      return fmt::format("call {} of the step, {}, gave other bits: {}", i + 1, id_of(call),
                         one_line(describe(call), 400));
    }
    return "";
  }

 private:
  [[nodiscard]] int64_t latest(size_t i) const { return latest_.const_data_ptr<int64_t>()[i]; }

  const workload::RecordedJob& job_;
  Step step_;
  std::map<int, int64_t> firsts_;
  at::Tensor latest_;
};

}  // namespace

void time_step(Context& ctx, const workload::RecordedJob& job) {
  Step step(ctx, job, /*is_repeatable=*/false);
  if (step.order().empty()) return Context::skip("no call of the step can be made on this device");
  // It would pass for a faster one than that of a device that makes them all.
  if (!step.beyond_the_device().empty()) return Context::skip(step.lack());
  if (!step.lack().empty()) ctx.judge({plugin::Reading::Health::kWarning, step.lack()});
  const double restoring = time_steps(ctx, [&] { step.restore(); }).best;
  auto timing = time_steps(ctx, [&] { step.run(); });
  // Each call's own case checks its results.
  if (!ctx.expect("the calls take time", timing.best > restoring)) return;
  timing.median -= restoring;
  timing.best -= restoring;
  auto rate = timing.rate(1, "steps/s");
  rate.figures = {{{"step_ms", 1e3 * timing.median}}};
  // A call to an accelerator returns before its kernel has run.
  if (job.device == "cpu" && ctx.device().is_cpu() && job.threads == at::get_num_threads())
    (*rate.figures)["recorded_ms"] = 1e3 * job.step_seconds;
  ctx.record({rate, kShareWithHost});
}

void repeat_step(Context& ctx, const workload::RecordedJob& job) {
  sustain(ctx, [&] { return std::make_shared<StepLoad>(ctx, job); });
}

}  // namespace assay::replay
