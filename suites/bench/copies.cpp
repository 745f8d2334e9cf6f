// How fast memory and the links to it are.
#include "fixtures/checks/bits.h"
#include "fixtures/workloads/shares.h"
#include "harness/worker/api/case.h"
#include "harness/worker/api/timing.h"
#include "suites/bench/whole_processor.h"

namespace assay::bench_suite {
namespace {

/// Copies between `from` and `to`, in a block that is larger than any cache, and returns GB/s.
Benchmark time_copy(Context& ctx, at::Device from, at::Device to) {
  const int64_t memory = ctx.backend_info().device(ctx.indices().front()).memory_bytes;
  const int64_t mebibytes = ctx.backend_info().simulated                          ? 4
                            : memory >= int64_t{4} << 30U && ctx.is_accelerator() ? 1024
                                                                                  : 256;
  const auto words = random_words(ctx.random(), mebibytes * (1 << 20));
  const auto block_on = [&](at::Device device) {
    const bool pinned = device.is_cpu() && ctx.backend_info().streams;
    return at::empty(words.sizes(), words.options().device(device).pinned_memory(pinned));
  };
  const auto source = block_on(from).copy_(words);
  const auto target = block_on(to).zero_();

  const auto timing = time_steps(ctx, [&] { target.copy_(source, /*non_blocking=*/true); });

  expect_same_bits(ctx, "copy", target, words);
  // Within one memory, each byte is read and written.
  return timing.rate(1e-9 * static_cast<double>(words.nbytes()) * (from == to ? 2 : 1), "GB/s");
}

void copy(Context& ctx) {
  ctx.record({time_copy(ctx, ctx.device(), ctx.device()), kShareOfDevice});
}
ASSAY_CASE(bench, copy);

void processor_copy(Context& ctx) {
  use_every_core();
  copy(ctx);
}
ASSAY_CASE(bench, processor_copy).run_if(whole_processor());

void time_link(Context& ctx, at::Device from, at::Device to) {
  if (from == to) return Context::skip("the processor's devices share the host's memory");
  ctx.record({time_copy(ctx, from, to), kShareWithHost});
}

void host_to_device(Context& ctx) { time_link(ctx, at::kCPU, ctx.device()); }
ASSAY_CASE(bench, host_to_device);

void device_to_host(Context& ctx) { time_link(ctx, ctx.device(), at::kCPU); }
ASSAY_CASE(bench, device_to_host);

void peer_copy(Context& ctx, bool forth) {
  const auto& pair = ctx.devices();
  time_link(ctx, forth ? pair.front() : pair.back(), forth ? pair.back() : pair.front());
}
ASSAY_CASE(bench, peer_copy)
    .over(Axis<bool>("direction", {{"forth", true}, {"back", false}}))
    .run_if({.min_devices = 2, .each_pair = true, .devices_in_one_process = true});

}  // namespace
}  // namespace assay::bench_suite
