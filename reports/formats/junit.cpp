#include "reports/formats/junit.h"

#include <fmt/format.h>

#include <map>
#include <unordered_map>
#include <utility>

#include "reports/base/text.h"
#include "reports/formats/xml.h"

namespace assay {
namespace {

/// GitLab refuses a file over 30 MB. Past this much, failures keep only their first line.
constexpr size_t kDetailBudget = size_t{8} << 20U;
/// With more results than this, those that do not fail are counted by `suite.case`.
constexpr size_t kMostResults = 130'000;

struct Totals {
  int tests = 0;
  int failures = 0;
  int errors = 0;
  int skipped = 0;
  double seconds = 0;

  void count(std::string_view outcome, double time) {
    ++tests;
    failures += outcome == "failure" ? 1 : 0;
    errors += outcome == "error" ? 1 : 0;
    skipped += outcome == "skipped" ? 1 : 0;
    seconds += time;
  }

  void write_to(pugi::xml_node node) const {
    node.append_attribute("tests") = tests;
    node.append_attribute("failures") = failures;
    node.append_attribute("errors") = errors;
    xml::set(node, "time", fmt::format("{:.3f}", seconds));
  }
};

/// The element that marks a status; empty for a pass.
std::string outcome_of(Status status) {
  if (status == Status::kPass) return "";
  if (status == Status::kFail || status == Status::kFlaky) return "failure";
  return is_failure(status) ? "error" : "skipped";
}

struct Appender final : pugi::xml_writer {
  explicit Appender(std::string& destination) : text(destination) {}
  void write(const void* data, size_t size) override {
    text.append(static_cast<const char*>(data), size);
  }

  std::string& text;
};

/// Each test case becomes text at once: a tree of them all would take several times the memory.
class JunitWriter {
 public:
  explicit JunitWriter(std::span<const Report> reports) {
    RunInfo all;
    size_t results = 0;
    for (const auto& report : reports) {
      all.take_caveats_of(report.run);
      results += report.cases.size();
    }
    folds_ = results > kMostResults;
    xml::set(root_, "name",
             fmt::format("assay{}{}", all.simulated ? " (simulated)" : "",
                         all.injected.empty() ? "" : " (injected fault)"));
  }

  void add_report(const Report& report, const Summary& summary) {
    report_ = &report;
    add_verdict(report, summary, report.hosts.empty() ? report.machine.host : "job");
    for (size_t i = 0; i < report.hosts.size(); ++i)
      add_verdict(report.hosts[i], summary.hosts.at(i), report.hosts[i].machine.host);
    std::map<std::pair<std::string_view, Status>, size_t> folded;
    for (const auto& result : report.cases) {
      if (folds_ && !is_failure(result.status)) {
        ++folded[{family_of(result.id), result.status}];
      } else {
        add_result(result);
      }
    }
    for (const auto& [key, count] : folded) {
      const auto& [family, status] = key;
      const auto text = fmt::format("{}: {}", name_of(status), counted(count, "result"));
      const auto name = fmt::format("{}/* {} [{}]", family, name_of(status), report.machine.host);
      add_case(family, name, 0, {outcome_of(status), name_of(status), text, text});
    }
  }

  std::string finish() {
    for (const auto& [name, suite] : suites_) {
      suite.totals.write_to(suite.node);
      pugi::xml_node(suite.node).append_attribute("skipped") = suite.totals.skipped;
    }
    totals_.write_to(root_);
    std::string frame;
    Appender appender(frame);
    document_.save(appender, " ");

    std::string text;
    text.reserve(frame.size() + case_bytes_);
    size_t start = 0;
    for (const auto node : root_.children()) {
      const size_t end = frame.find(" </testsuite>", start + 1);
      text.append(frame, start, end - start);
      text += std::exchange(suites_[node.attribute("name").value()].cases, {});
      start = end;
    }
    text.append(frame, start);
    return text;
  }

 private:
  struct Suite {
    pugi::xml_node node;
    Totals totals;
    std::string cases;
  };

  struct Ending {
    std::string outcome;  ///< Empty for a pass.
    std::string_view type;
    std::string_view message;
    std::string_view details;
    std::string output;
  };

  void add_verdict(const Report& report, const Summary& summary, const std::string& host) {
    std::string outcome;
    if (summary.verdict != Verdict::kPass) {
      outcome = summary.verdict == Verdict::kFail ? "failure" : "error";
    }
    const auto reasons = joined(summary.reasons, "; ");
    const auto name = fmt::format("verdict [{} {}]", host, report.run.backend);
    add_case("assay.verdict", name, 0,
             {outcome, name_of(summary.verdict), reasons, reasons,
              fmt::format("hardware: {}\nsoftware: {}", name_of(summary.answers.hardware),
                          name_of(summary.answers.software))});
    if (!report.policy) return;
    for (const auto& violation : report.policy->violations) {
      add_case("policy." + violation.rule, fmt::format("{} [{}]", violation.rule, host), 0,
               {"failure", "breach", violation.message, violation.message});
    }
  }

  void add_result(const CaseResult& result) {
    const auto name =
        fmt::format("{} [{} {}]", result.id, result.host.value_or(report_->machine.host),
                    place_of({}, result.devices));
    const auto outcome = outcome_of(result.status);
    auto message = result.waiver ? result.waiver->reason : first_line(result.message);
    if (outcome == "skipped" && result.status != Status::kSkip) {
      message = fmt::format("{}: {}", name_of(result.status), message);
    }
    auto details = message;
    if (is_failure(result.status) && detail_bytes_ < kDetailBudget) {
      details = failure_details(result);
      detail_bytes_ += printable(details).size();
    }
    add_case(family_of(result.id), name, result.seconds,
             {outcome, name_of(result.status), message, details});
  }

  Suite& suite(const std::string& name) {
    auto& found = suites_[name];
    if (!found.node.empty()) return found;
    found.node = root_.append_child("testsuite");
    xml::set(found.node, "name", name);
    xml::set(found.node, "hostname", report_->machine.host);
    xml::set(found.node, "timestamp", report_->run.started);
    auto properties = found.node.append_child("properties");
    const auto& run = report_->run;
    for (const auto& [key, value] : Params{{"backend", run.backend},
                                           {"injected", run.injected},
                                           {"level", std::string(name_of(run.level))},
                                           {"seed", std::to_string(run.seed)},
                                           {"simulated", run.simulated ? "true" : "false"},
                                           {"torch", report_->machine.torch.version}}) {
      auto property = properties.append_child("property");
      xml::set(property, "name", key);
      xml::set(property, "value", value);
    }
    return found;
  }

  void add_case(std::string_view family, std::string_view name, double seconds,
                const Ending& ending) {
    // Keyed as it is written, since finish() finds it by its node.
    auto& parent = suite(printable(suite_of(family)));
    parent.totals.count(ending.outcome, seconds);
    totals_.count(ending.outcome, seconds);
    pugi::xml_document own;
    auto test = own.append_child("testcase");
    xml::set(test, "classname", family);
    // GitLab keeps only the first of two cases of one name.
    const int uses = ++names_[std::hash<std::string_view>()(name)];
    xml::set(test, "name", uses == 1 ? std::string(name) : fmt::format("{} #{}", name, uses));
    xml::set(test, "time", fmt::format("{:.3f}", seconds));
    if (!ending.outcome.empty()) {
      // Jenkins shows the attribute and GitLab the text, so both are written.
      const auto node = xml::add(test, ending.outcome.c_str(), ending.details);
      xml::set(node, "message", ending.message);
      xml::set(node, "type", ending.type);
    }
    if (!ending.output.empty()) xml::add(test, "system-out", ending.output);
    const size_t before = parent.cases.size();
    Appender appender(parent.cases);
    test.print(appender, " ", pugi::format_default, pugi::encoding_auto, /*depth=*/2);
    case_bytes_ += parent.cases.size() - before;
  }

  const Report* report_ = nullptr;
  bool folds_ = false;
  std::unordered_map<size_t, int> names_;  ///< By their hashes.
  pugi::xml_document document_;
  pugi::xml_node root_ = document_.append_child("testsuites");
  std::map<std::string, Suite> suites_;
  Totals totals_;
  size_t detail_bytes_ = 0;
  size_t case_bytes_ = 0;
};

}  // namespace

std::string to_junit(const Report& report, const Summary& summary) {
  return to_junit({&report, 1}, {&summary, 1});
}

std::string to_junit(std::span<const Report> reports, std::span<const Summary> summaries) {
  JunitWriter writer(reports);
  for (size_t i = 0; i < reports.size(); ++i) writer.add_report(reports[i], summaries[i]);
  return writer.finish();
}

}  // namespace assay
