#include "harness/supervisor/commands/ctest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "harness/supervisor/commands/output.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/formats/report_folder.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// Logical devices are no resource: any number of tests can share the processor.
std::vector<int> exclusive_devices(const std::optional<Target>& target) {
  return target && !target->backend.logical_devices ? target->devices : std::vector<int>{};
}

std::string cmake_quoted(const std::string& word) {
  return '"' + backslashed(word, R"(\"$)") + '"';
}

std::string add_test(const std::string& name, Words command, const std::string& properties) {
  std::ranges::transform(command, command.begin(), cmake_quoted);
  return fmt::format("add_test({0} {1})\nset_tests_properties({0} PROPERTIES {2})\n", name,
                     fmt::join(command, " "), properties);
}

Words run_command(const fs::path& assay, const RunOptions& options,
                  const std::optional<Target>& target) {
  Words command = {
      assay,
      "run",
      "--ctest",
      "--backend",
      target && !target->backend.logical_devices ? target->backend.name : options.hardware.backend,
      "--level",
      std::string(name_of(options.cases.selection.level)),
      "--seed",
      std::to_string(options.cases.seed)};
  for (const auto& plugin : options.worker.plugins)
    command.insert(command.end(), {"--plugin", plugin});
  if (options.hardware.devices.shared) command.emplace_back("--share-devices");
  if (options.hardware.devices.count)
    command.insert(command.end(), {"--devices", std::to_string(*options.hardware.devices.count)});
  for (const auto& device : options.hardware.devices.list)
    command.insert(command.end(), {"--device", device});
  return command;
}

}  // namespace

void write_ctest_resources(const fs::path& path, const std::optional<Target>& target) {
  Words slots;
  for (const int index : exclusive_devices(target))
    slots.push_back(fmt::format(R"({{"id": "{}", "slots": 1}})", index));
  write_output(
      path, fmt::format(R"({{"version": {{"major": 1, "minor": 0}}, "local": [{{"gpus": [{}]}}]}})"
                        "\n",
                        fmt::join(slots, ", ")));
}

std::string ctest_script(const std::vector<CaseSpec>& cases, const std::optional<Target>& target,
                         const RunOptions& options, const fs::path& folder) {
  if (!options.cases.selection.filters.empty() || !options.cases.selection.excludes.empty()) {
    throw BadInput("--ctest takes no --filter or --exclude; select with ctest's -R, -E and -L");
  }
  std::map<std::string, Level> lowest_levels;
  std::map<std::string, bool> is_basic;
  for (const auto& spec : cases) {
    const std::string family(family_of(spec.id));
    auto& lowest = lowest_levels.try_emplace(family, spec.level).first->second;
    lowest = std::min(lowest, spec.level);
    is_basic[family] = spec.basic;
  }
  Words basics;
  for (const auto& [family, basic] : is_basic) {
    if (basic) basics.push_back(family);
  }

  const auto assay = fs::read_symlink("/proc/self/exe");
  const auto parts = folder / "parts";
  const auto devices = exclusive_devices(target).size();
  Words clear = {"rm", "-rf", parts};
  for (const char* name : kReportFiles) clear.push_back(folder / name);
  auto script = add_test("assay.start", clear, "FIXTURES_SETUP assay");
  for (const auto& [family, lowest] : lowest_levels) {
    auto command = run_command(assay, options, target);
    command.insert(command.end(), {"--filter", family, "--out", parts / family});
    Words labels = {std::string(suite_of(family))};
    for (const auto level : {Level::kSmoke, Level::kStandard, Level::kDeep}) {
      if (level >= lowest && level <= options.cases.selection.level)
        labels.emplace_back(name_of(level));
    }
    auto properties = fmt::format(R"(FIXTURES_REQUIRED assay SKIP_RETURN_CODE {} LABELS "{}")",
                                  kCtestSkipCode, fmt::join(labels, ";"));
    if (!is_basic[family] && !basics.empty())
      properties += fmt::format(R"( DEPENDS "{}")", fmt::join(basics, ";"));
    if (devices > 0) properties += fmt::format(R"( RESOURCE_GROUPS "{},gpus:1")", devices);
    script += add_test(family, command, properties);
  }
  // With no --total, since ctest's -R and -L may pick any of the tests.
  return script + add_test("assay.report", {assay, "merge", parts, "--out", folder},
                           "FIXTURES_CLEANUP assay");
}

std::optional<DeviceRequest> ctest_devices(const Environment& environment) {
  std::vector<int> indices;
  const int groups = parse_int(value_of(environment, "CTEST_RESOURCE_GROUP_COUNT")).value_or(0);
  for (int group = 0; group < groups; ++group) {
    const auto name = fmt::format("CTEST_RESOURCE_GROUP_{}_GPUS", group);
    const auto grant = value_of(environment, name);  // id:3,slots:1
    const auto index =
        grant.starts_with("id:") ? parse_int(split(grant.substr(3), ',').front()) : std::nullopt;
    if (!index)
      throw BadInput(fmt::format("{} is \"{}\", which names no device index", name, grant));
    indices.push_back(*index);
  }
  if (indices.empty()) return std::nullopt;
  std::ranges::sort(indices);
  return DeviceRequest::parse(fmt::format("{},", fmt::join(indices, ",")));
}

}  // namespace assay
