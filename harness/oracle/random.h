// Inputs that depend on the seed and the case's id alone, whatever the LibTorch release.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "harness/oracle/grid.h"

namespace assay {

/// SplitMix64.
class Random {
 public:
  Random() = default;
  Random(uint64_t seed, std::string_view name);

  uint64_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  double uniform(double low, double high) {
    return low +
           ((high - low) * static_cast<double>(static_cast<int64_t>(bits() >> 11U)) * 0x1p-53);
  }
  // A branch here would be mispredicted every second time.
  double sign() { return std::bit_cast<double>(std::bit_cast<uint64_t>(1.0) | (bits() << 63U)); }
  double normal();

  /// Both ends included.
  int64_t integer(int64_t low, int64_t high) {
    // A product is several times faster than a remainder. A range has at most 2^32 values.
    return low +
           static_cast<int64_t>(((bits() >> 32U) * static_cast<uint64_t>(high - low + 1)) >> 32U);
  }

  Array uniform(const Shape& shape, double low, double high);
  Array normal(const Shape& shape, double mean = 0, double deviation = 1);
  Array integers(const Shape& shape, int64_t low, int64_t high);

  /// Of either sign, and between `low` and `high` in magnitude.
  Array away_from_zero(const Shape& shape, double low, double high);

 private:
  uint64_t state_ = 0;
};

}  // namespace assay
