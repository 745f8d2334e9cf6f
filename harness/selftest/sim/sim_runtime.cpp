// What LibTorch asks of a device apart from kernels: memory, a current device, and hooks.
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/detail/HPUHooksInterface.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "harness/selftest/sim/device_faults.h"
#include "harness/selftest/sim/sim.h"
#include "harness/torch/backends/memory_ledger.h"

namespace assay::sim {
namespace {

/// A driver's state is the process's, and LibTorch's deleters are plain functions.
struct Driver {
  at::DeviceType type = at::kPrivateUse1;

  std::atomic<int> acquired = -1;
  std::array<MemoryLedger, kDevices> ledgers;
  MemoryLedger pinned;
  /// On an HPU, `empty` only makes a handle (backend/synapse_helpers/device_memory.cpp). These are
  /// the blocks that no kernel has used yet, each with its device and size.
  std::map<const void*, std::pair<size_t, size_t>> unused;
  std::mutex mutex;
};

Driver& driver() {
  static Driver instance;
  return instance;
}

at::DeviceIndex& current_index() {
  thread_local at::DeviceIndex index = 0;
  return index;
}

void release(void* block) {
  bool found = driver().pinned.released(block);
  for (auto& ledger : driver().ledgers) found = found || ledger.released(block);
  if (!found) {
    const std::scoped_lock lock(driver().mutex);
    driver().unused.erase(block);
  }
  note_release(block);
  c10::free_cpu(block);
}

class SimAllocator final : public at::Allocator {
 public:
  explicit SimAllocator(bool pinned) : pinned_(pinned) {}

  at::DataPtr allocate(size_t bytes) override {
    const auto device = pinned_ ? at::Device(at::kCPU) : at::Device(driver().type, current_index());
    if (!pinned_) admit(device, static_cast<int64_t>(bytes));
    void* block = c10::alloc_cpu(bytes);
    const size_t index = static_cast<unsigned char>(device.index());
    if (device.is_hpu()) {
      const std::scoped_lock lock(driver().mutex);
      driver().unused[block] = {index, bytes};
    } else {
      (pinned_ ? driver().pinned : driver().ledgers.at(index)).allocated(block, bytes);
    }
    note_allocation(device, block, bytes);
    return {block, block, release, device};
  }
  [[nodiscard]] at::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void admit(at::Device device, int64_t bytes) {
    int owned = -1;
    driver().acquired.compare_exchange_strong(owned, device.index());
    TORCH_CHECK(!device.is_hpu() || owned == -1 || owned == device.index(),
                "a process can use one device, and this one has device ", owned, ", not ", device);
    TORCH_CHECK_WITH(OutOfMemoryError, bytes <= kDeviceBytes, device, " is out of memory: ", bytes,
                     " bytes were asked for");
  }

  bool pinned_;
};

/// Kernels finish before they return, so streams and events have nothing to wait for.
class SimGuard final : public c10::impl::DeviceGuardImplInterface {
 public:
  [[nodiscard]] at::DeviceType type() const override { return driver().type; }
  [[nodiscard]] at::DeviceIndex deviceCount() const noexcept override { return kDevices; }
  [[nodiscard]] at::Device getDevice() const override { return {type(), current_index()}; }
  void uncheckedSetDevice(at::Device device) const noexcept override {
    if (device.has_index()) current_index() = device.index();
  }
  void setDevice(at::Device device) const override {
    TORCH_CHECK(device.index() < kDevices, "there is no device ", device);
    uncheckedSetDevice(device);
  }
  at::Device exchangeDevice(at::Device device) const override {
    const auto earlier = getDevice();
    setDevice(device);
    return earlier;
  }
  [[nodiscard]] at::Stream getStream(at::Device device) const override {
    return at::Stream(at::Stream::DEFAULT, device);
  }
  [[nodiscard]] at::Stream getDefaultStream(at::Device device) const override {
    return getStream(device);
  }
  [[nodiscard]] at::Stream getStreamFromGlobalPool(at::Device device,
                                                   bool /*urgent*/) const override {
    return getStream(device);
  }
  void synchronizeEvent(void* /*event*/) const override {}
  at::Stream exchangeStream(at::Stream stream) const override { return stream; }
  void record(void** /*event*/, const at::Stream& /*stream*/, at::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const at::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  [[nodiscard]] bool queryStream(const at::Stream& /*stream*/) const override { return true; }
  void synchronizeStream(const at::Stream& /*stream*/) const override {}
  void synchronizeDevice(at::DeviceIndex /*index*/) const override {}
};

template <class Interface>
struct Hooks : Interface {
  void init() const override {}
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(at::DeviceIndex /*index*/) const override { return true; }
  [[nodiscard]] at::DeviceIndex deviceCount() const override { return kDevices; }
  bool isPinnedPtr(const void* block) const override { return driver().pinned.holds(block); }
  [[nodiscard]] at::Allocator* getPinnedMemoryAllocator() const override {
    static SimAllocator pinned(true);
    return &pinned;
  }
};

struct HpuHooks final : Hooks<at::HPUHooksInterface> {
  [[nodiscard]] bool hasHPU() const override { return true; }
};

}  // namespace

at::Allocator& allocator() {
  static SimAllocator instance(false);
  return instance;
}

void note_use(const void* block) {
  if (driver().type != at::kHPU) return;
  const std::scoped_lock lock(driver().mutex);
  const auto entry = driver().unused.extract(block);
  if (!entry) return;
  auto& ledger = driver().ledgers.at(entry.mapped().first);
  // Kernels share a workspace, which is kept (backend/synapse_helpers/device.cpp).
  constexpr size_t kWorkspaceBytes = size_t{4} << 20U;
  if (!ledger.holds(&ledger)) ledger.allocated(&ledger, kWorkspaceBytes);
  ledger.allocated(block, entry.mapped().second);
}

void install_runtime(at::DeviceType type) {
  driver().type = type;
  if (type == at::kHPU) {
    // LibTorch serves one built-in accelerator, so a CUDA build must stop claiming to be one.
    // It has chosen its hooks by now, and keeps them, so they are replaced where they lie.
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast)
    std::construct_at(const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks()));
    at::HPUHooksRegistry()->Register(
        "HPUHooks", [](at::HPUHooksArgs /*unused*/) { return std::make_unique<HpuHooks>(); });
  } else {
    static Hooks<at::PrivateUse1HooksInterface> hooks;
    if (!c10::is_privateuse1_backend_registered()) c10::register_privateuse1_backend("sim");
    at::RegisterPrivateUse1HooksInterface(&hooks);
  }
  static const SimGuard kGuard;
  const c10::impl::DeviceGuardImplRegistrar registrar(type, &kGuard);
  c10::SetAllocator(type, &allocator());
}

MemoryStats memory_stats(at::Device device) {
  auto known = driver().ledgers.at(static_cast<size_t>(device.index())).stats(kDeviceBytes).known;
  // There is no pool: every block comes straight from the system.
  known["TotalSystemAllocs"] = known["NumAllocs"];
  known["TotalSystemFrees"] = known["NumFrees"];
  known["TotalActiveAllocs"] = known["ActiveAllocs"];
  return {known, {}};
}

}  // namespace assay::sim
