#include "reports/html.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "reports/terminal.h"
#include "reports/xml.h"

namespace assay {
namespace {

constexpr const char* kStyle = R"(
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h1.pass { color: #2a9d4b; } h1.fail { color: #e5484d; } h1.incomplete { color: #c98a00; }
td { padding: 0.1rem 2rem 0.1rem 0; }
pre { white-space: pre-wrap; background: #8882; padding: 0.6rem; }
)";

void add_list(pugi::xml_node body, const char* heading, const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  xml::add(body, "h2", heading);
  const auto list = body.append_child("ul");
  for (const auto& line : lines) xml::add(list, "li", line);
}

void add_failures(pugi::xml_node body, const Report& report) {
  xml::add(body, "h2", "Failures");
  for (const auto& result : report.cases) {
    if (!is_failure(result.status)) continue;
    const auto details = body.append_child("details");
    xml::add(details, "summary", result_heading(result));
    xml::add(details, "pre", failure_details(result));
  }
}

}  // namespace

std::string to_html(const Report& report, const Summary& summary) {
  pugi::xml_document document;
  document.append_child(pugi::node_doctype).set_value("html");
  auto html = document.append_child("html");
  xml::set(html, "lang", "en");
  auto head = html.append_child("head");
  xml::set(head.append_child("meta"), "charset", "utf-8");
  const auto title = verdict_heading(report, summary);
  xml::add(head, "title", "assay: " + title);
  xml::add(head, "style", kStyle);

  auto body = html.append_child("body");
  xml::set(xml::add(body, "h1", title), "class", name_of(summary.verdict));
  xml::add(body, "p", run_heading(report));
  add_list(body, "Reasons", summary.reasons);
  xml::add(body, "h2", "Suites");
  for (auto table = body.append_child("table"); const auto& [suite, counts] : summary.suites) {
    const auto row = table.append_child("tr");
    xml::add(row, "td", suite);
    xml::add(row, "td", describe(counts));
  }
  if (!summary.failures.empty()) add_failures(body, report);
  add_list(body, "Known LibTorch defects", defect_lines(report));
  add_list(body, "Not tested", summary.not_tested);

  std::ostringstream text;
  document.save(
      text, "",
      pugi::format_raw | pugi::format_no_declaration | pugi::format_no_empty_element_tags);
  auto page = text.str();
  // HTML allows no end tag here, and needs one on every other empty element.
  constexpr std::string_view kMetaEnd = "</meta>";
  return page.erase(page.find(kMetaEnd), kMetaEnd.size()) + "\n";
}

}  // namespace assay
