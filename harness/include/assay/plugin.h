// What a plug-in can add to assay. A library that only registers a device type with LibTorch needs
// none of this. Build it against the same LibTorch as assay:
//
//   ASSAY_PLUGIN(registry) { registry.add_case("acme.dma", dma); }
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/version.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace assay::plugin {

/// One run of a case on one device. A case that makes no check fails, and so does one that throws.
class Case {
 public:
  virtual ~Case() = default;

  [[nodiscard]] virtual at::Device device() = 0;
  /// Follows from --seed and the case's id alone.
  [[nodiscard]] virtual uint64_t seed() const = 0;

  virtual void expect(const std::string& check, bool holds, const std::string& otherwise) = 0;
  /// The same shape, and no element further from its right value than `bound`.
  virtual void expect_close(const std::string& check, const at::Tensor& actual,
                            const at::Tensor& expected, double bound) = 0;
  /// The case should return after it.
  virtual void skip(const std::string& reason) = 0;
};

/// What LibTorch cannot tell about a device. Devices of one name are compared with each other, and
/// each process checks by the UUID that it has the device that it asked for. A format that the
/// device only stores in a narrower one is a format that it lacks.
struct Device {
  std::string name;
  std::string uuid;
  int64_t memory_bytes = 0;
  bool fp16 = true;
  bool bf16 = true;
  bool fp64 = true;
};

struct Reading {
  /// A fault fails the run, a warning does not, and an unknown reading is a skip.
  enum class Health : uint8_t { kUnknown, kGood, kWarning, kFault };

  Health health = Health::kUnknown;
  std::string text;
};

using ProcessGroupFactory = std::function<c10::intrusive_ptr<c10d::Backend>(
    const c10::intrusive_ptr<c10d::Store>& store, int rank, int size, at::Device device)>;

class Registry {
 public:
  virtual ~Registry() = default;

  /// `id` is `suite.case`, from [a-z0-9_.]. It runs on every selected device, at every level.
  virtual void add_case(const std::string& id, std::function<void(Case&)> body) = 0;
  /// Becomes the case `health.NAME`, on every selected device.
  virtual void add_health_reading(const std::string& name,
                                  std::function<Reading(int index)> read) = 0;

  // For the device type that plug-ins have added to LibTorch.
  virtual void describe_devices(std::function<Device(int index)> describe) = 0;
  virtual void set_process_group_factory(const std::string& name, ProcessGroupFactory factory) = 0;

  // New members go last, so that a plug-in that was built with an earlier header keeps working.

  /// For a device type other than PrivateUse1, by LibTorch's name for it, such as `xla`.
  virtual void add_device_type(const std::string& type, std::function<int()> count) = 0;
  /// `wait` starts any work that the device has put off, waits for all of it, and throws its
  /// errors.
  virtual void set_synchronize(std::function<void(at::Device)> wait) = 0;
  /// For a lazy backend. `mark` ends a graph, after a backward pass and after an optimizer's step.
  virtual void set_mark_step(std::function<void()> mark) = 0;
  /// For a backend that draws random numbers from no generator of LibTorch's.
  virtual void set_seeding(std::function<void(at::Device, uint64_t seed)> seed) = 0;
  /// For a backend whose processes have one device each, which they know by the index 0. `bind` is
  /// called with the device's index on the host, before the process first uses it. From then on,
  /// describing device 0 must give that device.
  virtual void set_process_binding(std::function<void(int index)> bind) = 0;
  /// `read` gives `InUse`, and any of `Limit`, `MaxInUse`, `MaxAllocSize`, `NumAllocs`, `NumFrees`
  /// and `ActiveAllocs`.
  virtual void set_memory_stats(std::function<std::map<std::string, int64_t>(at::Device)> read) = 0;
  /// Has the devices counted against the PCI bus. `device_files` is a glob for one file of each
  /// device, such as `/dev/acme[0-9]*`; empty for the cards' render nodes. `visibility_variable`
  /// holds the list of devices that a process may use.
  virtual void declare_hardware(unsigned pci_vendor, const std::string& device_files,
                                const std::string& visibility_variable) = 0;
  /// The processor stands in for the devices. Reports say so, and the cases take small sizes.
  virtual void declare_on_processor() = 0;
  /// Processes cannot form a group. Without this or a group, a run on several devices is
  /// incomplete.
  virtual void declare_no_process_group(const std::string& reason) = 0;
  /// Skips the cases that the filter matches, apart from the basics. Reports list it as not tested.
  virtual void declare_unsupported(const std::string& cases, const std::string& reason) = 0;
  /// For the report's description of the backend.
  virtual void add_version(const std::string& name, const std::string& version) = 0;
  virtual void add_setting(const std::string& name, const std::string& value) = 0;
};

}  // namespace assay::plugin

/// Begins the definition of the function that assay calls once in each worker. assay finds the
/// stamp in the file before it loads it, since code for another LibTorch may crash as it loads.
#define ASSAY_PLUGIN(registry)                                                \
  extern "C" [[gnu::visibility("default")]] const char assay_plugin_stamp[] = \
      "assay plug-in for LibTorch " TORCH_VERSION;                            \
  extern "C" [[gnu::visibility("default")]] void assay_plugin_1(              \
      ::assay::plugin::Registry& registry)  // NOLINT(bugprone-macro-parentheses): a name
