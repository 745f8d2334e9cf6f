// Each collective among all devices, over a sweep of sizes.
#include "fixtures/checks/bits.h"
#include "fixtures/workloads/traffic.h"
#include "harness/worker/api/case.h"
#include "harness/worker/api/timing.h"

namespace assay::bench_suite {
namespace {

Axis<int64_t> message_sizes() {
  constexpr int64_t kKibi = 1 << 10;
  constexpr int64_t kMebi = 1 << 20;
  const Requirements large{.accelerator = true, .min_memory_gib = 8};
  return {"size",
          {{"1k", kKibi},
           {"8k", 8 * kKibi, {}, Level::kDeep},
           {"64k", 64 * kKibi, {}, Level::kStandard},
           {"256k", 256 * kKibi, {}, Level::kDeep},
           {"1m", kMebi},
           {"4m", 4 * kMebi, {}, Level::kDeep},
           {"16m", 16 * kMebi, {}, Level::kStandard},
           {"64m", 64 * kMebi, {}, Level::kDeep},
           {"256m", 256 * kMebi, large, Level::kStandard},
           {"1g", 1024 * kMebi, large, Level::kDeep}}};
}

template <Collective kKind>
void time_collective(Context& ctx, int64_t bytes) {
  if (bytes >= 256 << 20 && !ctx.is_accelerator())
    return Context::skip("too large for a rehearsal");
  Traffic traffic(ctx, kKind, bytes, /*sums_floats=*/true);

  const auto timing = time_steps(ctx, [&] { traffic.run(); });

  // A sum in place has long overflowed, so the result is that of one more call.
  traffic.refill();
  traffic.run();
  expect_same_bits(ctx, "output", traffic.output(), traffic.expected());
  auto rate = timing.rate(1e-9 * traffic.bytes() * traffic.bus_factor(), "GB/s");
  rate.figures = {{{"bytes", traffic.bytes()},
                   {"latency_us", 1e6 * timing.median},
                   {"algorithm_bandwidth", rate.value / traffic.bus_factor()},
                   {"bus_bandwidth", rate.value}}};
  rate.transport = ctx.backend().transport();
  ctx.record({rate});
}

template <Collective kKind>
CaseRegistration collective_benchmark() {
  const auto id = fmt::format("bench.{}", name_of(kKind));
  return CaseBuilder(id.c_str(), time_collective<kKind>)
      .over(message_sizes())
      .run_if({.min_devices = 2, .rank_per_device = true, .collective = "any"});
}

const std::vector<CaseRegistration> kCollectiveBenchmarks = {
    collective_benchmark<Collective::kAllReduce>(),
    collective_benchmark<Collective::kAllGather>(),
    collective_benchmark<Collective::kReduceScatter>(),
    collective_benchmark<Collective::kAllToAll>(),
    collective_benchmark<Collective::kBroadcast>(),
    collective_benchmark<Collective::kReduce>(),
    collective_benchmark<Collective::kGather>(),
    collective_benchmark<Collective::kScatter>(),
    collective_benchmark<Collective::kSendReceive>()};

}  // namespace
}  // namespace assay::bench_suite
