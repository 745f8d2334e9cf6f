#include "reports/base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <locale>
#include <numeric>
#include <span>

namespace assay {
namespace {

const auto& utf8() {
  static const auto& kCodec =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  return kCodec;
}

bool is_printable(char32_t code) {
  if (code < 0xA0) return code == '\n' || code == '\t' || (code >= 0x20 && code < 0x7F);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool reverses = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return !surrogate && !reverses && code != 0xFFFE && code != 0xFFFF;
}

/// The length of the printable UTF-8 character that starts `bytes`, or 0.
size_t printable_length(std::string_view bytes) {
  if (bytes.front() >= ' ' && bytes.front() <= '~') return 1;
  const auto* begin = reinterpret_cast<const char8_t*>(bytes.data());
  const char8_t* end = begin;
  char32_t code = 0;
  char32_t* filled = nullptr;
  std::mbstate_t state{};
  utf8().in(state, begin, begin + bytes.size(), end, &code, &code + 1, filled);
  return is_printable(code) ? static_cast<size_t>(end - begin) : 0;
}

/// Swapping two neighbours counts as one edit, as it is one slip of the fingers.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector rows(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(rows[0].begin(), rows[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    rows[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      rows[i][j] = std::min({rows[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1),
                             rows[i - 1][j] + 1, rows[i][j - 1] + 1});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) rows[i][j] = std::min(rows[i][j], rows[i - 2][j - 2] + 1);
    }
  }
  return rows.back().back();
}

}  // namespace

std::string printable(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t length = printable_length(bytes);
    if (length == 0) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    } else {
      text += bytes.substr(0, length);
    }
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

std::string indented(std::string_view text, std::string_view prefix) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::string result;
  for (const auto& line : split(text, '\n')) result += fmt::format("{}{}\n", prefix, line);
  return result;
}

std::string one_line(std::string_view text, size_t longest) {
  auto line = printable(text.substr(0, longest + 4));
  std::ranges::replace(line, '\n', ' ');
  std::ranges::replace(line, '\t', ' ');
  if (line.size() <= longest) return line;
  const auto* begin = reinterpret_cast<const char8_t*>(line.data());
  std::mbstate_t state{};
  line.resize(static_cast<size_t>(utf8().length(state, begin, begin + longest - 3, longest)));
  return line + "...";
}

std::string joined(const std::vector<std::string>& parts, std::string_view between) {
  return fmt::to_string(fmt::join(parts, between));
}

std::string joined_pairs(const std::map<std::string, std::string>& pairs,
                         std::string_view between) {
  const auto text = [&](const auto& pair) {
    return pair.first + std::string(between) + pair.second;
  };
  return joined(transformed(pairs, text), ", ");
}

std::string some_of(const std::vector<std::string>& names, size_t most) {
  const auto shown = std::span(names).first(std::min(most, names.size()));
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     names.size() > most ? fmt::format(" and {} more", names.size() - most) : "");
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (true) {
    const size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return result;
}

std::string uuid_text(const std::array<uint8_t, 16>& bytes) {
  const auto hex = [&](size_t first, size_t count) {
    return fmt::format("{:02x}", fmt::join(std::span(bytes).subspan(first, count), ""));
  };
  return fmt::format("{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
}

std::optional<int> parse_int(std::string_view text) {
  int value = 0;
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  const auto wanted = lowercase(word);
  const size_t farthest = std::max<size_t>(2, wanted.size() / 3);
  const auto distance = [&](const std::string& candidate) {
    const auto name = lowercase(candidate);
    const size_t edits = edit_distance(wanted, name);
    return wanted.size() > 2 && name.starts_with(wanted) ? std::min(edits, farthest) : edits;
  };
  const auto best = std::ranges::min_element(candidates, {}, distance);
  if (best == candidates.end() || distance(*best) > farthest) return "";
  return fmt::format("; did you mean {}?", *best);
}

std::string unknown_name(std::string_view what, std::string_view word,
                         const std::vector<std::string>& known) {
  constexpr size_t kMostListed = 8;
  const auto all =
      known.size() > kMostListed ? "" : fmt::format(" (one of: {})", fmt::join(known, ", "));
  return fmt::format("unknown {} \"{}\"{}{}", what, word, all, did_you_mean(word, known));
}

std::string backslashed(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text)
    escaped += (contains(special, letter) ? "\\" : "") + std::string{letter};
  return escaped;
}

std::string shell_quoted(std::string_view word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_./,:=+-").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  if (plain) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

bool glob_matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool any_glob_matches(const std::vector<std::string>& patterns, const std::string& text) {
  return std::ranges::any_of(patterns,
                             [&](const auto& pattern) { return glob_matches(pattern, text); });
}

}  // namespace assay
