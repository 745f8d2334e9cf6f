#include "reports/base/times.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <charconv>
#include <map>
#include <memory>

namespace assay {

std::string format_time(std::time_t time) {
  std::tm parts{};
  gmtime_r(&time, &parts);
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", parts);
}

std::optional<std::time_t> parse_time(std::string_view text) {
  std::tm parts{};
  if (strptime(std::string(text).c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts) == nullptr)
    return std::nullopt;
  // The C library takes 30 February for 2 March.
  const std::time_t time = timegm(&parts);
  return format_time(time) == text ? std::optional(time) : std::nullopt;
}

std::optional<std::time_t> parse_date(std::string_view text) {
  return parse_time(std::string(text) + "T00:00:00Z");
}

std::optional<double> parse_duration(std::string_view text, std::string_view units) {
  constexpr double kLongest = 1e9;
  const std::map<char, double> scales = {{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}};
  double scale = 1;
  if (!text.empty() && units.find(text.back()) != std::string_view::npos) {
    scale = scales.at(text.back());
    text.remove_suffix(1);
  }
  double number = 0;
  const char* end = std::to_address(text.end());
  const auto [stop, error] =
      std::from_chars(std::to_address(text.begin()), end, number, std::chars_format::fixed);
  const bool valid = error == std::errc() && stop == end && number > 0 && number * scale < kLongest;
  return valid ? std::optional(number * scale) : std::nullopt;
}

std::string format_duration(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{:.0f} min", seconds / 60);
  if (seconds < 2 * 86400) return fmt::format("{:.1f} h", seconds / 3600);
  return fmt::format("{:.1f} days", seconds / 86400);
}

}  // namespace assay
