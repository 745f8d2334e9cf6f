// Numbers that carry their own error bound. A reference written with them yields the right value
// and how far a correct kernel may be from it. docs/suites.md#error-bounds has the derivation.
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

  /// After one more rounding, to `target`. What may overflow there has no bound.
  [[nodiscard]] Approx rounded(const Format& target) const {
    const double reach = std::abs(value) + error;
    if (reach <= target.largest)
      return {value, error + (target.roundoff * reach) + target.underflow, &target};
    return {value, std::isfinite(value) ? HUGE_VAL : 0, &target};
  }

  /// Converted to a format that holds it.
  [[nodiscard]] Approx widened(const Format& target) const { return {value, error, &target}; }
};

/// A value that `format` holds exactly, such as an element of an input.
inline Approx held(double value, const Format& format) { return {value, 0, &format}; }

/// A scalar argument, which a kernel first rounds to `format`.
Approx constant(double value, const Format& format);

namespace detail {

inline const Format* coarser(const Approx& a, const Approx& b) {
  if (a.format == nullptr || b.format == nullptr) return a.format == nullptr ? b.format : a.format;
  return a.format->precision <= b.format->precision ? a.format : b.format;
}

/// Kernels may cast the finer operand, such as a scalar, to the coarser format before they compute.
inline Approx operand(const Approx& a, const Format* format) {
  if (format == nullptr || a.format == format) return a;
  const bool is_held = a.error == 0 && format->round(a.value) == a.value;
  return is_held ? a.widened(*format) : a.rounded(*format);
}

template <class Operation>
[[gnu::always_inline]] inline Approx apply(const Approx& a, const Approx& b, Operation operation) {
  if (a.format == b.format && a.format != nullptr) return operation(a, b).rounded(*a.format);
  const Format* format = coarser(a, b);
  const Approx result = operation(operand(a, format), operand(b, format));
  return format == nullptr ? result : result.rounded(*format);
}

}  // namespace detail

inline Approx operator-(const Approx& a) { return {-a.value, a.error, a.format}; }

inline Approx operator+(const Approx& a, const Approx& b) {
  return detail::apply(a, b, [](const Approx& x, const Approx& y) {
    return Approx(x.value + y.value, x.error + y.error);
  });
}

inline Approx operator-(const Approx& a, const Approx& b) { return a + -b; }

inline Approx operator*(const Approx& a, const Approx& b) {
  return detail::apply(a, b, [](const Approx& x, const Approx& y) {
    return Approx(x.value * y.value,
                  (std::abs(x.value) * y.error) + ((std::abs(y.value) + y.error) * x.error));
  });
}

/// The bound is infinite, which fails any comparison, if the divisor's interval holds zero.
inline Approx operator/(const Approx& a, const Approx& b) {
  const auto quotient = detail::apply(a, b, [](const Approx& x, const Approx& y) {
    const double value = x.value / y.value;
    const double least = std::abs(y.value) - y.error;
    return Approx(value, least > 0 ? (x.error + (std::abs(value) * y.error)) / least : HUGE_VAL);
  });
  // Kernels may multiply by the reciprocal, which rounds once more.
  return quotient.format == nullptr ? quotient : quotient.rounded(*quotient.format);
}

Approx sqrt(const Approx& a);
Approx pow(const Approx& base, double exponent);
Approx abs(const Approx& a);
/// A library function that is monotonic across the argument's interval.
Approx function(double (*exact)(double), const Approx& a);
Approx exp(const Approx& a);
Approx log(const Approx& a);
Approx tanh(const Approx& a);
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
  [[gnu::always_inline]] Sum& operator+=(const Approx& term) {
    // Knuth's two-sum keeps the reference's own rounding out of long sums.
    const double next = total_ + term.value;
    const double taken = next - total_;
    lost_ += (total_ - (next - taken)) + (term.value - taken);
    total_ = next;
    magnitudes_ += std::abs(term.value);
    squares_ += term.value * term.value;
    inherited_ += term.error;
    ++count_;
    return *this;
  }

  [[nodiscard]] Approx total() const;
  /// If up to `roundings` partial sums are rounded to `narrow` on the way.
  [[nodiscard]] Approx total(const Format& narrow, int64_t roundings) const;
  /// The total of no more than one term.
  [[nodiscard]] Approx only_term() const {
    return {total_, std::isfinite(total_) ? inherited_ : 0, accumulator_};
  }
  [[nodiscard]] double magnitudes() const { return magnitudes_; }
  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] Approx mean() const;

 private:
  [[nodiscard]] double error_of(const Format& format, int64_t roundings) const;

  const Format* accumulator_;
  double total_ = 0;
  double lost_ = 0;
  double magnitudes_ = 0;
  double squares_ = 0;
  double inherited_ = 0;
  int64_t count_ = 0;
};

}  // namespace assay
