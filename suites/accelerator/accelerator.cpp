// The devices are what the probe says they are.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <algorithm>

#include "harness/worker/api/case.h"

namespace assay::accelerator_suite {
namespace {

void expect_computes(Context& ctx) {
  const auto values = ctx.random().integers({5, 13}, -9, 9);
  const auto input = ctx.input("input", values, at::kFloat);
  const auto result = (input * input) + 1;
  ctx.expect_equal("device", result.device(), ctx.device());
  ctx.expect_close("result", result, exactly(values.map([](double x) { return (x * x) + 1; })));
}

// The backend is usable, LibTorch has the device, and the device computes.
void available(Context& ctx) {
  ctx.expect("probed as usable", ctx.backend_info().available);
  ctx.expect("known to LibTorch", c10::impl::hasDeviceGuardImpl(ctx.device().type()));
  expect_computes(ctx);
}
ASSAY_CASE(accelerator, available);

// The device has a name, which for an HPU of any generation begins with GAUDI.
void device_name(Context& ctx) {
  const auto& name = ctx.backend_info().device(ctx.indices().front()).name;
  ctx.expect("name", !name.empty(), "the device has no name");
  if (ctx.device().is_hpu())
    ctx.expect("name", name.starts_with("GAUDI"), "an HPU is named " + name);
  expect_computes(ctx);
}
ASSAY_CASE(accelerator, device_name);

// LibTorch counts as many devices as the probe, and all the selected ones compute at once.
void device_count(Context& ctx) {
  const auto& backend = ctx.backend_info();
  // A process that may use one device is shown only that one.
  if (!backend.logical_devices && !backend.one_device_per_process) {
    const int64_t counted = c10::impl::getDeviceGuardImpl(ctx.device().type())->deviceCount();
    ctx.expect_equal("count", counted, std::ssize(backend.devices));
  }
  expect_computes(ctx);
}
ASSAY_CASE(accelerator, device_count).run_if({.rank_per_device = true});

// Each of the ten statistics is either declared unknown, or follows an allocation and its release.
void memory_stats(Context& ctx) {
  constexpr int64_t kBytes = int64_t{32} << 20U;
  const auto device = ctx.device();
  const auto settled = [&] {
    ctx.synchronize();
    return ctx.backend().memory_stats(device);
  };
  if (settled().known.empty() && ctx.backend_info().external && !device.is_hpu())
    return Context::skip("assay cannot read this backend's memory statistics");
  // Some backends allocate at first use, and keep a workspace from their first kernel on.
  const auto used_block = [&] {
    auto block = at::empty({kBytes}, at::TensorOptions(device).dtype(at::kByte)).fill_(1);
    ctx.synchronize();
    return block;
  };
  used_block();
  const auto before = settled();
  auto block = used_block();
  const auto during = settled().known;
  block.reset();
  const auto after = settled().known;

  for (const auto field : kMemoryFields) {
    const auto mentions = before.known.count(std::string(field)) +
                          static_cast<size_t>(std::ranges::count(before.unknown, field));
    ctx.expect(field, mentions == 1, "must be either known or declared unknown");
  }
  if (device.is_hpu()) ctx.expect_equal("unknown fields", before.unknown, {});
  ctx.expect("InUse is known", before.known.contains("InUse"));

  using Relation = bool (*)(int64_t, int64_t, int64_t);
  const auto expect = [&](const std::string& field, Relation holds) {
    if (!before.known.contains(field)) return;
    const auto [a, b, c] = std::tuple(before.known.at(field), during.at(field), after.at(field));
    ctx.expect(field, holds(a, b, c),
               fmt::format("{} before, {} with {} bytes allocated, {} after", a, b, kBytes, c));
  };
  expect("Limit", [](auto a, auto b, auto c) { return a >= kBytes && a == b && b == c; });
  expect("InUse", [](auto a, auto b, auto c) { return b >= a + kBytes && c == a; });
  expect("MaxInUse", [](auto /*a*/, auto b, auto c) { return b >= kBytes && c == b; });
  expect("MaxAllocSize", [](auto /*a*/, auto b, auto c) { return b >= kBytes && c == b; });
  // A kernel may take blocks of its own while it runs.
  expect("NumAllocs", [](auto a, auto b, auto c) { return b > a && c == b; });
  expect("NumFrees", [](auto a, auto b, auto c) { return b >= a && c == b + 1; });
  expect("ActiveAllocs", [](auto a, auto b, auto c) { return b == a + 1 && c == a; });
  // An allocator may serve the block from its pool, and keep it there.
  expect("TotalSystemAllocs", [](auto a, auto b, auto c) { return b >= a && b > 0 && c == b; });
  expect("TotalSystemFrees", [](auto a, auto b, auto c) { return b >= a && c >= b; });
  expect("TotalActiveAllocs", [](auto a, auto b, auto c) { return b >= a && b > 0 && c <= b; });
}
ASSAY_CASE(accelerator, memory_stats).run_if({.own_process = true});

}  // namespace
}  // namespace assay::accelerator_suite
