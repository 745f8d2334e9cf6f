// `assay record`.
#include <fmt/format.h>
#include <unistd.h>

#include "harness/protocol/children.h"
#include "harness/supervisor/commands/commands.h"
#include "harness/supervisor/commands/workload_listing.h"
#include "harness/supervisor/process/libtorch.h"
#include "harness/supervisor/process/user_job.h"
#include "harness/supervisor/session/workload_choice.h"
#include "harness/workload/journal.h"
#include "harness/workload/merging.h"
#include "reports/base/files.h"
#include "reports/base/temporary_folder.h"

namespace assay {
namespace {

struct RecordArguments {
  Environment environment;
  std::vector<std::string> job;
  std::filesystem::path out;
  int steps = 0;
  bool keeps_values = false;
  std::vector<std::string> filters;
};

/// It is too late to say so once the job has run.
void check_destination(const std::filesystem::path& out) {
  if (out.empty()) throw BadInput("record needs --out FILE");
  const auto folder = absolute(out).parent_path();
  std::error_code absent;
  if (!out.has_filename() || (exists(out, absent) && !is_regular_file(out, absent)))
    throw BadInput(fmt::format("--out {} must be a regular file", out.string()));
  if (!is_directory(folder, absent) || access(folder.c_str(), W_OK) != 0)
    throw BadInput(fmt::format("cannot write {}: {} is no folder that you may write to",
                               out.string(), folder.string()));
}

Environment job_environment(const RecordArguments& given, const std::filesystem::path& folder) {
  const auto recorder = private_folder() / "recorder";
  if (!exists(recorder / "sitecustomize.py"))
    throw Incomplete(fmt::format("the recorder is missing from {}", recorder.string()));
  auto environment = given.environment;
  auto& path = environment["PYTHONPATH"];
  path = recorder.string() + (path.empty() ? "" : ":") + path;
  environment[workload::journal::kFolder] = folder;
  environment[workload::journal::kTorch] = kTorchVersion;
  environment[workload::journal::kSteps] = std::to_string(given.steps);
  environment[workload::journal::kKept] =
      given.keeps_values && given.filters.empty() ? "*" : joined(given.filters, "\n");
  return environment;
}

void tell(const workload::Merged& merged, const RecordArguments& given, int status) {
  const auto& job = merged.job;
  remark(fmt::format("wrote {}: {}", given.out.string(), overview_of(job)));
  if (job.partial) {
    remark("the recording is partial: the job " + describe_ending(status));
  } else if (job.steps < given.steps) {
    remark("the job ended after " + counted(static_cast<size_t>(job.steps), "optimizer step"));
  }
  for (const auto& phrase : workload::describe(job.unseen)) remark("not recorded: " + phrase);
  if (!merged.unseen_names.empty())
    remark("their names, which the file does not hold: " + printable(some_of(merged.unseen_names)));
  if (given.keeps_values && kept_bytes(job) == 0)
    remark("--tensors kept no values: no call that fits matches --filter");
}

/// Returns the wait status to end with.
int record_job(const RecordArguments& given) {
  const TemporaryFolder folder;
  const auto is_done = [&] { return exists(folder.path() / workload::journal::kDone); };
  const auto refusal = folder.path() / workload::journal::kRefusal;
  int status = run_user_job(given.job, job_environment(given, folder.path()),
                            [&] { return is_done() || exists(refusal); });
  if (const auto reason = read_file(refusal)) throw Incomplete(*reason);
  if (is_done()) status = 0;

  auto merged = workload::merge_journals(folder.path());
  auto& job = merged.job;
  if (job.calls.empty()) {
    auto lacking = workload::describe(job.unseen);
    const auto why = lacking.empty()
                         ? "no Python process of the job ran an operator of torch. A Python that "
                           "ignores PYTHONPATH, as under -I or in a container, is not seen"
                         : "there were only " + joined(lacking, ", and ");
    if (status == 0) throw Incomplete("nothing was recorded: " + why);
    remark("nothing was recorded: the job " + describe_ending(status));
    return status;
  }
  job.torch = kTorchVersion;
  job.partial = status != 0;
  const auto text = to_text(job);
  if (text.size() > workload::kLargestFile)
    throw Incomplete(fmt::format("the recording is larger than the limit of {} MiB; use --steps",
                                 workload::kLargestFile >> 20U));
  write_output(given.out, text);
  tell(merged, given, status);
  return status;
}

}  // namespace

Action declare_record(CLI::App& app, const Environment& environment,
                      const std::vector<std::string>& job) {
  constexpr int kMostSteps = 1'000'000'000;
  const auto given = std::make_shared<RecordArguments>(RecordArguments{environment, job});
  app.usage("Usage: assay record --out FILE [OPTIONS] -- COMMAND...");
  add_path(app, "--out", given->out, "FILE", "The workload file to write");
  add_number(app, "--steps", given->steps, 1, kMostSteps,
             "End the job after so many optimizer steps (default: when it ends)");
  auto* tensors =
      app.add_flag("--tensors", given->keeps_values,
                   "Keep the real inputs of each call's first run, up to 64 MiB in all");
  app.add_option("--filter", given->filters, "Keep them only for the ids that match; repeatable")
      ->type_name("GLOB")
      ->needs(tensors);
  return [given] {
    check_destination(given->out);
    if (given->job.empty())
      throw BadInput("record needs a job, as in: assay record --out FILE -- python train.py");
    return end_as(record_job(*given));
  };
}

}  // namespace assay
