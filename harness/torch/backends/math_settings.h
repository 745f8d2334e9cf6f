// LibTorch's switches that trade precision or repeatability for speed, some of them by default.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "reports/base/names.h"

namespace assay {

enum class Settings : uint8_t {
  kStrict,    ///< Each format is held to its own precision.
  kDefaults,  ///< As PyTorch starts.
  kFast,      ///< As large jobs train.
};
constexpr auto spellings(Settings /*tag*/) { return spelled("strict", "defaults", "fast"); }

/// The switches in which the settings differ.
struct MathSettings {
  bool tf32_products = false;
  bool tf32_convolutions = false;
  bool reduced_precision_reductions = false;  ///< Partial sums may be rounded to bf16 or fp16.
  bool autotuning = false;
  bool deterministic_convolutions = true;

  static MathSettings of(Settings settings);
  static MathSettings with_tf32(bool on) { return {on, on}; }
};

/// Sets every switch. It is called before each case; one with other settings calls it again.
void set_math_settings(const MathSettings& settings = {});

/// Sets only the switches that MathSettings has.
void change_math_settings(const MathSettings& settings);

/// What every case starts from, for the report.
std::map<std::string, std::string> math_settings();

}  // namespace assay
