#include "harness/selftest/sim/device_faults.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "harness/worker/api/faults.h"

namespace assay::sim {
namespace {

enum class DeviceFault : uint8_t { kNone, kStuckBit, kRisingEcc, kSlow, kSlowLink, kHeat };

constexpr int kFaultyDevice = 5;

/// The device's condition is the process's, as a driver's state is.
struct Condition {
  DeviceFault fault = DeviceFault::kNone;
  std::atomic<unsigned char*> bad_cell = nullptr;
  std::atomic<const void*> bad_block = nullptr;
  std::atomic<int> large_blocks = 0;
  std::atomic<int64_t> ecc_errors = 0;
  std::atomic<double> busy_since = 0;
};

Condition& condition() {
  static Condition instance;
  return instance;
}

bool has(DeviceFault fault, int index) {
  return condition().fault == fault && index == kFaultyDevice;
}

double seconds_busy() {
  const double now =
      std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  double never = 0;
  condition().busy_since.compare_exchange_strong(never, now);
  return now - condition().busy_since;
}

void stall(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  note_fault_fired();
}

struct DeviceFaultRegistration {
  DeviceFaultRegistration(const char* name, const char* caught_by, DeviceFault fault) {
    register_fault({name, caught_by, "sim:" + std::to_string(kFaultyDevice)},
                   [fault](c10::DeviceType /*type*/) { condition().fault = fault; });
  }
};

const std::array<DeviceFaultRegistration, 7> kDeviceFaults = {{
    {"health.stuck_memory_bit", "health.memory/*", DeviceFault::kStuckBit},
    {"health.ecc_counts_rise", "health.ecc", DeviceFault::kRisingEcc},
    {"bench.slow_device", "bench.gemm/fp32/256", DeviceFault::kSlow},
    {"bench.slow_link", "bench.peer_copy/forth", DeviceFault::kSlowLink},
    {"burn.stuck_memory_bit", "burn.memory", DeviceFault::kStuckBit},
    {"burn.slow_device", "burn.gemm/fp32", DeviceFault::kSlow},
    {"burn.slows_as_it_heats", "burn.gemm/fp32", DeviceFault::kHeat},
}};

}  // namespace

void note_allocation(at::Device device, void* block, size_t bytes) {
  // The cell lies some way into the memory, so the first large blocks miss it.
  constexpr size_t kCell = 0xabcd2;
  constexpr int kBlocksBefore = 3;
  auto& state = condition();
  if (!has(DeviceFault::kStuckBit, device.index()) || bytes <= kCell ||
      state.large_blocks++ < kBlocksBefore)
    return;
  const void* none = nullptr;
  if (state.bad_block.compare_exchange_strong(none, block))
    state.bad_cell = static_cast<unsigned char*>(block) + kCell;
}

void note_release(const void* block) {
  if (condition().bad_block != block) return;
  condition().bad_cell = nullptr;
  condition().bad_block = nullptr;
  condition().large_blocks = 0;
}

void note_kernel(at::Device device, std::optional<at::Device> other, double seconds) {
  constexpr unsigned kStuckAtOne = 0x10;
  if (unsigned char* cell = condition().bad_cell; cell != nullptr && (*cell & kStuckAtOne) == 0) {
    *cell |= kStuckAtOne;
    note_fault_fired();
  }
  if (has(DeviceFault::kSlow, device.index())) stall(1.5 * seconds);
  if (has(DeviceFault::kHeat, device.index())) stall(seconds * 4 * std::min(3.0, seconds_busy()));
  if (other &&
      (has(DeviceFault::kSlowLink, device.index()) || has(DeviceFault::kSlowLink, other->index())))
    stall(3 * seconds);
}

Telemetry read_telemetry(int index) {
  int64_t errors = 0;
  if (has(DeviceFault::kRisingEcc, index)) {
    errors = condition().ecc_errors++;
    note_fault_fired();
  }
  return {.uncorrected = errors,
          .corrected = 40 * errors,
          .lifetime_uncorrected = errors,
          .slowdown = Slowdown(),
          .temperature =
              40 + (has(DeviceFault::kHeat, index) ? std::min(55.0, 10 * seconds_busy()) : 0),
          .power = 100,
          .clock = 1000};
}

}  // namespace assay::sim
