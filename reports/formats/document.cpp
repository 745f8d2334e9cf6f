#include "reports/formats/document.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "reports/base/text.h"

namespace assay {
namespace {

constexpr size_t kLongestCell = 300;
constexpr size_t kLongestEntry = 2000;

template <class Entry>
std::span<const Entry> briefly(const std::vector<Entry>& entries, const Section& section) {
  return std::span(entries).first(std::min(entries.size(), section.brief));
}

std::string the_rest(const Section& section) {
  const size_t entries = std::max(section.lines.size(), section.rows.size());
  return entries > section.brief ? fmt::format("and {} more in the report", entries - section.brief)
                                 : "";
}

std::string aligned_table(const Section& section) {
  constexpr size_t kWidest = 48;
  constexpr size_t kWidestFirst = 96;
  std::vector<Row> rows = {section.columns};
  std::ranges::copy(briefly(section.rows, section), std::back_inserter(rows));
  std::vector<size_t> widths(section.columns.size());
  for (auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = one_line(row[i], kLongestCell);
      widths.at(i) =
          std::max(widths.at(i), std::min(row[i].size(), i == 0 ? kWidestFirst : kWidest));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("  {:<{}}", row[i], widths[i]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

/// A backslash takes the meaning off any punctuation. A forge makes mentions afterwards, so an @
/// also gets a space of no width.
std::string markdown_text(std::string_view text, size_t longest = kLongestCell) {
  std::string escaped;
  for (const char letter : one_line(trimmed(text), longest)) {
    if (std::ispunct(static_cast<unsigned char>(letter)) != 0 && letter != ',') escaped += '\\';
    escaped += letter;
    if (letter == '@') escaped += "&#8203;";
  }
  return escaped;
}

std::string markdown_row(Row row) {
  for (auto& cell : row) cell = markdown_text(cell);
  return fmt::format("| {} |\n", fmt::join(row, " | "));
}

std::string markdown_body(const Section& section) {
  std::string text;
  if (!section.rows.empty()) {
    text = markdown_row(section.columns) +
           fmt::format("| {} |\n", fmt::join(Row(section.columns.size(), "---"), " | "));
  }
  for (const auto& row : briefly(section.rows, section)) text += markdown_row(row);
  for (const auto& entry : briefly(section.lines, section)) {
    auto lines = split(trimmed(std::string_view(entry).substr(0, kLongestEntry)), '\n');
    for (auto& line : lines) line = markdown_text(line, kLongestEntry);
    std::erase(lines, "");
    text += fmt::format("- {}\n", fmt::join(lines, "<br>"));
  }
  return text;
}

}  // namespace

std::string verdict_word(Verdict verdict) {
  constexpr std::array kWords = {"PASS", "FAIL", "INCOMPLETE"};
  return kWords.at(static_cast<size_t>(verdict));
}

std::string to_terminal(const Document& document, bool color) {
  std::string text;
  for (const auto& section : document.sections) {
    if (section.lines.empty() && section.rows.empty()) continue;
    text += fmt::format("\n{}\n", one_line(section.heading, kLongestCell));
    if (!section.rows.empty()) text += aligned_table(section);
    for (const auto& line : briefly(section.lines, section))
      text += indented(printable(line), "  ");
    if (const auto rest = the_rest(section); !rest.empty()) text += indented(rest, "  ");
  }
  constexpr std::array kColors = {32, 31, 33};
  auto title = one_line(document.title, kLongestCell);
  if (color)
    title = fmt::format("\x1b[1;{}m{}\x1b[0m", kColors.at(static_cast<size_t>(document.verdict)),
                        title);
  text += fmt::format("\n{}: {}\n", title, one_line(document.totals, kLongestCell));
  for (const auto& reason : document.reasons)
    text += fmt::format("  {}\n", one_line(reason, kLongestEntry));
  return text;
}

std::string to_markdown(const Document& document) {
  auto text = fmt::format("## assay: {}\n\n{}\n\n{}\n\n", markdown_text(document.title),
                          markdown_text(document.subject), markdown_text(document.totals));
  text += markdown_body({.lines = document.reasons});
  for (const auto& section : document.sections) {
    if (section.lines.empty() && section.rows.empty()) continue;
    text += fmt::format("\n### {}\n\n{}", markdown_text(section.heading), markdown_body(section));
    if (const auto rest = the_rest(section); !rest.empty()) text += fmt::format("\n{}\n", rest);
  }
  return text;
}

std::string to_brief(const Document& document) {
  const auto& reasons = document.reasons;
  return one_line(document.title + ": " + (reasons.empty() ? document.totals : some_of(reasons, 2)),
                  kLongestBriefLine) +
         '\n';
}

}  // namespace assay
