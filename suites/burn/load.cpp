#include "suites/burn/load.h"

#include <ATen/Context.h>

#include <chrono>
#include <fstream>

#include "fixtures/checks/bits.h"

namespace assay {
namespace {

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// A device that is the host's own processor is not slow for the time in which others had it.
double seconds_kept_waiting(const Context& ctx) {
  if (ctx.is_accelerator()) return 0;
  double running = 0;
  double waiting = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> waiting;
  return 1e-9 * waiting;
}

bool goes_on(Context& ctx, const Load& load, double end) {
  if (!load.in_lockstep) return now() < end;
  const auto word = at::full({1}, now() < end ? 1.0 : 0.0).to(ctx.device());
  ctx.communicator().broadcast(word).wait();
  return word.item<float>() != 0;
}

/// A comparison that cannot fail would pass anything.
void expect_a_keen_comparison(Context& ctx) {
  const auto words = random_words(ctx.random(), 4096);
  const auto other = words.clone();
  other.mutable_data_ptr<int32_t>()[other.numel() - 1] ^= 1;
  ctx.expect("the comparison sees one bit",
             !same_bits(words.to(ctx.device()), other.to(ctx.device())));
}

std::map<std::string, double> read_sensors(Context& ctx) {
  const auto telemetry = ctx.cached<ReadTelemetry>(
      "sensors", [&] { return std::make_shared<ReadTelemetry>(ctx.open_telemetry()); })();
  std::map<std::string, double> sensors;
  if (telemetry.temperature) sensors["temperature"] = *telemetry.temperature;
  if (telemetry.power) sensors["power"] = *telemetry.power;
  if (telemetry.clock) sensors["clock"] = *telemetry.clock;
  return sensors;
}

}  // namespace

void sustain(Context& ctx, const std::function<std::shared_ptr<Load>()>& make) {
  at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
  at::globalContext().setDeterministicFillUninitializedMemory(false);
  ctx.device();
  auto& load = ctx.cached<Load>(ctx.id(), [&] {
    expect_a_keen_comparison(ctx);
    return make();
  });
  if (ctx.outcome().status != Status::kPass) return ctx.request_restart();

  double steps = 0;
  double fastest = HUGE_VAL;
  double checking = 0;
  const double start = now();
  do {
    const double begun = now();
    const double waited_before = seconds_kept_waiting(ctx);
    load.step();
    ctx.synchronize();
    const double waited = seconds_kept_waiting(ctx) - waited_before;
    const double computed = now();
    const auto difference = load.difference();
    if (!ctx.expect(kDiffersFromFirst, difference.empty(), difference))
      return ctx.request_restart();
    checking += now() - computed;
    if (const double own = computed - begun - waited; own > 0) fastest = std::min(fastest, own);
    ++steps;
  } while (goes_on(ctx, load, start + ctx.slice()));

  const double seconds = now() - start;
  ctx.record({.rate = {.value = load.work * steps / seconds,
                       .unit = load.unit,
                       .best = load.work / fastest,
                       .figures = {{{"checking", checking / seconds}}}},
              .sensors = read_sensors(ctx),
              .fingerprint = std::exchange(load.fingerprint, std::nullopt)});
}

}  // namespace assay
