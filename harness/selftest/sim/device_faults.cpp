#include "harness/selftest/sim/device_faults.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "harness/worker/api/faults.h"

namespace assay::sim {
namespace {

enum class DeviceFault : uint8_t {
  kNone,
  kStuckBit,
  kRisingEcc,
  kSlow,
  kSlowLink,
  kHeat,
  kRisingCorrected,
  kTwoWithoutLinks,
  kAllWithoutLinks,
  kLinkErrors,
  kLowGeneration,
  kAllSlow
};

constexpr int kFaultyDevice = 5;

/// The device's condition is the process's, as a driver's state is.
struct Condition {
  DeviceFault fault = DeviceFault::kNone;
  std::atomic<unsigned char*> bad_cell = nullptr;
  std::atomic<const void*> bad_block = nullptr;
  std::atomic<int> large_blocks = 0;
  std::atomic<int64_t> samples = 0;  ///< Of the faulty device's telemetry.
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
  /// `several` are the devices that it strikes in place of kFaultyDevice alone.
  DeviceFaultRegistration(const char* name, const char* caught_by, DeviceFault fault,
                          const std::vector<std::string>& several = {}) {
    const auto one = several.empty() ? "sim:" + std::to_string(kFaultyDevice) : "";
    register_fault({.name = name, .caught_by = caught_by, .bad_device = one, .bad_parts = several},
                   [fault](c10::DeviceType /*type*/) { condition().fault = fault; });
  }
};

const std::vector<std::string> kAllDevices = {"sim:0", "sim:1", "sim:2", "sim:3",
                                              "sim:4", "sim:5", "sim:6", "sim:7"};

const std::vector<DeviceFaultRegistration> kDeviceFaults = {
    {"bench.all_devices_are_slow", "bench.gemm/fp32/256", DeviceFault::kAllSlow, kAllDevices},
    {"health.corrected_errors_rise", "health.ecc_corrected", DeviceFault::kRisingCorrected},
    {"health.two_devices_lose_their_links",
     "health.links",
     DeviceFault::kTwoWithoutLinks,
     {"sim:2", "sim:5"}},
    {"health.all_devices_lose_their_links", "health.links", DeviceFault::kAllWithoutLinks,
     kAllDevices},
    {"health.link_errors_rise", "health.link_errors", DeviceFault::kLinkErrors},
    {"health.pcie_trains_low", "health.pcie_generation", DeviceFault::kLowGeneration},
    {"health.stuck_memory_bit", "health.memory/*", DeviceFault::kStuckBit},
    {"health.ecc_counts_rise", "health.ecc", DeviceFault::kRisingEcc},
    {"bench.slow_device", "bench.gemm/fp32/256", DeviceFault::kSlow},
    {"bench.slow_link", "bench.peer_copy/forth", DeviceFault::kSlowLink},
    {"burn.stuck_memory_bit", "burn.memory", DeviceFault::kStuckBit},
    {"burn.slow_device", "burn.gemm/fp32", DeviceFault::kSlow},
    {"burn.slows_as_it_heats", "burn.gemm/fp32", DeviceFault::kHeat},
};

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

bool has_device_fault() { return condition().fault != DeviceFault::kNone; }

void note_kernel(std::string_view name, at::Device device, std::optional<at::Device> other,
                 double seconds) {
  // The matrix product of a benchmark then runs under the floor in published_figures.json.
  constexpr double kSlowProductSeconds = 0.05;
  if (condition().fault == DeviceFault::kAllSlow && name == "aten::mm" && seconds > 1e-4)
    stall(kSlowProductSeconds);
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
  using enum DeviceFault;
  constexpr int kLinks = 18;
  const auto fault = condition().fault;
  const int64_t sample = index == kFaultyDevice ? condition().samples++ : 0;
  const auto under = [&](DeviceFault own, int64_t value, int64_t healthy = 0) {
    if (has(own, index)) note_fault_fired();
    return has(own, index) ? value : healthy;
  };
  const bool is_cut_off = fault == kAllWithoutLinks ||
                          (fault == kTwoWithoutLinks && (index == 2 || index == kFaultyDevice));
  if (is_cut_off) note_fault_fired();
  const int64_t uncorrected = under(kRisingEcc, sample);
  // As NVML may, it gives the generation that the link has trained at as its limit too.
  const int64_t generation = under(kLowGeneration, 3, 5);
  return {.uncorrected = uncorrected,
          .corrected = under(kRisingCorrected, 3000 * sample),
          .lifetime_uncorrected = uncorrected,
          .remapped_rows = 0,
          .remap_pending = false,
          .xids = std::vector<int64_t>(),
          .slowdown = Slowdown(),
          .pcie_width = 16,
          .pcie_max_width = 16,
          .pcie_generation = generation,
          .pcie_max_generation = generation,
          .pcie_replays = 0,
          .active_links = is_cut_off ? 0 : kLinks,
          .inactive_links = is_cut_off ? kLinks : 0,
          .link_errors = under(kLinkErrors, 5000 * sample),
          .link_recoveries = 0,
          .fabric_trouble = "",
          .processes = 0,
          .temperature = 40 + (has(kHeat, index) ? std::min(55.0, 10 * seconds_busy()) : 0),
          .power = 100,
          .clock = 1000};
}

}  // namespace assay::sim
