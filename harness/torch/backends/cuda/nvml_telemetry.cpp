#include <fmt/format.h>

#include "harness/platform/pci.h"
#include "harness/platform/shared_library.h"
#include "harness/platform/sysfs.h"
#include "harness/torch/backends/cuda/nvml.h"

namespace assay {
namespace {

// The layouts and codes are nvml.h's.
using Wide = unsigned long long;  // NOLINT(google-runtime-int)

struct NvmlEvent {
  void* device;
  Wide type;
  Wide data;
  std::array<unsigned, 2> instances;
};

struct NvmlFabric {
  std::array<unsigned char, 16> cluster;
  int status;
  unsigned clique;
  unsigned char state;
};

class NvmlTelemetry {
 public:
  explicit NvmlTelemetry(const std::string& bus_id)
      : slot_(slot_limits(system_root(current_environment()), bus_id)) {
    constexpr Wide kXidEvents = 0x8;
    // A library that does not start says nothing about any one GPU. By UUID, a GPU would count as
    // lost if any other were.
    if (nvml_.call("nvmlInit_v2") == 0)
      opened_ = nvml_.call("nvmlDeviceGetHandleByPciBusId_v2", bus_id.c_str(), &gpu_);
    if (opened_ != 0 || nvml_.call("nvmlEventSetCreate", &events_) != 0 ||
        nvml_.call("nvmlDeviceRegisterEvents", gpu_, kXidEvents, events_) != 0)
      events_ = nullptr;
  }

  Telemetry operator()() const {
    // Lost, in need of a reset, and the unknown error of a GPU that has left the bus.
    constexpr std::array kLost = {15, 16, 999};
    unsigned unused = 0;
    const int code =
        opened_ == 0 ? nvml_.call("nvmlDeviceGetCurrPcieLinkWidth", gpu_, &unused) : opened_;
    if (contains(kLost, code))
      return {.lost = fmt::format("the GPU does not answer (NVML error {})", code)};
    if (opened_ != 0) return {};
    Telemetry telemetry{
        .xids = xids(),
        .slowdown = slowdown(),
        .pcie_replays = nvml_.number<unsigned>("nvmlDeviceGetPcieReplayCounter", gpu_),
        .fabric_trouble = fabric_trouble(),
        .processes = processes(),
        .temperature = nvml_.number<unsigned>("nvmlDeviceGetTemperature", gpu_, /*the die*/ 0),
        .clock = nvml_.number<unsigned>("nvmlDeviceGetClockInfo", gpu_, /*multiprocessors*/ 1)};
    if (const auto milliwatts = nvml_.number<unsigned>("nvmlDeviceGetPowerUsage", gpu_))
      telemetry.power = static_cast<double>(*milliwatts) / 1000;
    add_pcie_link(telemetry);
    add_memory_errors(telemetry);
    add_links(telemetry);
    return telemetry;
  }

 private:
  void add_pcie_link(Telemetry& telemetry) const {
    // GPUs compute in the states P0 to P2.
    constexpr int64_t kLastWorkingState = 2;
    constexpr int64_t kUnknownState = 32;
    const auto read = [&](const char* name) { return nvml_.number<unsigned>(name, gpu_); };
    const auto rests = [&] {
      const auto state = read("nvmlDeviceGetPerformanceState").value_or(kUnknownState);
      return state == kUnknownState ? (clock_reasons().value_or(1) % 2) == 1
                                    : state > kLastWorkingState;
    };
    // The state may change between the calls.
    const bool rested = rests();
    telemetry.pcie_width = read("nvmlDeviceGetCurrPcieLinkWidth");
    telemetry.pcie_generation = read("nvmlDeviceGetCurrPcieLinkGeneration");
    telemetry.saves_power = rested || rests();
    telemetry.pcie_max_width =
        LinkLimits::lower(read("nvmlDeviceGetMaxPcieLinkWidth"), slot_.width);
    telemetry.pcie_max_generation =
        LinkLimits::lower(read("nvmlDeviceGetMaxPcieLinkGeneration"), slot_.generation);
  }

  void add_memory_errors(Telemetry& telemetry) const {
    const auto errors = [&](int uncorrected, int lifetime) {
      return nvml_.number<Wide>("nvmlDeviceGetTotalEccErrors", gpu_, uncorrected, lifetime);
    };
    telemetry.uncorrected = errors(1, 0);
    telemetry.corrected = errors(0, 0);
    telemetry.lifetime_uncorrected = errors(1, 1);
    unsigned corrected_rows = 0;
    unsigned uncorrected_rows = 0;
    unsigned pending = 0;
    unsigned failed = 0;
    if (nvml_.call("nvmlDeviceGetRemappedRows", gpu_, &corrected_rows, &uncorrected_rows, &pending,
                   &failed) == 0) {
      telemetry.remap_pending = pending != 0;
      telemetry.remap_failed = failed != 0;
    } else if (const auto retiring =
                   nvml_.number<unsigned>("nvmlDeviceGetRetiredPagesPendingStatus", gpu_)) {
      // GPUs before Ampere retire pages instead.
      telemetry.remap_pending = *retiring != 0;
    }
  }

  [[nodiscard]] std::optional<std::vector<int64_t>> xids() const {
    constexpr size_t kMostAtOnce = 64;
    constexpr int kTimeout = 10;
    if (events_ == nullptr) return std::nullopt;
    std::vector<int64_t> found;
    while (found.size() < kMostAtOnce) {
      NvmlEvent event{};
      const int code = nvml_.call("nvmlEventSetWait_v2", events_, &event, /*milliseconds*/ 1U);
      if (code != 0 && code != kTimeout && found.empty()) return std::nullopt;
      if (code != 0) break;
      found.push_back(static_cast<int64_t>(event.data));
    }
    return found;
  }

  /// One bit each. The lowest says that it is idle.
  [[nodiscard]] std::optional<int64_t> clock_reasons() const {
    const auto reasons = nvml_.number<Wide>("nvmlDeviceGetCurrentClocksEventReasons", gpu_);
    return reasons ? reasons
                   : nvml_.number<Wide>("nvmlDeviceGetCurrentClocksThrottleReasons", gpu_);
  }

  [[nodiscard]] std::optional<Slowdown> slowdown() const {
    const auto reasons = clock_reasons();
    if (!reasons) return std::nullopt;
    const auto has = [bits = static_cast<uint64_t>(*reasons)](uint64_t mask) {
      return (bits & mask) != 0;
    };
    // The driver's own reasons mean nothing while the GPU is idle.
    const bool busy = !has(0x1);
    const bool held_by_driver = busy && has(0x20);
    const bool has_fan = held_by_driver && nvml_.number<unsigned>("nvmlDeviceGetFanSpeed", gpu_);
    return Slowdown{.power_cap = busy && has(0x4),
                    .hardware = has(0x8 | 0x80),
                    .thermal = has(0x40) || (held_by_driver && !has_fan),
                    .temperature_target = has_fan};
  }

  void add_links(Telemetry& telemetry) const {
    constexpr unsigned kMostLinks = 36;
    for (unsigned link = 0; link < kMostLinks; ++link) {
      const auto state = nvml_.number<unsigned>("nvmlDeviceGetNvLinkState", gpu_, link);
      if (state) telemetry.active_links = telemetry.active_links.value_or(0) + *state;
      telemetry.inactive_links += state == 0 ? 1 : 0;
    }
  }

  [[nodiscard]] std::optional<std::string> fabric_trouble() const {
    constexpr int kCompleted = 3;
    NvmlFabric fabric{};
    if (nvml_.call("nvmlDeviceGetGpuFabricInfo", gpu_, &fabric) != 0 || fabric.state == 0)
      return std::nullopt;
    if (fabric.state != kCompleted)
      return "it has not joined the NVLink fabric; is the fabric manager running?";
    return fabric.status == 0
               ? ""
               : fmt::format("joining the NVLink fabric failed with NVML error {}", fabric.status);
  }

  [[nodiscard]] std::optional<int64_t> processes() const {
    constexpr int kInsufficientSize = 7;
    unsigned count = 0;
    const int code = nvml_.call("nvmlDeviceGetComputeRunningProcesses_v3", gpu_, &count,
                                static_cast<void*>(nullptr));
    return code == 0 || code == kInsufficientSize ? std::optional<int64_t>(count) : std::nullopt;
  }

  LinkLimits slot_;
  SharedLibrary nvml_{"libnvidia-ml.so.1"};
  int opened_ = 1;  ///< NVML's code, which starts as "uninitialized".
  void* gpu_ = nullptr;
  void* events_ = nullptr;
};

}  // namespace

ReadTelemetry open_nvml_telemetry(const DeviceInfo& device) { return NvmlTelemetry(device.bus_id); }

}  // namespace assay
