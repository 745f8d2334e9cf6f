// `assay merge`.
#include "reports/analysis/merge.h"

#include "harness/supervisor/commands/commands.h"
#include "reports/analysis/verdict.h"
#include "reports/formats/report_folder.h"

namespace assay {

Action declare_merge(CLI::App& app, const Environment& environment) {
  struct Arguments {
    Output output;
    std::filesystem::path parts;
    size_t total = 0;
  };
  const auto given = std::make_shared<Arguments>(Arguments{Output(environment)});
  add_path(app, "parts", given->parts, "DIR", "Holds one report folder per test")->required();
  add_number<size_t>(app, "--total", given->total, 1, 1'000'000,
                     "With fewer different parts than this, the run is incomplete");
  add_path(app, "--out", given->output.folder, "DIR",
           "Folder of the merged reports (default assay-report)");
  return [given] {
    const auto report = merge_parts(given->parts, given->total);
    ReportFolder(given->output.folder).write(report, summarize(report));
    return conclude(report, given->output);
  };
}

}  // namespace assay
