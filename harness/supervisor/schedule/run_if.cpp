#include "harness/supervisor/schedule/run_if.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "reports/base/version.h"

namespace assay {
namespace {

struct RunIfInputs {
  const Target& target;
  const std::vector<int>& devices;
  const std::string& torch;
};

struct Condition {
  std::string name;
  /// What was found instead, or nothing if the condition holds.
  std::function<std::string(const RunIfInputs&)> shortfall;
};

Condition format_condition(const char* name, Support DeviceInfo::* format) {
  return {name, [format](const RunIfInputs& here) {
            const auto& backend = here.target.backend;
            for (const int index : here.devices) {
              if (backend.device(index).*format == Support::kNone)
                return backend.label(index) + " has none";
            }
            return std::string();
          }};
}

Condition backend_condition(std::string name, const std::function<bool(const BackendInfo&)>& holds,
                            const char* otherwise) {
  return {std::move(name), [holds, otherwise](const RunIfInputs& here) {
            const auto& backend = here.target.backend;
            return holds(backend) ? "" : fmt::format(fmt::runtime(otherwise), backend.name);
          }};
}

Condition device_condition(int count) {
  return {fmt::format("devices>={}", count), [count](const RunIfInputs& here) {
            const auto selected = std::ssize(here.target.devices);
            return here.target.elastic || std::ssize(here.devices) >= count || selected >= count
                       ? ""
                       : fmt::format("{} selected", selected);
          }};
}

Condition gpu_condition(int count) {
  return {fmt::format("GPUs>={}", count), [count](const RunIfInputs& here) {
            const auto gpus =
                here.target.backend.name == "cuda" ? std::ssize(here.target.devices) : 0;
            return gpus >= count ? "" : fmt::format("{} selected", gpus);
          }};
}

Condition memory_condition(int gib) {
  return {fmt::format("memory>={} GiB", gib), [gib](const RunIfInputs& here) {
            const auto& backend = here.target.backend;
            for (const int index : here.devices) {
              const int64_t has = backend.device(index).memory_bytes / (1 << 30);
              if (has < gib) return fmt::format("{} has {}", backend.label(index), has);
            }
            return std::string();
          }};
}

Condition version_condition(const std::string& limit, bool is_minimum) {
  return {fmt::format("torch{}{}", is_minimum ? ">=" : "<", limit), [=](const RunIfInputs& here) {
            return (Version(here.torch) >= Version(limit)) == is_minimum
                       ? ""
                       : here.torch + " installed";
          }};
}

Condition collective_condition(const std::string& name) {
  return {name == "any" ? "collectives" : name + " collectives", [name](const RunIfInputs& here) {
            const auto& backend = here.target.backend;
            const auto& offered = backend.collectives;
            if (offered.empty()) return backend.name + " has none";
            if (name == "any" || contains(offered, name)) return std::string();
            return fmt::format("{} has {}", backend.name, fmt::join(offered, " and "));
          }};
}

Condition python_condition(const char* name) {
  return {name, [name](const RunIfInputs& here) -> std::string {
            const auto& python = here.target.python;
            if (!python) return "it was not looked for";
            const auto lack = python->lacks.find(name);
            return lack == python->lacks.end() ? "" : lack->second;
          }};
}

std::vector<Condition> conditions(const Requirements& needs) {
  std::vector<Condition> all;
  const int devices = std::max(needs.min_devices, needs.fewer_ranks_do ? 1 : needs.ranks);
  if (devices > 1) all.push_back(device_condition(devices));
  if (needs.min_cuda_gpus > 0) all.push_back(gpu_condition(needs.min_cuda_gpus));
  if (!needs.min_torch.empty()) all.push_back(version_condition(needs.min_torch, true));
  if (!needs.max_torch.empty()) all.push_back(version_condition(needs.max_torch, false));
  if (needs.python) all.push_back(python_condition(kPython));
  if (needs.inductor) all.push_back(python_condition(kInductor));
  if (needs.lightning) all.push_back(python_condition(kLightning));
  if (needs.bf16) all.push_back(format_condition("bf16", &DeviceInfo::bf16));
  if (needs.fp16) all.push_back(format_condition("fp16", &DeviceInfo::fp16));
  if (needs.fp64) all.push_back(format_condition("fp64", &DeviceInfo::fp64));
  if (needs.tf32) all.push_back(format_condition("TF32", &DeviceInfo::tf32));
  if (needs.streams)
    all.push_back(backend_condition("streams", &BackendInfo::streams, "{} has none"));
  if (needs.amp) all.push_back(backend_condition("AMP", &BackendInfo::amp, "{} has no autocast"));
  if (needs.hpu) {
    all.push_back(backend_condition(
        "HPU", [](const auto& b) { return b.device_type == "hpu"; }, "the backend is {}"));
  }
  if (needs.accelerator) {
    all.push_back(backend_condition(
        "a real accelerator", [](const auto& b) { return b.is_accelerator() || b.rehearsed; },
        "the backend is {}"));
  }
  if (needs.processor) {
    all.push_back(backend_condition(
        "the processor", [](const auto& b) { return b.logical_devices; }, "the backend is {}"));
  }
  if (needs.min_memory_gib > 0) all.push_back(memory_condition(needs.min_memory_gib));
  if (!needs.collective.empty()) all.push_back(collective_condition(needs.collective));
  if (needs.devices_in_one_process) {
    all.push_back(backend_condition("several devices in one process",
                                    std::not_fn(&BackendInfo::one_device_per_process),
                                    "{} allows one"));
  }
  return all;
}

}  // namespace

std::vector<std::string> describe(const Requirements& needs) {
  auto names = transformed(conditions(needs), &Condition::name);
  if (needs.own_process) names.emplace_back("a process of its own");
  return names;
}

std::string skip_reason(const Requirements& needs, const Target& target,
                        const std::vector<int>& devices, const std::string& torch_version) {
  std::vector<std::string> unmet;
  for (const auto& condition : conditions(needs)) {
    const auto found = condition.shortfall({target, devices, torch_version});
    if (!found.empty()) unmet.push_back(fmt::format("{}, {}", condition.name, found));
  }
  return unmet.empty() ? "" : fmt::format("Requires: [{}]", fmt::join(unmet, " + "));
}

}  // namespace assay
