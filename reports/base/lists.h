// What std::ranges lacks before C++23.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

namespace assay {

bool contains(const auto& range, const auto& value) { return std::ranges::count(range, value) > 0; }

/// The vector of `function(element)`.
template <class Range, class Function>
auto transformed(const Range& range, const Function& function) {
  std::vector<std::remove_cvref_t<decltype(std::invoke(function, *range.begin()))>> results;
  results.reserve(range.size());
  for (const auto& element : range) results.push_back(std::invoke(function, element));
  return results;
}

/// Appends those that are not there yet.
inline void add_new(std::vector<std::string>& all, const std::vector<std::string>& more) {
  for (const auto& entry : more) {
    if (!contains(all, entry)) all.push_back(entry);
  }
}

}  // namespace assay
