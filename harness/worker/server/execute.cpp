#include "harness/worker/server/execute.h"

#include <ATen/Parallel.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <thread>

#include "harness/torch/backends/math_settings.h"
#include "harness/torch/compat/torch_info.h"
#include "harness/torch/dispatch/dirty_memory.h"
#include "harness/torch/dispatch/host_fallbacks.h"
#include "harness/torch/dispatch/operator_trace.h"
#include "harness/torch/distributed/activity.h"
#include "harness/worker/api/context.h"
#include "harness/worker/api/faults.h"
#include "harness/worker/server/catalog.h"
#include "harness/worker/server/huge_pages.h"
#include "harness/worker/server/reference_threads.h"

namespace assay {
namespace {

/// Streams each test's results to the source.
class Listener final : public testing::EmptyTestEventListener {
 public:
  Listener(Rank& rank, const CaseSource& source)
      : rank_(rank), source_(source), threads_(rank.config().reference_threads) {}

  Context& context() { return *context_; }

  [[nodiscard]] const Assignment& assignment() const { return assignment_; }

  void OnTestStart(const testing::TestInfo& /*test*/) override {
    const auto before = std::exchange(assignment_, source_.next_case());
    if (assignment_.id != before.id || !assignment_.is_repeat) rank_.of_latest_case.reset();
    current_collective = nullptr;
    set_math_settings();
    if (!assignment_.devices.empty()) rank_.use_only(assignment_.devices);
    context_ = std::make_unique<Context>(rank_, assignment_.id, assignment_.is_repeat);
    if (rank_.config().reference_threads > 0 && !assignment_.upcoming.empty())
      prepare(assignment_.upcoming);
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (context_) context_->observe(result);
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    std::fflush(nullptr);
    source_.after_case(assignment_.id, context_->outcome());
    context_.reset();
  }

 private:
  void prepare(const std::string& id) {
    const auto instance = find_case(families(), id);
    if (!instance || !instance->family->prepare) return;
    Context later(rank_, id);
    threads_.add(instance->family->prepare(later, instance->combination));
  }

  Rank& rank_;
  const CaseSource& source_;
  ReferenceThreads threads_;
  Assignment assignment_;
  std::unique_ptr<Context> context_;
};

void make_context(Backend& backend, int index) {
  backend.set_device(backend.device(index));
  backend.synchronize(backend.device(index));
}

/// Nobody waits for these, lest a bad GPU fail a group that lacks it.
void make_contexts_for_peer_copies(const Context& ctx) {
  const auto own = ctx.indices();
  if (own.size() < 2 || !peer_copy_makes_all_contexts(ctx.backend().device_type())) return;
  for (int index = 0; index < std::ssize(ctx.backend_info().devices); ++index) {
    if (contains(own, index)) continue;
    std::packaged_task<void(Backend&, int)> task(make_context);
    std::thread(std::move(task), std::ref(ctx.backend()), index).detach();
  }
}

/// A context takes seconds, so those of several devices are made side by side.
void get_ready(Context& ctx, bool connects) {
  make_contexts_for_peer_copies(ctx);
  std::vector<std::future<void>> contexts;
  for (const int index : ctx.indices())
    contexts.push_back(
        std::async(std::launch::async, make_context, std::ref(ctx.backend()), index));
  for (auto& context : contexts) context.get();
  if (connects) ctx.communicator();
  Context::skip("it only gets the devices ready");
}

void release_memory(const Context& ctx) {
  ctx.backend().release_cached_memory();
  Context::skip("it only gives back memory");
}

/// Gloo's threads spin while another holds a connection's lock. With more ranks than cores, they
/// would take that thread's core as they wake, and spin for their whole turn.
void wake_without_preempting() {
  const sched_param no_priority{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

/// The one test, which is repeated for each assignment.
class CaseTest final : public testing::Test {
 public:
  explicit CaseTest(Listener& listener) : listener_(listener) {}

 private:
  void TestBody() override {
    listener_.context().run([&](Context& ctx) {
      if (listener_.assignment().releases_memory) return release_memory(ctx);
      if (ctx.id().empty()) return get_ready(ctx, listener_.assignment().connects);
      const auto instance = find_case(families(), ctx.id());
      // A worker with no built-in readings has nothing to begin.
      if (!instance && (ctx.id() == kBaselineReading || ctx.id() == kHostBaselineReading))
        return Context::skip("there is nothing to watch");
      if (!instance) throw std::logic_error("this worker has no such case");
      std::optional<DirtyHostMemory> dirty;
      if (program_of(ctx.id()) == Program::kRun) dirty.emplace();
      instance->family->run(ctx, instance->combination);
    });
  }

  Listener& listener_;
};

}  // namespace

void execute_cases(const GroupConfig& config, const std::string& store_path,
                   const CaseSource& source) {
  if (!config.measures_speed && config.devices.size() > 1) wake_without_preempting();
  if (!config.measures_speed && !config.python && !config.workload) grow_heap_in_huge_pages();
  at::set_num_threads(config.threads);
  Rank rank(config, store_path);
  rank.backend().claim(rank.backend_info(), rank.indices().front());
  rank.backend().prepare();
  if (rank.backend_info().external) track_host_fallbacks();
  if (config.traces_operators) trace_operators();
  if (!config.inject.empty()) inject_fault(config.inject, rank.backend().device_type());

  testing::InitGoogleTest();
  GTEST_FLAG_SET(repeat, config.ids.empty() ? -1 : static_cast<int>(config.ids.size()));
  // GoogleTest owns its listeners and tests, and takes them as raw pointers.
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  auto* listener = new Listener(rank, source);
  listeners.Append(listener);
  testing::RegisterTest("assay", "case", nullptr, nullptr, __FILE__, __LINE__,
                        [listener]() -> testing::Test* { return new CaseTest(*listener); });
  // The verdicts have gone through the listener.
  static_cast<void>(RUN_ALL_TESTS() == 0);
}

}  // namespace assay
