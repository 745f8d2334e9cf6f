#include "reports/model/stack.h"

#include <algorithm>

#include "reports/base/text.h"

namespace assay {

std::string hardware_of(const Report& report) {
  std::map<std::string, int> models;
  for (const auto& device : backend_under_test(report).devices) ++models[device.name];
  const auto usual =
      std::ranges::max_element(models, {}, [](const auto& model) { return model.second; });
  return report.run.backend + (usual == models.end() ? "" : " " + usual->first);
}

Params versions_of(const Report& report) {
  const auto& backend = backend_under_test(report);
  auto versions = backend.versions;
  versions["assay"] = report.run.assay_version;
  versions["torch"] = report.machine.torch.version;
  versions["kernel"] = report.machine.kernel;
  return versions;
}

Params environment_of(const Report& report) {
  const auto& [run, machine] = std::tie(report.run, report.machine);
  auto facts = versions_of(report);
  facts.merge(Params{{"host", host_label(report)},
                     {"hardware", hardware_of(report)},
                     {"devices", std::to_string(run.devices.size())},
                     {"processor", machine.cpu.model},
                     {"cpu kernels", machine.torch.cpu_capability},
                     {"level", std::string(name_of(run.level))},
                     {"seed", std::to_string(run.seed)},
                     {"threads", std::to_string(run.threads)},
                     {"injected", run.injected}});
  if (machine.python) facts.merge(Params(machine.python->versions));
  if (run.replaced_operators) facts["replaced operators"] = some_of(*run.replaced_operators);
  for (const auto& [name, value] : machine.torch.build) facts["build " + name] = value;
  for (const auto& [name, value] : backend_under_test(report).settings)
    facts["setting " + name] = value;
  for (const auto& [name, value] : machine.environment) facts["$" + name] = value;
  return facts;
}

}  // namespace assay
