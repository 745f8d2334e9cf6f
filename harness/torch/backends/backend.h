// What the cases need from a kind of device. Vendor code lives behind this interface only.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "harness/platform/sysfs.h"
#include "harness/platform/system_tree.h"
#include "harness/torch/backends/telemetry.h"
#include "harness/torch/distributed/communicator.h"
#include "reports/model/machine.h"

namespace assay {

/// The allocator's statistics, under Gaudi's names.
constexpr std::array<std::string_view, 10> kMemoryFields = {
    "Limit",        "InUse",        "MaxInUse",          "NumAllocs",        "NumFrees",
    "ActiveAllocs", "MaxAllocSize", "TotalSystemAllocs", "TotalSystemFrees", "TotalActiveAllocs"};

struct MemoryStats {
  std::map<std::string, int64_t> known;
  std::vector<std::string> unknown;  ///< The fields that this backend cannot know.

  /// From whichever of kMemoryFields a vendor gives.
  static MemoryStats of(const std::map<std::string, int64_t>& given);
};

/// A process cannot have the device that it asked for. That says nothing about the device's health.
class WrongDevice : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws WrongDevice if the two have different UUIDs or addresses.
void require_same_device(const DeviceInfo& probed, const DeviceInfo& held);

/// Constructing a backend must touch no driver: that happens in the worker that all others are
/// forked from.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual at::DeviceType device_type() const = 0;

  /// Reports what the devices claim, and judges no result: a device that computes wrongly must
  /// fail its cases, not skip them. It runs in a process of its own, and may throw or hang.
  [[nodiscard]] virtual BackendInfo probe() = 0;

  /// Adds to the probe what only a kernel can show, unless the run is to leave the devices alone.
  virtual void try_capabilities(BackendInfo& /*probed*/) {}

  /// Called once in a process, before any tensor is made.
  virtual void prepare() {}

  [[nodiscard]] virtual at::Device device(int index) const {
    return {device_type(), static_cast<at::DeviceIndex>(index)};
  }

  /// Tells a process which of the probed devices is its own, before it uses it.
  virtual void claim(const BackendInfo& /*probed*/, int /*index*/) {}

  /// Makes sure that `device` is, in this process, the one that was probed. Throws WrongDevice if
  /// not.
  virtual void confirm(const DeviceInfo& /*probed*/, at::Device /*device*/) {}

  /// Seeds the device's generator, and the host's, from which some backends draw.
  virtual void seed(at::Device device, uint64_t value);

  /// Ends a step's graph, on a backend that only computes when told to.
  virtual void mark_step() {}

  /// Makes it the calling thread's current device.
  virtual void set_device(at::Device /*device*/) {}

  /// Waits for all its work, and throws any error that is still outstanding.
  virtual void synchronize(at::Device /*device*/) {}

  [[nodiscard]] virtual Communicator connect(const Rendezvous& rendezvous, at::Device device) = 0;

  /// In place of connect(): makes torch.distributed's default group. A backend whose connect() does
  /// not do that overrides it, if Python has a way.
  [[nodiscard]] virtual Communicator connect_in_python(const Rendezvous& rendezvous,
                                                       at::Device device) {
    return connect(rendezvous, device);
  }

  /// Every rank of `whole` calls it, after connect(). Those that are not among `ranks` get nothing.
  [[nodiscard]] virtual std::optional<Communicator> connect_subgroup(Rendezvous whole,
                                                                     const std::vector<int>& ranks,
                                                                     at::Device device);

  [[nodiscard]] virtual MemoryStats memory_stats(at::Device device) = 0;

  /// Gives back the device memory that this process has cached, for other processes to use.
  virtual void release_cached_memory() {}

  /// The bytes that could still be allocated, if that is known.
  [[nodiscard]] virtual std::optional<int64_t> free_memory(at::Device /*device*/) {
    return std::nullopt;
  }

  [[nodiscard]] virtual ReadTelemetry open_telemetry(const DeviceInfo& /*device*/) {
    return [] { return Telemetry(); };
  }

  /// The kernel's files as they are now. A simulated backend may make them up.
  [[nodiscard]] virtual std::shared_ptr<const SystemTree> system_tree() {
    return system_tree_at(system_root(current_environment()));
  }

  /// How this process's collectives have travelled, if that is known.
  [[nodiscard]] virtual std::optional<std::string> transport() const { return std::nullopt; }
};

/// A static object of this type adds a backend to the worker.
struct BackendRegistration {
  BackendRegistration(const char* name, std::unique_ptr<Backend> backend, bool simulated = false);
};

/// Sorted by name.
std::vector<std::string> backend_names(bool simulated);

Backend& find_backend(const std::string& name);

/// Its probe, with an exception turned into the reason why it is unusable.
BackendInfo probe_backend(const std::string& name, bool passive);

/// Stands in for a backend whose software is missing. It can only say so.
class AbsentBackend final : public Backend {
 public:
  /// `inventory` gives the reason, and tells whether the hardware is there all the same.
  AbsentBackend(at::DeviceType type, BackendInfo (*inventory)())
      : type_(type), inventory_(inventory) {}

  [[nodiscard]] at::DeviceType device_type() const override { return type_; }
  BackendInfo probe() override { return inventory_(); }
  Communicator connect(const Rendezvous& /*rendezvous*/, at::Device /*device*/) override {
    refuse();
  }
  MemoryStats memory_stats(at::Device /*device*/) override { refuse(); }

 private:
  [[noreturn]] void refuse() const { throw std::runtime_error(inventory_().reason); }

  at::DeviceType type_;
  BackendInfo (*inventory_)();
};

}  // namespace assay
