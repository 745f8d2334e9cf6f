// What a report says of the hardware, and of the software, each by itself.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace assay {

struct Report;
struct Summary;

// Both are in the order in which one host's answer outranks another's.
enum class Hardware : uint8_t { kHealthy, kUnknown, kFaulty };
constexpr std::array<std::string_view, 3> spellings(Hardware /*tag*/) {
  return {"healthy", "unknown", "faulty"};
}

enum class Software : uint8_t { kConforms, kKnownDefects, kUnknown, kDefects };
constexpr std::array<std::string_view, 4> spellings(Software /*tag*/) {
  return {"conforms", "known_defects", "unknown", "defects"};
}

struct Answers {
  Hardware hardware = Hardware::kUnknown;
  std::string hardware_reason;
  Software software = Software::kUnknown;
  std::string software_reason;
};

/// A good answer needs a finished run in which every device computed, and no failure that could be
/// that part's. A waiver changes the verdict, and neither answer. `summary` has all but the
/// answers.
Answers find_answers(const Report& report, const Summary& summary);

}  // namespace assay
