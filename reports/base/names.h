// The spelling of enumerations in reports, messages and options.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "reports/base/lists.h"

namespace assay {

constexpr auto spelled(auto... texts) { return std::array{std::string_view(texts)...}; }

/// An enumeration counted from 0, with a `spellings(E)` that lists its names in that order.
template <class E>
concept NamedEnum = requires(E value) { spellings(value); };

template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  return spellings(value).at(static_cast<size_t>(value));
}

template <NamedEnum E>
constexpr std::optional<E> from_name(std::string_view name) {
  const auto names = spellings(E{});
  for (size_t i = 0; i < names.size(); ++i) {
    if (names.at(i) == name) return static_cast<E>(i);
  }
  return std::nullopt;
}

template <NamedEnum E>
std::vector<E> values_of() {
  std::vector<E> values;
  for (size_t i = 0; i < spellings(E{}).size(); ++i) values.push_back(static_cast<E>(i));
  return values;
}

template <NamedEnum E>
std::vector<std::string> names_of() {
  const auto names = spellings(E{});
  return {names.begin(), names.end()};
}

}  // namespace assay
