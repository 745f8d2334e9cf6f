#include "reports/report_json.h"

#include <algorithm>
#include <fstream>

#include "reports/errors.h"
#include "reports/files.h"
#include "reports/json.h"
#include "reports/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSchema = "assay.report/1";
constexpr std::string_view kCasesStart = ",\n  \"cases\": [";
constexpr std::string_view kCasesEnd = "\n  ]\n}\n";
constexpr size_t kLargestReport = size_t{512} << 20U;
constexpr size_t kDeepestNesting = 32;
constexpr size_t kMostMembers = 4096;

/// One pass that needs no memory, before a parser that does.
void check_limits(std::string_view text) {
  std::vector<size_t> members = {0};
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\0') throw BadInput("it holds a zero byte");
    if (in_string) {
      i += letter == '\\' ? 1 : 0;
      in_string = letter != '"';
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == '{' || letter == '[') {
      members.push_back(0);
      if (members.size() > kDeepestNesting + 1)
        throw BadInput(fmt::format("it nests deeper than {} levels", kDeepestNesting));
    } else if ((letter == '}' || letter == ']') && members.size() > 1) {
      members.pop_back();
    } else if (letter == ':' && ++members.back() > kMostMembers) {
      throw BadInput(fmt::format("an object has more than {} members", kMostMembers));
    }
  }
}

void check_schema(const json::Value& value) {
  json::require_type(value.is_object(), "an object", value);
  std::string schema;
  json::decode_member(value, "schema", schema);
  if (schema == kSchema || schema.starts_with(std::string(kSchema) + ".")) return;
  throw BadInput(fmt::format("its schema is {}, and this assay reads {}{}", one_line(schema, 80),
                             kSchema,
                             schema.starts_with("assay.report/") ? "; use a newer assay" : ""));
}

/// What a job and each of its hosts have.
json::Value encode_part(const Report& report, const Summary& summary, json::Value part) {
  part["verdict"] = json::encode(summary.verdict);
  part["hardware"] = json::encode(summary.answers.hardware);
  part["software"] = json::encode(summary.answers.software);
  part["run"] = json::encode(report.run);
  part["machine"] = json::encode(report.machine);
  part["summary"] = json::encode(summary);
  part["defects"] = json::encode(report.defects);
  if (report.policy) part["policy"] = json::encode(*report.policy);
  if (report.omitted) part["omitted"] = json::encode(*report.omitted);
  if (report.baseline) part["baseline"] = json::encode(*report.baseline);
  return part;
}

ReportHead decode_part(const json::Value& value) {
  ReportHead head;
  json::decode_member(value, "run", head.report.run);
  json::decode_member(value, "machine", head.report.machine);
  json::decode_member(value, "summary", head.summary);
  json::decode_member(value, "verdict", head.summary.verdict);
  json::decode_member(value, "defects", head.report.defects);
  json::decode_member(value, "policy", head.report.policy);
  json::decode_member(value, "omitted", head.report.omitted);
  json::decode_member(value, "baseline", head.report.baseline);
  return head;
}

ReportHead decode_text(std::string_view text, bool with_cases) try {
  check_limits(text);
  const auto value = json::Value::parse(text);
  check_schema(value);
  auto head = decode_part(value);
  auto& report = head.report;
  json::decode_member(value, "benchmarks", report.benchmarks);
  if (value.contains("series")) json::decode_member(value, "series", report.series);
  if (value.contains("fingerprints"))
    json::decode_member(value, "fingerprints", report.fingerprints);
  if (value.contains("hosts")) {
    json::require_type(value["hosts"].is_array(), "an array of hosts", value["hosts"]);
    for (const auto& entry : value["hosts"]) {
      auto host = decode_part(entry);
      report.hosts.push_back(std::move(host.report));
      head.summary.hosts.push_back(std::move(host.summary));
    }
  }
  if (with_cases) json::decode_member(value, "cases", report.cases);
  return head;
} catch (const std::exception& error) {
  throw BadInput("not a valid report: " + one_line(error.what(), 400));
}

/// Empty unless the file begins and ends as to_json() leaves it.
std::string head_text(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string block(kCasesEnd.size(), '\0');
  file.seekg(-std::ssize(block), std::ios::end).read(block.data(), std::ssize(block));
  if (!file || block != kCasesEnd) return "";
  file.seekg(0);
  block.resize(65536);
  for (std::string text; file && text.size() <= kLargestReport;) {
    const size_t searched = text.size() - std::min(text.size(), kCasesStart.size());
    text.append(block, 0, static_cast<size_t>(file.read(block.data(), std::ssize(block)).gcount()));
    if (const size_t end = text.find(kCasesStart, searched); end != std::string::npos)
      return text.substr(0, end) + "}";
  }
  return "";
}

}  // namespace

std::string to_json(const Report& report, const Summary& summary) {
  auto head = encode_part(report, summary, {{"schema", kSchema}});
  for (size_t i = 0; i < report.hosts.size(); ++i) {
    const auto& host = report.hosts[i];
    head["hosts"].push_back(encode_part(host, summary.hosts.at(i), {{"host", host.machine.host}}));
  }
  auto text = json::dump(head, 2);
  text.resize(text.rfind('\n'));
  const auto add_lines = [&](const char* key, const auto& entries) {
    text += fmt::format(",\n  \"{}\": [", key);
    const char* separator = "\n    ";
    for (const auto& entry : entries) {
      text += separator + json::dump(json::encode(entry));
      separator = ",\n    ";
    }
    text += "\n  ]";
  };
  add_lines("benchmarks", report.benchmarks);
  add_lines("series", report.series);
  add_lines("fingerprints", report.fingerprints);
  add_lines("cases", report.cases);
  return text + "\n}\n";
}

std::string to_json(const Machine& machine) { return json::dump(json::encode(machine), 2) + "\n"; }

Report parse_report(std::string_view text) {
  auto [report, saved] = decode_text(text, /*with_cases=*/true);
  // A later release may know reasons against a pass that this one does not.
  if (saved.verdict != Verdict::kPass && summarize(report).verdict == Verdict::kPass) {
    report.run.problems.push_back(fmt::format(
        "it was saved as {}, which its results do not explain", name_of(saved.verdict)));
  }
  return std::move(report);
}

Report read_report(const fs::path& path) {
  std::error_code absent;
  const auto file = fs::is_directory(path, absent) ? path / "report.json" : path;
  const auto text = read_input(file, kLargestReport);
  try {
    return parse_report(text);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", file.string(), error.what()));
  }
}

ReportHead read_report_head(const fs::path& file) {
  if (const auto text = head_text(file); !text.empty()) {
    try {
      return decode_text(text, /*with_cases=*/false);
    } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): another tool may have reordered it
    }
  }
  auto head = decode_text(read_input(file, kLargestReport), /*with_cases=*/true);
  head.report.cases = {};
  return head;
}

}  // namespace assay
