// Chooses the backend and the devices of a run.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/platform/environment.h"
#include "reports/model/machine.h"

namespace assay {

/// A `devices` argument. With neither member set, it means all of them.
struct DeviceRequest {
  std::optional<int> count;
  std::vector<std::string> list;  ///< Indices or UUIDs, in the order given.
  bool shared = false;
  std::string backend;  ///< If the devices were named as reports name them: `cuda:1`.

  /// Lightning's spellings: `auto` or `-1`, a count, or a list (`0,2`, `1,` and `[0]`). Anything
  /// else is taken as by of(). Throws BadInput.
  static DeviceRequest parse(std::string_view text);

  /// Indices, ranges such as `0-3`, labels such as `cuda:1`, or UUIDs. Throws BadInput.
  static DeviceRequest of(const std::vector<std::string>& devices);
};

/// The hardware that a run uses.
struct Target {
  BackendInfo backend;
  std::vector<int> devices;
  /// Logical devices with no count given: a case gets as many as it needs.
  bool elastic = false;
  bool shared = false;  ///< Ranks may share a device when there are too few.
  /// Every process imports a Python plug-in, which takes seconds.
  bool imports_python = false;
  std::optional<PythonInfo> python;  ///< Once it has been looked for.

  /// Whether a fresh process costs next to nothing: it needs no context, and compiles nothing.
  [[nodiscard]] bool starts_cheaply() const { return backend.logical_devices && !imports_python; }
};

std::vector<std::string> device_labels(const BackendInfo& backend, const std::vector<int>& devices);

/// `auto` takes the first usable accelerator, else the CPU; never a simulated backend. It does not
/// fall back to the CPU on a machine whose accelerators are there but unusable.
/// Throws Incomplete with the reason.
const BackendInfo& choose_backend(const std::vector<BackendInfo>& backends,
                                  const std::string& name);

/// As choose_backend(), but `auto` does not fall back to the CPU where a GPU was plainly meant: by
/// an index or a UUID, or by a variable such as CUDA_VISIBLE_DEVICES. Nor does it beside an
/// accelerator that would then go untested.
const BackendInfo& choose_meant_backend(const std::vector<BackendInfo>& backends,
                                        const std::string& name, const DeviceRequest& request,
                                        const Environment& environment);

/// Throws Incomplete for an absent or unusable device, and BadInput for one that is named twice.
Target choose_devices(const BackendInfo& backend, const DeviceRequest& request);

}  // namespace assay
