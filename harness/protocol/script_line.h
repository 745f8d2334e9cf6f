// What a rank writes down for `assay repro`: one line of JSON for each statement, as it goes, so
// that a crash loses nothing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reports/base/fields.h"
#include "reports/base/names.h"

namespace assay {

enum class Statement : uint8_t { kSetting, kCall, kPassedCheck, kFailedCheck };
constexpr auto spellings(Statement /*tag*/) {
  return spelled("setting", "call", "passed_check", "failed_check");
}

struct ScriptLine {
  int number = 0;  ///< A later line with the same number replaces this one.
  Statement kind = Statement::kCall;
  std::string text;             ///< Python.
  std::vector<int64_t> memory;  ///< Numbers the storage of each tensor that it touches.
  std::string data;             ///< The definition of a long constant that it uses.

  ASSAY_FIELDS(number, kind, text, memory, data)
};

inline std::string script_file_of(int rank) { return "rank" + std::to_string(rank); }

}  // namespace assay
