// What the viewer needs of a run.
#include <set>

#include "reports/base/json.h"
#include "reports/base/text.h"
#include "reports/formats/benchmark_names.h"
#include "reports/formats/html.h"

namespace assay {
namespace {

/// Pairs of id and name: of each benchmark, of its family without the last part, and of each
/// series.
json::Value viewer_names(const Report& report) {
  std::set<std::string> ids;
  for (const auto& benchmark : report.benchmarks)
    ids.insert({benchmark.id, benchmark.id.substr(0, benchmark.id.rfind('/'))});
  for (const auto& series : report.series) ids.insert(series.id);
  auto names = json::Value::array();
  for (const auto& id : ids) names.push_back(json::Value::array({id, benchmark_name(id)}));
  return names;
}

std::vector<DefectFinding> unmet_defects(const Report& report) {
  std::set<std::string> met;
  for (const auto& result : report.cases) {
    if (result.defect) met.insert(*result.defect);
  }
  auto defects = report.defects;
  std::erase_if(defects,
                [&](const DefectFinding& one) { return !one.present || met.contains(one.id); });
  return defects;
}

}  // namespace

std::string viewer_data(const Report& report) {
  constexpr size_t kMostDetailBytes = size_t{8} << 20U;
  json::Value data = {{"kind", "run"},
                      {"command", name_of(report.run.command)},
                      {"backend", report.run.backend},
                      {"logical_devices", backend_under_test(report).logical_devices},
                      {"names", viewer_names(report)},
                      {"unmet_defects", json::encode(unmet_defects(report))},
                      {"devices", report.run.devices},
                      {"hosts", json::Value::array()},
                      {"benchmarks", json::encode(report.benchmarks)},
                      {"series", json::encode(report.series)}};
  for (const auto& host : report.hosts) data["hosts"].push_back(host.machine.host);
  auto text = json::dump(data);
  text.back() = ',';
  text += "\"cases\":[";
  size_t detail_bytes = 0;
  for (const auto& result : report.cases) {
    auto entry = json::Value::object();
    json::encode_member(entry, "id", result.id);
    json::encode_member(entry, "status", result.status);
    json::encode_member(entry, "margin", result.margin);
    json::encode_member(entry, "seconds", result.seconds);
    json::encode_member(entry, "devices", result.devices);
    if (result.host) entry["host"] = *result.host;
    if (result.call && result.call->bound == Bound::kEstimated) entry["estimated"] = true;
    if (!result.message.empty()) entry["message"] = printable(first_line(result.message));
    if (is_failure(result.status) && detail_bytes < kMostDetailBytes) {
      const auto details = printable(failure_details(result));
      detail_bytes += details.size();
      entry["details"] = details;
    }
    text += json::dump(entry) + (&result == &report.cases.back() ? "" : ",");
  }
  return std::move(text) + "]}";
}

}  // namespace assay
