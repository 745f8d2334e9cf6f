// Work on several streams keeps the order that events give it, and copies arrive whole.
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

#include <chrono>

#include "harness/worker/api/case.h"

namespace assay::accelerator_suite {
namespace {

const Requirements kStreams{.streams = true};
/// Enough queued work that a stream which does not wait runs ahead of it.
constexpr int kRounds = 200;

Axis<int64_t> copy_sizes() {
  return {"size", {{"small", 4099}, {"large", (1 << 21) + 3, {}, Level::kStandard}}};
}

c10::Stream side_stream(at::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device);
}

at::Tensor pinned(const Array& values) {
  return at::empty(values.shape, at::TensorOptions(at::kFloat).pinned_memory(true))
      .copy_(to_tensor(values, at::kFloat));
}

Expected plus(const Array& values, double addend) {
  return exactly(values.map([=](double x) { return x + addend; }));
}

// A stream that waits for an event sees all that was queued before the event, and so does the host.
void events(Context& ctx) {
  const auto values = ctx.random().integers({1 << 16}, -999, 999);
  const auto shared = ctx.input("values", values, at::kFloat);
  auto result = at::zeros_like(shared);
  ctx.backend().synchronize(ctx.device());
  const auto producer = side_stream(ctx.device());
  const auto consumer = side_stream(ctx.device());
  c10::Event produced(ctx.device().type());
  c10::Event consumed(ctx.device().type());

  c10::StreamGuard current(producer);
  // Small kernels finish as fast as they are launched, so large ones hold the stream back.
  const auto ballast = at::zeros({ctx.backend_info().simulated ? 1 : 1 << 25}, shared.options());
  // A backend whose launches wait for their kernels has nothing to hold back, and may take long.
  const auto enough = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (int round = 0; round < kRounds && std::chrono::steady_clock::now() < enough; ++round)
    ballast.add_(1);
  for (int round = 0; round < kRounds; ++round) shared.add_(1);
  produced.record(producer);
  current.reset_stream(consumer);
  produced.block(consumer);
  result.add_(shared);
  consumed.record(consumer);
  consumed.synchronize();

  ctx.expect("the earlier event has happened", produced.query());
  ctx.expect("the stream is idle", consumer.query());
  ctx.expect_close("result", result, plus(values, kRounds));
}
ASSAY_CASE(accelerator, events).run_if(kStreams);

// Streams that run side by side each get their own result.
void concurrent_streams(Context& ctx) {
  const auto values = ctx.random().integers({1 << 14}, -999, 999);
  std::vector<std::pair<c10::Stream, at::Tensor>> lanes;
  constexpr int kLanes = 4;
  lanes.reserve(kLanes);
  for (int lane = 0; lane < kLanes; ++lane)
    lanes.emplace_back(side_stream(ctx.device()), ctx.input("values", values, at::kFloat));
  ctx.backend().synchronize(ctx.device());

  for (int round = 0; round < kRounds; ++round) {
    for (int step = 1; const auto& [stream, tensor] : lanes) {
      const c10::StreamGuard current(stream);
      tensor.add_(step++);
    }
  }

  for (int step = 1; const auto& [stream, tensor] : lanes) {
    stream.synchronize();
    ctx.expect_close("result", tensor, plus(values, kRounds * step++));
  }
}
ASSAY_CASE(accelerator, concurrent_streams).run_if(kStreams);

// Copies from and to pinned memory that the host does not wait for keep their place in the stream.
void asynchronous_copies(Context& ctx, int64_t size) {
  const auto values = ctx.random().integers({size}, -999, 999);
  const auto there = at::empty({size}, at::TensorOptions(ctx.device()));
  const auto source = pinned(values);
  const auto back = pinned(Array({size}));
  const auto stream = side_stream(ctx.device());
  ctx.expect("the memory is pinned", source.is_pinned());

  const c10::StreamGuard current(stream);
  there.copy_(source, /*non_blocking=*/true);
  there.add_(1);
  back.copy_(there, /*non_blocking=*/true);
  there.zero_();
  stream.synchronize();

  ctx.expect_close("round trip", back, plus(values, 1));
  ctx.expect_close("source", source, exactly(values));
}
ASSAY_CASE(accelerator, asynchronous_copies).over(copy_sizes()).run_if(kStreams);

// Between each pair of devices, in both directions, a copy waits for its source and arrives whole.
void pair_copies(Context& ctx, int64_t size) {
  for (const size_t from : {0, 1}) {
    const auto values = ctx.random().integers({size}, -999, 999);
    const auto source = to_tensor(values, at::kFloat).to(ctx.devices()[from]);
    const auto target = at::zeros({size}, at::TensorOptions(ctx.devices()[1 - from]));

    target.copy_(source.add_(1), /*non_blocking=*/true);
    source.zero_();

    const auto part = ctx.during(
        fmt::format("from device {} to {}", ctx.indices()[from], ctx.indices()[1 - from]));
    ctx.expect_close("copy", target, plus(values, 1));
  }
}
ASSAY_CASE(accelerator, pair_copies)
    .over(copy_sizes())
    .run_if({.min_devices = 2, .each_pair = true, .devices_in_one_process = true});

}  // namespace
}  // namespace assay::accelerator_suite
