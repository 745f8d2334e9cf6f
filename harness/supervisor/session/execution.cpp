#include "harness/supervisor/session/execution.h"

#include "harness/supervisor/session/suite_runner.h"

namespace assay {

void execute(const Execution& execution, const std::vector<CaseSpec>& cases) {
  switch (execution.options.selection.command) {
    case Program::kRun:
      SuiteRunner(execution).run(execution, cases);
      return;
    case Program::kBench:
      return run_benchmarks(execution, cases);
    case Program::kBurn:
      return run_burn_in(execution, cases);
    case Program::kAccept:
      throw std::logic_error("an acceptance is executed stage by stage");
  }
}

}  // namespace assay
