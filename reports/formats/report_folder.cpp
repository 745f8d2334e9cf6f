#include "reports/formats/report_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/formats/html.h"
#include "reports/formats/junit.h"
#include "reports/formats/prometheus.h"
#include "reports/formats/run_document.h"
#include "reports/model/report_json.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

bool is_full(const std::error_code& code) {
  return code.value() == ENOSPC || code.value() == EDQUOT;
}

}  // namespace

ReportFolder::ReportFolder(fs::path path) : path_(std::move(path)) {
  try {
    take_over();
  } catch (const std::system_error& error) {
    const auto message =
        fmt::format("cannot write to --out {}: {}", path_.string(), error.code().message());
    if (!is_full(error.code())) throw BadInput(message);
    remove_reports();
    throw Incomplete(message);
  }
}

void ReportFolder::take_over() {
  created_ = fs::create_directories(path_);
  lock_ = UniqueFd(checked(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open"));
  // Some network file systems cannot lock a folder. That is no reason to refuse the run.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw BadInput(fmt::format("--out {} is in use by another run; give each run its own folder",
                               path_.string()));
  }
  for (const char* name : kReportFiles) {
    if (fs::is_directory(path_ / name)) {
      throw BadInput(fmt::format("--out {} has a folder named {}", path_.string(), name));
    }
    if (!fs::is_regular_file(path_ / name)) continue;
    if (auto content = read_file(path_ / name)) earlier_[name] = std::move(*content);
  }
  // Permission bits say nothing for root, or on /proc and /sys: only writing tells.
  const auto trial = path_ / ".assay";
  replace_file(trial, "");
  fs::remove(trial);
  for (const char* name : kReportFiles) fs::remove(path_ / name);
}

void ReportFolder::write(const Report& report, const Summary& summary) const try {
  const auto document = document_of(report, summary);
  replace_file(path_ / "report.html", to_html(document, viewer_data(report)));
  replace_file(path_ / "report.md", to_markdown(document));
  replace_file(path_ / "metrics.prom", to_prometheus(report, summary));
  replace_file(path_ / "junit.xml", to_junit(report, summary));
  replace_file(path_ / "report.json", to_json(report, summary));
} catch (const std::system_error& error) {
  remove_reports();
  throw Incomplete(
      fmt::format("cannot write the reports in {}: {}", path_.string(), error.code().message()));
}

void ReportFolder::restore() const {
  remove_reports();
  for (const auto& [name, content] : earlier_) replace_file(path_ / name, content);
  if (created_) rmdir(path_.c_str());
}

void ReportFolder::remove_reports() const {
  for (const char* name : kReportFiles) unlink((path_ / name).c_str());
}

}  // namespace assay
