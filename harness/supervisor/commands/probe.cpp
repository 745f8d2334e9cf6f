// `assay probe`.

#include "harness/platform/host.h"
#include "harness/supervisor/commands/commands.h"
#include "harness/supervisor/commands/ctest.h"
#include "harness/supervisor/commands/hardware.h"
#include "reports/base/text.h"
#include "reports/formats/machine_text.h"
#include "reports/model/report_json.h"

namespace assay {
namespace {

int probe(const QueryArguments& given) {
  const StartedWorker worker(given.options);
  const HardwareChoice choice(worker.client, given.options);
  auto machine = probe_host(given.options.worker.environment);
  machine.torch = worker.client.description().torch;
  machine.backends = choice.backends;
  if (choice.target && given.ctest_path.empty())
    machine.python = worker.client.find_python(choice.target->backend);
  if (!given.ctest_path.empty()) write_ctest_resources(given.ctest_path, choice.target);
  print(given.format == OutputFormat::kJson ? to_json(machine) : to_terminal(machine));
  if (!choice.target) throw Incomplete(choice.obstacle);
  if (const auto& findings = choice.target->backend.findings; !findings.empty())
    throw Incomplete(joined(findings, "; "));
  return kExitPass;
}

}  // namespace

Action declare_probe(CLI::App& app, const Environment& environment) {
  const auto given = std::make_shared<QueryArguments>(QueryArguments{{{environment}}});
  add_hardware_options(app, given->options);
  add_number(app, "--timeout", given->options.hardware.probe_timeout, kShortestTimeout,
             kLongestTimeout, "The same as --probe-timeout");
  add_json(app, given->format);
  add_path(app, "--ctest-resources", given->ctest_path, "FILE", "Write ctest's resource spec file");
  return [given] { return probe(*given); };
}

}  // namespace assay
