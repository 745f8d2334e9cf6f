// Small text helpers for everything that people read.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/base/lists.h"

namespace assay {

/// Valid UTF-8 that is safe in XML and on a terminal. Invalid bytes, and control characters other
/// than newline and tab, become `\xNN`.
std::string printable(std::string_view bytes);

std::string first_line(std::string_view text);

/// Puts `prefix` before every line.
std::string indented(std::string_view text, std::string_view prefix);

/// Of a line for a scheduler.
constexpr size_t kLongestBriefLine = 120;

/// Printable, on one line, and no longer than `longest` bytes.
std::string one_line(std::string_view text, size_t longest);

std::string joined(const std::vector<std::string>& parts, std::string_view between);

/// `a=1, b=2`
std::string joined_pairs(const std::map<std::string, std::string>& pairs, std::string_view between);

/// `a, b, c and 5 more`.
std::string some_of(const std::vector<std::string>& names, size_t most = 8);

/// `1 case`, `2 cases`.
std::string counted(size_t count, std::string_view noun);

/// The parts between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

std::string_view trimmed(std::string_view text);

std::string lowercase(std::string_view text);

/// In groups of 8, 4, 4, 4 and 12 hexadecimal digits.
std::string uuid_text(const std::array<uint8_t, 16>& bytes);

/// A whole decimal number and nothing else.
std::optional<int> parse_int(std::string_view text);

/// `; did you mean smoke?`, or nothing if no candidate is close to `word` or begins with it.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

/// `unknown level "smok" (one of: ...); did you mean smoke?`
std::string unknown_name(std::string_view what, std::string_view word,
                         const std::vector<std::string>& known);

/// With a backslash before each of the `special` letters.
std::string backslashed(std::string_view text, std::string_view special);

/// One word for a POSIX shell.
std::string shell_quoted(std::string_view word);

/// The letters that mean more than themselves in a glob.
constexpr std::string_view kWildcards = "*?[\\";

/// Shell-style matching, in which `*` also matches `/` and `.`.
bool glob_matches(const std::string& pattern, const std::string& text);
bool any_glob_matches(const std::vector<std::string>& patterns, const std::string& text);

}  // namespace assay
