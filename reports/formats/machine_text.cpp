#include "reports/formats/machine_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "reports/base/text.h"

namespace assay {
namespace {

std::string row(std::string_view label, std::string_view value) {
  return value.empty() ? "" : fmt::format("{:<14}{}\n", label, value);
}

std::string pairs(const std::map<std::string, std::string>& values, std::string_view between) {
  std::vector<std::string> parts;
  parts.reserve(values.size());
  for (const auto& [key, value] : values)
    parts.push_back(fmt::format("{}{}{}", key, between, value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string gibibytes(int64_t bytes) {
  return fmt::format("{:.1f} GiB", static_cast<double>(bytes) / (1U << 30U));
}

std::string backend_rows(const BackendInfo& backend) {
  const std::string usable = backend.simulated ? "usable, SIMULATED" : "usable";
  auto text = "\n" + row(backend.name, backend.available ? usable : "unusable: " + backend.reason);
  if (backend.on_bus > 0)
    text += row("  PCI bus", counted(static_cast<size_t>(backend.on_bus), "device"));
  if (backend.in_driver)
    text += row("  driver", counted(static_cast<size_t>(*backend.in_driver), "device"));
  for (const auto& finding : backend.findings) text += row("  FINDING", finding);
  text += row("  versions", pairs(backend.versions, " "));
  text += row("  collectives", fmt::format("{}", fmt::join(backend.collectives, ", ")));
  for (const auto& device : backend.devices) {
    std::vector<std::string> parts = {device.name,
                                      gibibytes(device.memory_bytes),
                                      fmt::format("fp16 {}", name_of(device.fp16)),
                                      fmt::format("bf16 {}", name_of(device.bf16)),
                                      device.bus_id,
                                      device.uuid,
                                      pairs(device.details, " ")};
    std::erase(parts, "");
    text += row("  " + backend.label(device.index), fmt::format("{}", fmt::join(parts, ", ")));
  }
  return text;
}

}  // namespace

std::string to_terminal(const Machine& machine) {
  const auto& cpu = machine.cpu;
  auto text = row("host", machine.host) + row("kernel", machine.kernel);
  text += row("processor", fmt::format("{}, {}, {}, {}", cpu.model, cpu.architecture,
                                       counted(static_cast<size_t>(cpu.cores), "core"),
                                       gibibytes(cpu.memory_bytes)));
  text += row("  extensions", fmt::format("{}", fmt::join(cpu.instruction_sets, " ")));
  text += row("LibTorch", machine.torch.version) + row("  root", machine.torch.root);
  text += row("  kernels", machine.torch.cpu_capability);
  text += row("  build", pairs(machine.torch.build, "="));
  text += row("launcher", machine.launcher) + row("environment", pairs(machine.environment, "="));
  for (const auto& backend : machine.backends) text += backend_rows(backend);
  return printable(text);
}

}  // namespace assay
