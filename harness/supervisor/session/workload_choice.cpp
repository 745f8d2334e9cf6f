#include "harness/supervisor/session/workload_choice.h"

#include <fmt/format.h>

#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {

std::filesystem::path private_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/assay";
}

workload::RecordedJob choose_workload(const std::string& name, CaseOptions& options) {
  namespace fs = std::filesystem;
  const auto folder = private_folder() / "workloads";
  const auto shipped = transformed(matching(folder, "*.workload"),
                                   [](const fs::path& file) { return file.stem().string(); });
  const bool is_shipped = contains(shipped, name);
  std::error_code absent;
  if (is_shipped && fs::is_regular_file(name, absent))
    throw BadInput(fmt::format(
        "--workload {0} is both a shipped workload and a file here; for the file, give ./{0}",
        name));
  const auto file = is_shipped ? folder / (name + ".workload") : fs::absolute(name);
  if (!fs::exists(file, absent)) {
    throw BadInput(fmt::format("--workload \"{}\" is no file, and not one of {}{}", name,
                               joined(shipped, ", "), did_you_mean(name, shipped)));
  }
  // Each worker reads it again.
  if (!fs::is_regular_file(file, absent))
    throw BadInput(fmt::format("--workload {} must be a regular file", name));

  auto job = workload::read_recorded_job(is_shipped ? file : fs::path(name));
  const auto digest = job.digest();
  options.selection.workload = {fs::canonical(file), digest};
  options.workload_argument = is_shipped ? name : file.lexically_normal().string();
  options.workload = {is_shipped ? name : file.filename().string(),
                      digest,
                      job.torch,
                      job.device,
                      job.partial,
                      workload::describe(job.unseen)};
  return job;
}

}  // namespace assay
