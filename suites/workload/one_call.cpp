#include "suites/workload/one_call.h"

#include <chrono>
#include <set>

#include "fixtures/workloads/shares.h"
#include "harness/torch/dispatch/dirty_memory.h"
#include "harness/torch/dispatch/dtype_names.h"
#include "harness/torch/dispatch/kernels.h"
#include "harness/torch/dispatch/recording.h"
#include "harness/worker/api/timing.h"
#include "reports/base/text.h"
#include "suites/workload/checkers.h"
#include "suites/workload/collectives.h"

namespace assay::replay {
namespace {

/// A call that takes less is timed again, since its first run also loads and tunes its kernel.
constexpr double kBriefCall = 0.05;

double gibibytes(int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

/// Which mixtures these kernels take differs from backend to backend.
bool mixes_dtypes(const workload::Call& call) {
  const auto is_a = [name = call.name()](const char* kind) {
    return name.find(kind) != std::string::npos;
  };
  if (std::ranges::none_of(std::array{"_norm", "softmax", "mm", "attention"}, is_a)) return false;
  std::set<std::string> all;
  for (const auto* tensor : call.tensors()) all.insert(tensor->dtype);
  for (const auto& result : call.results) all.insert(result.dtype);
  return std::ranges::count_if(
             all, [](const auto& name) { return at::isFloatingType(dtype_named(name)); }) > 1;
}

template <class Function>
double seconds_of(Context& ctx, const Function& function) {
  ctx.synchronize();
  const auto start = std::chrono::steady_clock::now();
  function();
  ctx.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// For the report's shares of time.
void note_seconds(Context& ctx, const Runnable& runnable, double first) {
  const Unobserved unobserved;
  const bool again = first < kBriefCall && ctx.world_size() == 1 && Recording::active() == nullptr;
  const auto run = [&] { runnable.run_and_drop(ctx.backend()); };
  ctx.note_call_seconds(again ? std::min({first, seconds_of(ctx, run), seconds_of(ctx, run)})
                              : first);
}

void run_round(Replay& replay, const Verification& verify) {
  auto& ctx = replay.ctx;
  const auto runnable = replay.prepare();
  if (ctx.backend_info().streams && !replay.call.results.empty()) {
    const auto& result = replay.call.results.front();
    dirty_cached_blocks(ctx.device(), {c10::multiply_integers(result.shape) *
                                       workload::dtype_sizes().at(result.dtype)});
  }
  Tensors results;
  const double seconds = seconds_of(ctx, [&] { results = runnable.run(); });
  if (!replay.call.results.empty() && !results.empty() && results.front().defined() &&
      results.front().scalar_type() != replay.result_dtype()) {
    ctx.expect_dtype("output", results.front(), replay.result_dtype());
    return;
  }
  // This stands if the reference gives up.
  if (replay.round == 0) ctx.note_call_seconds(seconds);
  verify(results);
  results.clear();
  if (replay.round == 0) note_seconds(ctx, runnable, seconds);
}

void run_rounds(Replay& replay) {
  auto& ctx = replay.ctx;
  for (; replay.round < replay.rounds; ++replay.round) {
    auto verify = draw_for_derived_check(replay);
    ctx.note_bound(verify ? Bound::kDerived : Bound::kEstimated);
    try {
      if (!verify) verify = check_against_host(replay);
    } catch (const Unchecked& unchecked) {
      // That the backend has it at all is worth knowing.
      if (unchecked.may_run) run_round(replay, [](const Tensors& /*results*/) {});
      throw;
    }
    run_round(replay, *verify);
  }
}

/// Throws Unchecked.
void check_operator(Context& ctx, const workload::Call& call) {
  Replay replay(ctx, call);
  ctx.backend().seed(ctx.device(), ctx.random().bits() >> 1U);
  // The job's switches choose the job's kernel, and allow errors that would hide small faults.
  if (replay.is_lenient()) {
    const auto part = ctx.during("in full precision");
    auto strict = call;
    strict.switches.reset();
    Replay precise(ctx, strict);
    run_rounds(precise);
    set_math_settings(switches_of(call));
  }
  run_rounds(replay);
  if (ctx.outcome().checks == 0) throw Unchecked("no element of its result has a bound", true);
  if (ctx.outcome().bound == Bound::kEstimated) ctx.remark("its bound is only estimated");
  if (replay.has_real_values()) ctx.remark("on the job's real values");
}

}  // namespace

std::optional<std::string> obstacle_to(Context& ctx, const RecordedCall& recorded,
                                       const std::function<void()>& body) {
  const auto& call = recorded.call;
  // On the processor, other groups draw on the same memory, and running out of it kills a process.
  const int64_t needed = bytes_needed(call) * (ctx.device().is_cpu() ? 2 : 1);
  const auto too_large = [&](const std::string& has) {
    return fmt::format("Too large: the call needs {:.1f} GiB or more, and the device {}",
                       gibibytes(needed), has);
  };
  if (const auto free = ctx.backend().free_memory(ctx.device());
      free && needed > *free && ctx.world_size() == 1)
    return too_large(fmt::format("has {:.1f} free", gibibytes(*free)));
  try {
    body();
    return std::nullopt;
  } catch (const Unchecked& unchecked) {
    return fmt::format("Unchecked: {}: {}", call.name(), unchecked.what());
  } catch (const c10::OutOfMemoryError&) {
    if (ctx.world_size() > 1) throw;
    return too_large("ran out of memory");
  } catch (const c10::Error& error) {
    const bool is_foreign =
        c10::DeviceTypeName(ctx.device().type(), /*lower_case=*/true) != recorded.device;
    if (!is_foreign || !mixes_dtypes(call) || is_breakdown(error) || unimplemented_operator(error))
      throw;
    return fmt::format("Refused: {} with the mixture of dtypes that it had on {}: {}", call.name(),
                       recorded.device, first_line(error.what_without_backtrace()));
  }
}

void check_call(Context& ctx, const RecordedCall& recorded) {
  ctx.skip_if_unimplemented([&] {
    const auto obstacle = obstacle_to(ctx, recorded, [&] {
      if (!recorded.call.group) return check_operator(ctx, recorded.call);
      ctx.note_bound(Bound::kDerived);
      if (const auto runnable = check_collective(ctx, recorded.call))
        note_seconds(ctx, *runnable, seconds_of(ctx, runnable->run));
    });
    if (obstacle) Context::skip(*obstacle);
  });
}

void time_call(Context& ctx, const RecordedCall& recorded) {
  const auto time = [&](const Runnable& runnable) {
    if (ctx.outcome().status != Status::kPass && ctx.world_size() == 1) return;
    const auto restore = [&] { runnable.restore(); };
    const auto run = [&] { runnable.run_and_drop(ctx.backend()); };
    const auto timing =
        runnable.written.empty() ? time_steps(ctx, run) : time_steps(ctx, run, restore);
    auto rate = timing.rate(1, "calls/s");
    rate.figures = {
        {{"call_ms", 1e3 * timing.median},
         {"ms_per_step", 1e3 * timing.median * static_cast<double>(recorded.per_step)}}};
    ctx.record({rate, kShareWithHost});
  };
  ctx.skip_if_unimplemented([&] {
    const auto obstacle = obstacle_to(ctx, recorded, [&] {
      if (recorded.call.group) {
        if (const auto runnable = check_collective(ctx, recorded.call)) time(*runnable);
        return;
      }
      check_operator(ctx, recorded.call);
      Replay replay(ctx, recorded.call);
      MemoryPool pool;
      draw_valid_inputs(replay);
      time(replay.prepare(&pool));
    });
    if (obstacle) Context::skip(*obstacle);
  });
}

}  // namespace assay::replay
