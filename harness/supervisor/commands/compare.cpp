// `assay compare`.
#include "reports/compare/compare.h"

#include "harness/supervisor/commands/commands.h"

namespace assay {

Action declare_compare(CLI::App& app, const Environment& environment) {
  const auto output = std::make_shared<Output>(environment);
  const auto reports = std::make_shared<std::vector<std::filesystem::path>>();
  add_output(app, *output, /*can_drain=*/false);
  add_paths(app, "reports", *reports, "REPORT", "Each a report.json or its folder")->required();
  return [=] {
    if (reports->size() < 2) throw BadInput("compare needs at least two reports");
    return conclude(compare_files(*reports), "compare", *output);
  };
}

}  // namespace assay
