#include "reports/formats/machine_text.h"

#include <fmt/format.h>

#include "reports/base/text.h"

namespace assay {
namespace {

std::string row(std::string_view label, std::string_view value) {
  return value.empty() ? "" : fmt::format("{:<14}{}\n", label, value);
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
  text += row("  versions", joined_pairs(backend.versions, " "));
  text += row("  collectives", joined(backend.collectives, ", "));
  for (const auto& device : backend.devices) {
    std::vector<std::string> parts = {device.name,
                                      gibibytes(device.memory_bytes),
                                      fmt::format("fp16 {}", name_of(device.fp16)),
                                      fmt::format("bf16 {}", name_of(device.bf16)),
                                      device.bus_id,
                                      device.uuid,
                                      joined_pairs(device.details, " ")};
    std::erase(parts, "");
    text += row("  " + backend.label(device.index), joined(parts, ", "));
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
  text += row("  extensions", joined(cpu.instruction_sets, " "));
  text += row("LibTorch", machine.torch.version) + row("  root", machine.torch.root);
  text += row("  kernels", machine.torch.cpu_capability);
  text += row("  build", joined_pairs(machine.torch.build, "="));
  if (const auto& python = machine.python) {
    text += row("Python", python->program) + row("  versions", joined_pairs(python->versions, " "));
    for (const auto& [name, remedy] : python->lacks) text += row("  no " + name, remedy);
  }
  text += row("launcher", machine.launcher) +
          row("environment", joined_pairs(machine.environment, "="));
  for (const auto& backend : machine.backends) text += backend_rows(backend);
  return printable(text);
}

}  // namespace assay
