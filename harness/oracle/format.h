// Number formats, described without LibTorch's help.
#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace assay {

/// With reduced-precision reductions, a library splits a long sum and adds the parts up in 16 bits.
/// A part is no shorter than a tile of a tensor core's loop.
constexpr int64_t kTermsPerPart = 32;

constexpr int64_t reduced_precision_roundings(int64_t terms) {
  return terms > 1 ? (terms + kTermsPerPart - 1) / kTermsPerPart : 0;
}

/// The most that cutting a factor to TF32's 11 bits loses.
constexpr double kTf32Loss = 0x1p-10;

struct Format {
  int precision;     ///< Bits of the significand, the implicit one included.
  int min_exponent;  ///< Of the smallest normal number.
  double largest;
  double roundoff;  ///< The greatest relative error of rounding to nearest: 2^-precision, and twice
                    ///< that for fp64.
  double underflow;  ///< The greatest absolute error of rounding a subnormal result.

  /// To nearest, ties to even, with subnormals and overflow to infinity.
  [[nodiscard]] double round(double value) const {
    return precision == 53 ? value : round_narrow(value);
  }

  /// The same for any format but fp64. It has no branch, so that a loop over it can use vectors.
  [[nodiscard, gnu::always_inline]] double round_narrow(double value) const {
    constexpr uint64_t kExponentBits = 0x7ffULL << 52U;
    const auto power_of_two = [](int exponent) {
      return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U);
    };
    const double beyond = 2 * largest;
    const double magnitude = std::abs(value) > beyond ? beyond : std::abs(value);
    const auto leading = std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) & kExponentBits);
    const double normal = power_of_two(min_exponent);
    // Beside 1.5 * 2^52 units of the last place, a double has no room for anything finer than one.
    const double shifter =
        (leading < normal ? normal : leading) * (1.5 * power_of_two(53 - precision));
    const double rounded = (magnitude + shifter) - shifter;
    return std::copysign(rounded > largest ? HUGE_VAL : rounded, value);
  }

  /// The format that kernels compute in: fp32 for anything narrower.
  [[nodiscard]] const Format& accumulator() const;
};

/// Throws for a type that is not a floating-point one.
const Format& format_of(at::ScalarType dtype);

/// The format in which kernels promise to compute and accumulate: fp32 for bf16 and fp16.
const Format& accumulator_of(at::ScalarType dtype);

}  // namespace assay
