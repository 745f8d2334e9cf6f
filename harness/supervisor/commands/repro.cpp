// `assay repro`.
#include <fmt/format.h>

#include "harness/supervisor/commands/commands.h"
#include "harness/supervisor/session/observation.h"

namespace assay {

Action declare_repro(CLI::App& app, const Environment& environment) {
  const auto options = std::make_shared<RunOptions>(RunOptions{{environment}});
  add_hardware_options(app, *options);
  add_seed(app, *options);
  add_rank_options(app, *options);
  add_workload(app, *options);
  const auto* id =
      app.add_option("id", "A case of operators, optimizers, collectives or a workload")
          ->type_name("ID");
  return [=] {
    if (id->empty()) throw BadInput("repro needs the id of a case, as a run prints it");
    const auto [script, fails] = reproduce_in_python(*options, id->as<std::string>());
    print(script);
    if (!fails)
      fmt::print(stderr,
                 "assay: the case passes here, so the script checks only a few of its elements\n");
    return kExitPass;
  };
}

}  // namespace assay
