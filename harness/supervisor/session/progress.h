// Shows how far a run is.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "harness/platform/environment.h"
#include "harness/supervisor/process/process.h"
#include "reports/model/report.h"

namespace assay {

/// Whether stdout is a terminal that can redraw a line.
bool is_live_terminal(const Environment& environment);

/// Whether stdout gets colours: a live terminal, and NO_COLOR unset or empty.
bool wants_color(const Environment& environment);

/// On a terminal, one line that is redrawn. Elsewhere, a plain line now and then. Both name each
/// failure as soon as it is certain.
class Progress {
 public:
  Progress(const Environment& environment, bool quiet)
      : live_(is_live_terminal(environment)), quiet_(quiet) {}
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
