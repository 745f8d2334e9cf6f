#include "reports/model/report_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <sstream>

#include "reports/base/errors.h"
#include "reports/base/json_reader.h"
#include "reports/base/text.h"
#include "reports/model/hosts.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSchema = "assay.report/1";
constexpr std::string_view kCasesStart = "  \"cases\": [";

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
  if (summary.acceptance) part["acceptance"] = json::encode(summary.acceptance->answer);
  part["run"] = json::encode(report.run);
  part["machine"] = json::encode(report.machine);
  part["summary"] = json::encode(summary);
  part["defects"] = json::encode(report.defects);
  if (report.policy) part["policy"] = json::encode(*report.policy);
  if (report.omitted) part["omitted"] = json::encode(*report.omitted);
  if (report.baseline) part["baseline"] = json::encode(*report.baseline);
  return part;
}

SummarizedReport decode_part(const json::Value& value) {
  SummarizedReport head;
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

json::Shape shape_of_a_part() {
  return {{{"verdict", {}},
           {"run", json::shape_of<RunInfo>()},
           {"machine", json::shape_of<Machine>()},
           {"summary", json::shape_of<Summary>()},
           {"defects", json::shape_of<std::vector<DefectFinding>>()},
           {"policy", json::shape_of<PolicyResult>()},
           {"omitted", json::shape_of<Omitted>()},
           {"baseline", json::shape_of<BaselineUse>()}}};
}

/// Decodes the entries of the long lists one by one, so that their JSON is never held whole.
class ReportDecoder {
 public:
  explicit ReportDecoder(bool is_brief) : is_brief_(is_brief) { shape_.members["schema"] = {}; }

  /// The summary is the saved one.
  SummarizedReport decode(std::istream& stream, bool has_cases) {
    add_list("benchmarks", lists_.benchmarks);
    add_list("defects", lists_.defects);
    add_list("series", lists_.series);
    add_list("fingerprints", lists_.fingerprints);
    add_list("cases", json::shape_of<CaseResult>(),
             std::bind_front(&ReportDecoder::add_case, this));
    add_list("hosts", shape_of_a_part(), [this](const json::Value& entry, const json::Value&) {
      auto host = decode_part(entry);
      lists_.hosts.push_back(std::move(host.report));
      host_summaries_.push_back(std::move(host.summary));
    });
    const auto value = json::read(stream, shape_);
    // Another schema explains any error in the lists.
    check_schema(value);
    auto whole = decode_part(value);
    if (!first_error_.empty()) throw BadInput(first_error_);
    for (const std::string key : {"benchmarks", "series", "fingerprints", "hosts", "cases"}) {
      std::vector<int> none_left;
      if (value.contains(key) || key == "benchmarks" || (key == "cases" && has_cases))
        json::decode_member(value, key.c_str(), none_left);
    }
    for_each_list([&](auto list) { whole.report.*list = std::move(lists_.*list); });
    whole.report.defects = std::move(lists_.defects);
    whole.report.hosts = std::move(lists_.hosts);
    whole.summary.hosts = std::move(host_summaries_);
    migrate(whole.report);
    return whole;
  }

 private:
  using Take = decltype(json::Shape::take);

  template <class Entry>
  void add_list(const char* key, std::vector<Entry>& entries) {
    add_list(key, json::shape_of<Entry>(), [&](const json::Value& entry, const json::Value&) {
      entries.push_back(json::decode<Entry>(entry));
    });
  }

  void add_list(const char* key, json::Shape entry, Take take) {
    entry.take = [this, key, take = std::move(take)](const auto& value, const auto& root) {
      try {
        if (first_error_.empty()) take(value, root);
      } catch (const std::runtime_error& error) {
        first_error_ = fmt::format("\"{}\": {}", key, error.what());
      }
    };
    shape_.members[key].each = std::make_shared<json::Shape>(std::move(entry));
  }

  void add_case(const json::Value& entry, const json::Value& root) {
    // A list that grows by doubling needs twice its memory for a moment.
    if (lists_.cases.empty() && root.contains("summary")) {
      constexpr int64_t kMostReserved = 1'000'000;
      int64_t total = 0;
      for (const auto& [status, count] : json::decode<Summary>(root["summary"]).counts)
        total += count;
      lists_.cases.reserve(static_cast<size_t>(std::clamp<int64_t>(total, 0, kMostReserved)));
    }
    auto& result = lists_.cases.emplace_back(json::decode<CaseResult>(entry));
    if (!is_brief_ || result.went_wrong()) return;
    result.params.clear();
    std::string().swap(result.reproduce);
  }

  bool is_brief_;
  json::Shape shape_ = shape_of_a_part();
  Report lists_;
  std::vector<Summary> host_summaries_;
  std::string first_error_;
};

/// Counts the lines from after kCasesStart on. Nothing unless they are different cases as to_json()
/// writes them, where the status follows the list of devices, and then the end.
std::optional<StatusCounts> count_statuses(std::istream& file) {
  constexpr std::string_view kBefore = R"(],"status":")";
  std::array<int, spellings(Status{}).size()> numbers{};
  std::vector<size_t> keys;
  std::string line;
  while (std::getline(file, line) && line != "  ]") {
    const size_t end_of_key = line.find(kBefore);
    if (!line.starts_with(R"(    {"id":")") || !(line.ends_with("},") || line.ends_with('}')) ||
        end_of_key == std::string::npos)
      return std::nullopt;
    const auto rest = std::string_view(line).substr(end_of_key + kBefore.size());
    const auto status = from_name<Status>(rest.substr(0, rest.find('"')));
    if (!status) return std::nullopt;
    ++numbers.at(static_cast<size_t>(*status));
    keys.push_back(std::hash<std::string_view>()(std::string_view(line).substr(0, end_of_key)));
  }
  std::ranges::sort(keys);
  if (std::ranges::adjacent_find(keys) != keys.end()) return std::nullopt;
  if (!std::getline(file, line) || line != "}" || file.peek() != EOF) return std::nullopt;
  StatusCounts counts;
  for (size_t i = 0; const auto name : spellings(Status{}))
    counts[std::string(name)] = numbers.at(i++);
  return counts;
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
  return std::move(text) + "\n}\n";
}

std::string to_json(const Machine& machine) { return json::dump(json::encode(machine), 2) + "\n"; }

SummarizedReport decode_report(std::istream& stream, bool is_brief) {
  return ReportDecoder(is_brief).decode(stream, /*has_cases=*/true);
}

std::optional<SummarizedReport> decode_report_head(const fs::path& file) {
  constexpr size_t kLargestHead = size_t{16} << 20U;
  if (fs::file_size(file) > kLargestReport) return std::nullopt;
  // The stream's own buffer would make the scan a matter of system calls.
  std::vector<char> buffer(size_t{1} << 17U);
  std::ifstream stream;
  stream.rdbuf()->pubsetbuf(buffer.data(), std::ssize(buffer));
  stream.open(file, std::ios::binary);
  std::string text;
  for (std::string line; std::getline(stream, line) && line != kCasesStart;) {
    if (text.size() + line.size() > kLargestHead) return std::nullopt;
    text += line + '\n';
  }
  const auto counts = count_statuses(stream);
  if (!counts || !text.ends_with(",\n")) return std::nullopt;
  std::istringstream head_text(text.replace(text.size() - 2, 2, "}"));
  auto head = ReportDecoder(/*is_brief=*/true).decode(head_text, /*has_cases=*/false);
  return head.summary.counts == *counts ? std::optional(std::move(head)) : std::nullopt;
}

}  // namespace assay
