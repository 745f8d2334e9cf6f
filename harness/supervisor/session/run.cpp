#include "harness/supervisor/session/run.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/supervisor/session/progress.h"
#include "harness/supervisor/session/recorder.h"
#include "reports/base/errors.h"
#include "reports/formats/run_document.h"

namespace assay {
namespace {

GroupConfig plan_in_process(const RunOptions& options, Environment& environment) {
  const ForkServerClient server(options.worker);
  Session session(options);
  session.prepare(server);
  session.find_python();
  if (const auto& python = session.report.machine.python)
    environment["ASSAY_PYTHON"] = python->program;
  auto cases = session.cases();
  cases.insert(cases.end(), session.readings().begin(), session.readings().end());
  std::ranges::stable_sort(cases, {}, &CaseSpec::turn);
  const auto items = plan(cases, session.target(), session.report.machine.torch.version);

  auto config = config_of(session.factory().common, items.front());
  for (const auto& item : items) {
    if (!item.skip_reason.empty())
      throw Incomplete(fmt::format("{} cannot run here. {}", item.spec.id, item.skip_reason));
    const auto& first = items.front();
    if (item.devices != first.devices || item.ranks != first.ranks ||
        item.spec.needs.python != first.spec.needs.python ||
        (item.spec.needs.own_process && items.size() > 1)) {
      throw BadInput(
          "--in-process runs cases that share one process and one set of devices; narrow them with "
          "--filter and --device");
    }
    config.ids.push_back(item.spec.id);
  }
  return config;
}

}  // namespace

Report run_cases(const RunOptions& options, const ForkServerClient* shared_server) {
  std::optional<ForkServerClient> own_server;
  Session session(options);
  Recorder recorder(options.out, options.policy);
  auto& report = session.report;
  try {
    recorder.snapshot(report);
    session.prepare(shared_server == nullptr ? own_server.emplace(options.worker) : *shared_server);
    Progress progress(options.progress);
    progress.announce(run_heading(report));
    session.begin_monitoring();
    session.check([&](const std::string& status) {
      progress.update(report.cases, session.readings_due(), status);
      if (recorder.is_due()) recorder.snapshot(report);
    });
    session.end_monitoring();
  } catch (const BadInput&) {
    recorder.restore();
    throw;
  } catch (const std::exception& error) {
    report.run.problems.emplace_back(error.what());
  }
  session.conclude();
  note_unfired_fault(report);
  recorder.finish(report);
  return std::move(report);
}

void run_in_process(const RunOptions& options) {
  auto worker = options.worker;
  const Request request{.run = plan_in_process(options, worker.environment)};
  exec_worker(worker, "--in-process", encode_message(request));
}

}  // namespace assay
