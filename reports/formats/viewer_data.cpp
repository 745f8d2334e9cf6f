// What the viewer needs of a run.
#include "reports/base/json.h"
#include "reports/base/text.h"
#include "reports/formats/html.h"

namespace assay {

std::string viewer_data(const Report& report) {
  constexpr size_t kMostDetailBytes = size_t{8} << 20U;
  json::Value data = {{"kind", "run"},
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
    json::Value entry = {{"id", result.id},
                         {"status", name_of(result.status)},
                         {"margin", result.margin},
                         {"seconds", result.seconds}};
    entry["devices"] = result.devices;
    if (result.host) entry["host"] = *result.host;
    if (!result.message.empty()) entry["message"] = printable(first_line(result.message));
    if (is_failure(result.status) && detail_bytes < kMostDetailBytes) {
      const auto details = printable(failure_details(result));
      detail_bytes += details.size();
      entry["details"] = details;
    }
    text += json::dump(entry) + (&result == &report.cases.back() ? "" : ",");
  }
  return text + "]}";
}

}  // namespace assay
