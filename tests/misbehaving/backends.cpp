// A backend whose driver does what MISBEHAVE_DRIVER says: hang, crash, throw, or sit on the bus
// unusable. One whose errors come late, and stay. And one whose ranks do not always connect.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "harness/platform/environment.h"
#include "harness/torch/backends/backend.h"
#include "harness/worker/api/case.h"

namespace assay {
namespace {

/// True for the first process that asks.
bool is_first(const std::string& name) {
  return std::filesystem::create_directory(value_of(current_environment(), "MISBEHAVE_DIR") + "/" +
                                           name);
}

BackendInfo misbehaving_scan() {
  const auto how = value_of(current_environment(), "MISBEHAVE_DRIVER");
  if (how == "crash") std::abort();
  TORCH_CHECK(how != "throw", "the driver is confused");
  if (how == "hang" || (how == "hang_once" && is_first("probed"))) pause();
  return {.reason = "its driver is missing", .on_bus = how == "unusable" ? 8 : 0};
}

const BackendRegistration kWedged("wedged",
                                  std::make_unique<AbsentBackend>(at::kXPU, misbehaving_scan));

/// As on CUDA, a bad launch shows at the next wait, and at every one after it.
class StickyBackend final : public Backend {
 public:
  static bool& spoiled() {
    static bool flag = false;
    return flag;
  }

  [[nodiscard]] at::DeviceType device_type() const override { return at::kCPU; }
  BackendInfo probe() override { return {.devices = {{.name = "sticky"}}}; }
  void synchronize(at::Device /*device*/) override {
    TORCH_CHECK(!spoiled(), "an illegal memory access was encountered");
  }
  Communicator connect(const Rendezvous& rendezvous, at::Device /*device*/) override {
    return connect_gloo(rendezvous);
  }
  MemoryStats memory_stats(at::Device /*device*/) override { return {}; }
};

const BackendRegistration kSticky("sticky", std::make_unique<StickyBackend>(), /*simulated=*/true);

/// Rank 1 fails to connect as often as MISBEHAVE_CONNECTIONS says, or hangs if that is negative.
class UnreliableBackend final : public Backend {
 public:
  [[nodiscard]] at::DeviceType device_type() const override { return at::kCPU; }
  [[nodiscard]] at::Device device(int /*index*/) const override { return at::kCPU; }
  BackendInfo probe() override {
    return {.collectives = {"gloo"}, .devices = {{0, "one"}, {1, "one"}, {2, "one"}, {3, "one"}}};
  }
  Communicator connect(const Rendezvous& rendezvous, at::Device device) override;
  MemoryStats memory_stats(at::Device /*device*/) override { return {}; }
};

Communicator UnreliableBackend::connect(const Rendezvous& rendezvous, at::Device /*device*/) {
  const int failures = std::stoi(value_of(current_environment(), "MISBEHAVE_CONNECTIONS", "0"));
  for (int i = 0; rendezvous.rank == 1 && i < std::abs(failures); ++i) {
    if (!is_first("connection" + std::to_string(i))) continue;
    if (failures < 0) pause();
    TORCH_CHECK(false, "Gloo connectFullMesh failed");
  }
  return connect_gloo(rendezvous);
}

const BackendRegistration kUnreliable("unreliable", std::make_unique<UnreliableBackend>(),
                                      /*simulated=*/true);

void launches(Context& ctx, bool bad) {
  ctx.expect("launched", ctx.device().is_cpu());
  StickyBackend::spoiled() = StickyBackend::spoiled() || bad;
}
ASSAY_CASE(sticky, launches)
    .over(Axis<bool>("kernel", {{"before", false}, {"bad", true}, {"after", false}}));

}  // namespace
}  // namespace assay
