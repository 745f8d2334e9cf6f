#include "reports/base/version.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <stdexcept>

#include "reports/base/text.h"

namespace assay {

Version::Version(std::string_view text) {
  const char* next = std::to_address(text.begin());
  const char* end = std::to_address(text.end());
  for (auto& part : parts_) {
    const auto [stop, error] = std::from_chars(next, end, part);
    if (error != std::errc())
      throw std::invalid_argument(fmt::format("\"{}\" is not a version", text));
    if (stop == end || *stop != '.') return;
    next = stop + 1;
  }
}

Version Version::truncated(size_t parts) const {
  auto shorter = *this;
  for (size_t i = parts; i < parts_.size(); ++i) shorter.parts_.at(i) = 0;
  return shorter;
}

VersionRange::VersionRange(std::string_view text) : text_(trimmed(text)) {
  const std::vector<std::string> relations = {"", "==", "!=", ">=", "<=", ">", "<"};
  for (const auto& untrimmed : split(text, ',')) {
    const auto clause = trimmed(untrimmed);
    const auto start = std::min(clause.find_first_not_of("<>=!"), clause.size());
    const std::string relation(clause.substr(0, start));
    const auto number = trimmed(clause.substr(start));
    const auto parts = split(number, '.');
    if (!contains(relations, relation) || parts.size() > 3 || contains(parts, "") ||
        number.find_first_not_of("0123456789.") != std::string_view::npos) {
      throw std::invalid_argument(fmt::format(
          R"("{}" is not a range of versions, such as ">=2.8, <2.12" or "2.11")", text));
    }
    clauses_.push_back({relation.empty() ? "==" : relation, Version(number), parts.size()});
  }
}

bool VersionRange::admits(std::string_view version) const try {
  return std::ranges::all_of(clauses_, [found = Version(version)](const Clause& clause) {
    const auto order = found.truncated(clause.parts) <=> clause.limit;
    if (clause.relation == "!=") return std::is_neq(order);
    if (std::is_eq(order)) return clause.relation.ends_with('=');
    return clause.relation.starts_with(std::is_lt(order) ? '<' : '>');
  });
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace assay
