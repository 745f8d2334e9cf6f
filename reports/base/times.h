// Dates and durations as people and reports write them. Times are seconds since 1970, in UTC.
#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace assay {

/// `2026-03-01T12:00:00Z`
std::string format_time(std::time_t time);
std::optional<std::time_t> parse_time(std::string_view text);

/// The start of a day that exists, written `2026-03-01`.
std::optional<std::time_t> parse_date(std::string_view text);

/// A positive decimal number of seconds, or one followed by a letter of `units`: `90`, `1.5h`.
std::optional<double> parse_duration(std::string_view text, std::string_view units = "smh");

/// `45 s`, `12 min`, `3.5 h` or `8.0 days`.
std::string format_duration(double seconds);

}  // namespace assay
