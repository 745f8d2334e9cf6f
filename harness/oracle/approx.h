// Numbers that carry their own error bound. A reference written with them yields the right value
// and how far a correct kernel may be from it. docs/bounds.md has the derivation.
#pragma once

#include <cmath>
#include <cstdint>

#include "harness/oracle/format.h"

namespace assay {

/// The one constant of the probabilistic model. By Hoeffding's inequality, independent rounding
/// errors exceed this many times their root sum of squares with probability 2 exp(-8.4^2 / 2),
/// which is 1e-15: one false alarm in a million runs of a billion comparisons.
constexpr double kSigmas = 8.4;

struct Approx {
  double value = 0;
  double error = 0;
  /// The format that operations on it round to; the coarser operand's wins. Null for none.
  const Format* format = nullptr;

  Approx() = default;
  Approx(double exact) : value(exact) {}  // NOLINT(google-explicit-constructor): reads as a number
  Approx(double center, double bound, const Format* rounds_to = nullptr)
      : value(center), error(bound), format(rounds_to) {}

  /// After one more rounding, to `target`.
  [[nodiscard]] Approx rounded(const Format& target) const {
    return {value, error + (target.roundoff * (std::abs(value) + error)) + target.underflow,
            &target};
  }
};

/// A value that `format` holds exactly, such as an element of an input.
inline Approx held(double value, const Format& format) { return {value, 0, &format}; }

/// A scalar argument, which a kernel first rounds to `format`.
Approx constant(double value, const Format& format);

Approx operator-(const Approx& a);
Approx operator+(const Approx& a, const Approx& b);
Approx operator-(const Approx& a, const Approx& b);
Approx operator*(const Approx& a, const Approx& b);
/// The bound is infinite, which fails any comparison, if the divisor's interval holds zero.
Approx operator/(const Approx& a, const Approx& b);
Approx sqrt(const Approx& a);
Approx pow(const Approx& base, double exponent);
Approx abs(const Approx& a);
Approx max(const Approx& a, const Approx& b);
Approx min(const Approx& a, const Approx& b);

/// One value that kernels compute by either of two formulas.
inline Approx either(const Approx& a, const Approx& b) {
  return {a.value, std::fmax(a.error, b.error), a.format};
}

/// A sum that a kernel may add up in any order.
class Sum {
 public:
  explicit Sum(const Format& accumulator) : accumulator_(&accumulator) {}

  /// A term's error may have a cause in common with the others', so these errors add up in full.
  Sum& operator+=(const Approx& term) {
    // Neumaier's compensation keeps the reference's own rounding out of long sums.
    const double next = total_ + term.value;
    if (std::isfinite(next)) {
      lost_ += std::abs(total_) >= std::abs(term.value) ? (total_ - next) + term.value
                                                        : (term.value - next) + total_;
    }
    total_ = next;
    magnitudes_ += std::abs(term.value);
    squares_ += term.value * term.value;
    inherited_ += term.error;
    ++count_;
    return *this;
  }

  [[nodiscard]] Approx total() const;
  [[nodiscard]] Approx mean() const;

 private:
  const Format* accumulator_;
  double total_ = 0;
  double lost_ = 0;
  double magnitudes_ = 0;
  double squares_ = 0;
  double inherited_ = 0;
  int64_t count_ = 0;
};

}  // namespace assay
