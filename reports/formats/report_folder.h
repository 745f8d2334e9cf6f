// The folder that --out names.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <string>

#include "reports/analysis/verdict.h"
#include "reports/base/unique_fd.h"
#include "reports/model/report.h"

namespace assay {

inline constexpr std::array kReportFiles = {"report.json", "junit.xml", "report.html", "report.md",
                                            "metrics.prom"};

/// Holds the folder for one run. From construction on, it has either this run's reports or none.
class ReportFolder {
 public:
  /// Creates and locks the folder, and takes earlier reports out of it. Throws BadInput if it is
  /// unwritable or in use, and Incomplete if the disk is full.
  explicit ReportFolder(std::filesystem::path path);

  /// Throws Incomplete, after removing all reports, if any cannot be written.
  void write(const Report& report, const Summary& summary) const;

  /// Puts back what was there before, for a command that turned out to be wrong.
  void restore() const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  void take_over();
  void remove_reports() const;

  std::filesystem::path path_;
  bool created_ = false;
  UniqueFd lock_;
  std::map<std::string, std::string> earlier_;
};

}  // namespace assay
