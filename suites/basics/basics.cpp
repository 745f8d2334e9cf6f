// What every other case stands on. These run first, in this order, and the first to fail on a
// device holds back everything else there.
#include <cmath>

#include "fixtures/axes/dtypes.h"
#include "harness/worker/api/case.h"

namespace assay::basics_suite {
namespace {

// Blocks of many sizes, alive at once, lie on the device and each keep their own content.
void allocation(Context& ctx) {
  std::vector<at::Tensor> blocks;
  for (const int64_t size : {0, 1, 7, 512, 4099, 1 << 18}) {
    blocks.push_back(at::empty({size}, at::TensorOptions(ctx.device())).fill_(std::ssize(blocks)));
  }
  double mark = 0;
  for (const auto& block : blocks) {
    ctx.expect_equal("device", block.device(), ctx.device());
    ctx.expect_close("content", block, Expected({block.numel()}, mark++));
  }
}
ASSAY_CASE(basics, allocation).basic();

// Values come back unchanged from the device, from a copy there, and from a transposing copy.
void copy(Context& ctx, at::ScalarType dtype) {
  constexpr int64_t kRows = 37;
  constexpr int64_t kColumns = 131;
  const auto values = at::isFloatingType(dtype) ? ctx.random().normal({kRows, kColumns})
                                                : ctx.random().integers({kRows, kColumns}, 0, 255);
  const auto host = to_tensor(values, dtype);
  const auto on_device =
      at::empty({kRows, kColumns}, host.options().device(ctx.device())).copy_(host);

  ctx.expect_same("round trip", on_device, host);
  ctx.expect_same("clone", on_device.clone(), host);
  ctx.expect_same("transposed", on_device.t().contiguous(), host.t());
}
ASSAY_CASE(basics, copy)
    .basic()
    .over(dtypes({at::kFloat, at::kBFloat16, at::kHalf, at::kDouble, at::kLong, at::kByte}));

// A cast from fp32 rounds to nearest with ties to even, and the cast back is exact.
void cast(Context& ctx, at::ScalarType dtype) {
  const auto& format = format_of(dtype);
  auto values = ctx.random().away_from_zero({1031}, 0.01, 100);
  for (int tie = 0; tie < 16; ++tie) values[tie] = 1 + std::ldexp((2 * tie) + 1, -format.precision);
  const auto input = ctx.input("input", values, at::kFloat);
  const auto rounded =
      exactly(to_array(input).map([&](double value) { return format.round(value); }));

  const auto narrow = input.to(dtype);

  ctx.expect_equal("dtype", narrow.scalar_type(), dtype);
  ctx.expect_close("cast", narrow, rounded);
  ctx.expect_close("cast back", narrow.to(at::kFloat), rounded);
}
ASSAY_CASE(basics, cast).basic().over(dtypes({at::kBFloat16, at::kHalf, at::kDouble}));

// Values cross from one device to another, in both directions.
void peer_copy(Context& ctx) {
  const auto values = ctx.random().integers({4099}, -999, 999);
  const auto there = ctx.input("values", values, at::kFloat)
                         .to(ctx.devices().back(), at::kFloat, false, /*copy=*/true);

  ctx.expect_close("there", there, exactly(values));
  ctx.expect_close("and back", (-there).to(ctx.device()), exactly(values.map(std::negate())));
}
ASSAY_CASE(basics, peer_copy).basic().run_if({.min_devices = 2, .devices_in_one_process = true});

// Two ranks connect, and one hears from the other.
void rendezvous(Context& ctx) {
  const auto message = ctx.random().integers({3}, 1, 100);
  const auto tensor = ctx.input("message", ctx.rank() == 0 ? message : Array({3}), at::kFloat);

  ctx.communicator().broadcast(tensor).wait();

  ctx.expect_close("message", tensor, exactly(message));
}
ASSAY_CASE(basics, rendezvous).basic().run_if({.ranks = 2, .collective = "any"});

}  // namespace
}  // namespace assay::basics_suite
