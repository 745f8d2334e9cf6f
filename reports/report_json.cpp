#include "reports/report_json.h"

#include "reports/errors.h"
#include "reports/json.h"

namespace assay {
namespace {
constexpr const char* kSchema = "assay.report/1";
}

std::string to_json(const Report& report, const Summary& summary) {
  auto head = json::Value::object();
  head["schema"] = kSchema;
  head["verdict"] = json::encode(summary.verdict);
  head["run"] = json::encode(report.run);
  head["machine"] = json::encode(report.machine);
  head["summary"] = json::encode(summary);
  head["defects"] = json::encode(report.defects);
  head["benchmarks"] = json::Value::array();

  auto text = json::dump(head, 2);
  text.resize(text.rfind('\n'));
  text += ",\n  \"cases\": [";
  const char* separator = "\n    ";
  for (const auto& result : report.cases) {
    text += separator + json::dump(json::encode(result));
    separator = ",\n    ";
  }
  return text + "\n  ]\n}\n";
}

std::string to_json(const Machine& machine) { return json::dump(json::encode(machine), 2) + "\n"; }

Report parse_report(std::string_view text) try {
  const auto value = json::Value::parse(text);
  std::string schema;
  json::decode_member(value, "schema", schema);
  if (schema != kSchema) {
    throw std::runtime_error(
        fmt::format("its schema is {}, and this assay reads {}", schema, kSchema));
  }
  Report report;
  json::decode_member(value, "run", report.run);
  json::decode_member(value, "machine", report.machine);
  json::decode_member(value, "defects", report.defects);
  json::decode_member(value, "cases", report.cases);
  return report;
} catch (const std::exception& error) {
  throw BadInput(fmt::format("not a valid report: {}", error.what()));
}

}  // namespace assay
