// `assay baseline`.
#include "reports/baseline/baseline.h"

#include "harness/supervisor/commands/commands.h"

namespace assay {
namespace {

struct BaselineArguments {
  std::filesystem::path out;
  std::vector<std::filesystem::path> reports;
};

void refuse_to_replace_another_file(const std::filesystem::path& file) try {
  std::error_code unreachable;
  if (exists(file, unreachable) && (is_directory(file) || !is_empty(file))) read_baseline(file);
} catch (const BadInput&) {
  throw BadInput(file.string() + " exists and is no baseline; --out replaces only a baseline");
}

int write_baseline(const BaselineArguments& given) {
  const auto& file = given.out;
  refuse_to_replace_another_file(file);
  const auto baseline = baseline_from(given.reports);
  write_output(file, to_json(baseline));
  for (auto [stack, hosts, failures] : baseline.stacks) {
    print(printable(fmt::format("{}: {} of {} with LibTorch {}, from {}\n", file.string(),
                                counted(failures.size(), "expected failure"), stack["device"],
                                stack["torch"], some_of(hosts))));
  }
  return kExitPass;
}

}  // namespace

Action declare_baseline(CLI::App& app, const Environment& /*environment*/) {
  const auto given = std::make_shared<BaselineArguments>();
  add_path(app, "--out", given->out, "FILE", "The file to write")->required();
  add_paths(app, "reports", given->reports, "REPORT",
            "Each a report.json of `assay run`, or its folder")
      ->required();
  return [given] { return write_baseline(*given); };
}

}  // namespace assay
