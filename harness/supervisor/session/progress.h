// Shows how far a run is.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "harness/supervisor/process/process.h"
#include "reports/model/report.h"

namespace assay {

enum class ProgressStyle : uint8_t { kNone, kPlain, kLive };

/// On a terminal, one line that is redrawn. Elsewhere, a plain line now and then. Both name each
/// failure as soon as it is certain.
class Progress {
 public:
  explicit Progress(ProgressStyle style)
      : live_(style == ProgressStyle::kLive), quiet_(style == ProgressStyle::kNone) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { print(""); }

  void announce(const std::string& line) const;
  /// `status` stands in for the count of cases, unless it is empty. `later` results will follow
  /// these.
  void update(const std::vector<CaseResult>& results, size_t later, const std::string& status);

 private:
  /// Replaces the live line, if there is one.
  void print(const std::string& text) const;

  bool live_;
  bool quiet_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_line_ = start_;
  std::vector<bool> announced_;
};

}  // namespace assay
