// The report of a job is its hosts' reports, and what ran across them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "reports/model/report.h"

namespace assay {

/// Calls `action` with a pointer to each list whose entries have a host.
void for_each_list(const auto& action) {
  action(&Report::cases);
  action(&Report::benchmarks);
  action(&Report::series);
  action(&Report::fingerprints);
}

/// Moves the host's results and measurements into the job's lists, marked with its name.
void add_host(Report& job, Report host);

/// The reverse: each host's own report. What ran across hosts stays in `job`.
std::vector<Report> take_hosts(Report& job);

/// The same as copies, one at a time.
void for_each_host(const Report& job, const std::function<void(const Report&)>& action);

/// The pointers last while `hosts` keeps its size.
std::map<std::string, Report*> by_name(std::vector<Report>& hosts);

}  // namespace assay
