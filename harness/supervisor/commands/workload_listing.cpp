#include "harness/supervisor/commands/workload_listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reports/base/json.h"
#include "reports/base/text.h"

namespace assay {
namespace {

std::string values_line(const std::string& name, const workload::Value& value) {
  if (!value.tensor || (!value.tensor->statistics && !value.tensor->bytes)) return "";
  std::vector<std::string> parts;
  if (const auto& s = value.tensor->statistics)
    parts.push_back(fmt::format("from {:g} to {:g}, mean {:g}, deviation {:g}", s->min, s->max,
                                s->mean, s->deviation));
  if (value.tensor->bytes) parts.emplace_back("ALL REAL VALUES");
  return fmt::format("    {}: {}\n", name, joined(parts, "; "));
}

std::string call_entry(const workload::Call& call, size_t place, int64_t per_step) {
  auto text = fmt::format("{}  {}\n    {}", place, id_of(call), describe(call));
  const auto results = transformed(call.results, [](const workload::Result& result) {
    return fmt::format("{}{}", result.dtype, result.shape);
  });
  if (!results.empty()) text += " -> " + joined(results, ", ");
  text +=
      fmt::format("\n    {} in all, {} in the step, {:.3g} ms each",
                  counted(static_cast<size_t>(call.count), "call"), per_step, 1e3 * call.seconds);
  if (call.group) text += fmt::format("; group {}", call.group->number);
  if (call.switches) {
    workload::Switches::fields(*call.switches, [&](const char* name, bool on) {
      if (on) text += fmt::format("; {}", name);
    });
  }
  text += '\n';
  for (const auto& argument : call.arguments) {
    text += values_line(argument.name, argument);
    if (!argument.list) continue;
    size_t nth = 0;
    for (const auto& member : *argument.list)
      text += values_line(fmt::format("{}[{}]", argument.name, nth++), member);
  }
  return text;
}

std::string workload_heading(const workload::RecordedJob& job) {
  const int64_t kept = kept_bytes(job);
  auto text = fmt::format(
      "{}, digest {}{}\n{}\nRecorded with torch {} on {}, in {} with {}; the step's calls took "
      "{:.3g} s\n{}\n",
      job.format, job.digest(), job.partial ? ", PARTIAL" : "", overview_of(job), job.torch,
      job.device, job.processes == 1 ? "1 process" : fmt::format("{} processes", job.processes),
      counted(static_cast<size_t>(job.threads), "thread"), job.step_seconds,
      kept == 0 ? "It holds no tensor's values."
                : fmt::format("It holds {} bytes of the job's REAL VALUES.", kept));
  for (const auto& phrase : workload::describe(job.unseen))
    text += "Not recorded: " + phrase + '\n';
  return text;
}

}  // namespace

std::string overview_of(const workload::RecordedJob& job) {
  const auto distinct = counted(job.calls.size(), "distinct call");
  const auto step = counted(job.step.size(), "call");
  if (job.steps == 0)
    return fmt::format("{}, and no optimizer step; it makes {} in all", distinct, step);
  return fmt::format("{} in {}; the last step makes {}", distinct,
                     counted(static_cast<size_t>(job.steps), "optimizer step"), step);
}

int64_t kept_bytes(const workload::RecordedJob& job) {
  int64_t bytes = 0;
  for (const auto& call : job.calls) bytes += call.kept_bytes();
  return bytes;
}

int list_workload(const QueryArguments& given) {
  const auto& selection = given.options.cases.selection;
  const auto job = workload::read_recorded_job(selection.workload.value_or(WorkloadFile()).path);
  const auto per_step = job.counts_per_step();
  auto as_json = json::encode(job);
  auto& listed = as_json["calls"] = json::Value::array();
  std::string entries;
  for (size_t place = 0; place < job.calls.size(); ++place) {
    const auto& call = job.calls[place];
    const auto id = id_of(call);
    const auto matches = [&](const std::string& pattern) { return id_matches(pattern, id); };
    if ((!selection.filters.empty() && std::ranges::none_of(selection.filters, matches)) ||
        std::ranges::any_of(selection.excludes, matches))
      continue;
    entries += call_entry(call, place, per_step[place]);
    listed.push_back({{"place", place}, {"id", id}});
    listed.back().update(json::encode(call));
  }
  if (entries.empty())
    throw BadInput("no call of the workload is left after --filter and --exclude");
  print(given.format == OutputFormat::kJson
            ? json::dump(as_json, 2) + "\n"
            : fmt::format("{}\n{}\nThe step's order: {}\n", workload_heading(job), entries,
                          fmt::join(job.step, " ")));
  return kExitPass;
}

}  // namespace assay
