// Tells which of LibTorch's kernels a plug-in replaces.
#include <ATen/core/dispatch/Dispatcher.h>
#include <fmt/format.h>

#include "harness/torch/dispatch/kernels.h"
#include "reports/base/text.h"

namespace assay {
namespace {

/// Python's torch adds kernels for Meta as it loads, and a vendor those for its own device type.
bool computes_on_built_in_devices(std::string_view key) {
  return key.ends_with("CPU") || key.ends_with("CUDA") || key.starts_with("Composite") ||
         key == "Autograd";
}

/// Python's torch registers some kernels as its own modules load.
bool is_torchs_own(const std::string& line) {
  return line.find("-packages/torch/") != std::string::npos ||
         line.find("/torch/csrc/") != std::string::npos;
}

}  // namespace

KernelTable read_kernel_table() {
  auto& dispatcher = c10::Dispatcher::singleton();
  KernelTable table;
  for (const auto& name : dispatcher.getAllOpNames()) {
    if (const auto handle = dispatcher.findOp(name)) table[toString(name)] = handle->dumpState();
  }
  return table;
}

std::vector<std::string> replaced_since(const KernelTable& before) {
  std::vector<std::string> replaced;
  for (const auto& [name, state] : read_kernel_table()) {
    const auto earlier = before.find(name);
    if (earlier == before.end() || earlier->second == state) continue;
    const auto old_lines = split(earlier->second, '\n');
    // A line is `CPU: registered at ...`, `Autograd[alias]: ...` or `CPU (inactive): ...`.
    for (const auto& line : split(state, '\n')) {
      const auto key = line.substr(0, line.find_first_of(":[ "));
      if (computes_on_built_in_devices(key) && !contains(old_lines, line) && !is_torchs_own(line))
        add_new(replaced, {fmt::format("{} ({})", name, key)});
    }
  }
  return replaced;
}

}  // namespace assay
