// Numbers that carry their own error bound. A reference written with them yields the right value
// and how far a correct kernel may be from it. docs/suites.md#error-bounds has the derivation.
#pragma once

#include <algorithm>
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
  [[nodiscard, gnu::always_inline]] Approx rounded(const Format& target) const {
    const double reach = std::abs(value) + error;
    if (reach <= target.largest) [[likely]]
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

/// The members come one by one, so that they stay in registers.
template <class Operation>
[[gnu::noinline, gnu::flatten]] Approx apply_to_unlike(double a_value, double a_error,
                                                       const Format* a_format, double b_value,
                                                       double b_error, const Format* b_format) {
  const Approx a(a_value, a_error, a_format);
  const Approx b(b_value, b_error, b_format);
  const Format* format = coarser(a, b);
  const Approx result = Operation()(operand(a, format), operand(b, format));
  return format == nullptr ? result : result.rounded(*format);
}

template <class Operation>
[[gnu::always_inline]] inline Approx apply(const Approx& a, const Approx& b, Operation operation) {
  if (a.format == b.format && a.format != nullptr) [[likely]]
    return operation(a, b).rounded(*a.format);
  return apply_to_unlike<Operation>(a.value, a.error, a.format, b.value, b.error, b.format);
}

}  // namespace detail

/// As std::fmax, which is a call into the library.
inline double greater_of(double a, double b) { return a < b || std::isnan(a) ? b : a; }

inline Approx operator-(const Approx& a) { return {-a.value, a.error, a.format}; }

[[gnu::flatten]] inline Approx operator+(const Approx& a, const Approx& b) {
  return detail::apply(a, b, [](const Approx& x, const Approx& y) {
    return Approx(x.value + y.value, x.error + y.error);
  });
}

inline Approx operator-(const Approx& a, const Approx& b) { return a + -b; }

[[gnu::flatten]] inline Approx operator*(const Approx& a, const Approx& b) {
  return detail::apply(a, b, [](const Approx& x, const Approx& y) {
    return Approx(x.value * y.value,
                  (std::abs(x.value) * y.error) + ((std::abs(y.value) + y.error) * x.error));
  });
}

/// The bound is infinite, which fails any comparison, if the divisor's interval holds zero.
[[gnu::flatten]] inline Approx operator/(const Approx& a, const Approx& b) {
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
  return {a.value, greater_of(a.error, b.error), a.format};
}

/// A sum that a kernel may add up in any order.
class Sum {
 public:
  /// What the bound needs to know of the terms' values, in pairs that one instruction adds.
  class Moments {
   public:
    [[gnu::always_inline]] void add(double value) {
      total_and_squares_ += Pair{value, value * value};
      magnitudes_and_count_ += Pair{std::abs(value), 1};
    }

    /// What add() will lose of `value`, by Knuth's two-sum.
    [[nodiscard, gnu::always_inline]] double loss_of(double value) const {
      const double next = total() + value;
      const double taken = next - total();
      return (total() - (next - taken)) + (value - taken);
    }

    [[nodiscard]] double total() const { return total_and_squares_[0]; }
    [[nodiscard]] double squares() const { return total_and_squares_[1]; }
    [[nodiscard]] double magnitudes() const { return magnitudes_and_count_[0]; }
    [[nodiscard]] double count() const { return magnitudes_and_count_[1]; }

   private:
    using Pair [[gnu::vector_size(2 * sizeof(double))]] = double;

    Pair total_and_squares_{};
    Pair magnitudes_and_count_{};
  };

  /// Whether the reference's own rounding must be kept out of the sum. It is 2^-29 of what fp32 may
  /// lose in each step.
  static bool needs_compensation(const Format& accumulator) { return accumulator.precision == 53; }

  explicit Sum(const Format& accumulator) : accumulator_(&accumulator) {}
  Sum(const Format& accumulator, const Moments& moments, double inherited, double lost)
      : moments_(moments), accumulator_(&accumulator), inherited_(inherited), lost_(lost) {}

  [[gnu::always_inline]] Sum& operator+=(const Approx& term) {
    if (needs_compensation(*accumulator_)) lost_ += moments_.loss_of(term.value);
    moments_.add(term.value);
    // A term's error may have a cause in common with the others', so these errors add up in full.
    inherited_ += term.error;
    return *this;
  }

  [[nodiscard]] Approx total() const { return total(*accumulator_, 0); }
  /// If up to `roundings` partial sums are rounded to `narrow` on the way.
  [[nodiscard]] Approx total(const Format& narrow, int64_t roundings) const;
  /// The total of no more than one term.
  [[nodiscard]] Approx only_term() const {
    return {moments_.total(), std::isfinite(moments_.total()) ? inherited_ : 0, accumulator_};
  }
  [[nodiscard]] double magnitudes() const { return moments_.magnitudes(); }
  [[nodiscard]] int64_t count() const { return static_cast<int64_t>(moments_.count()); }
  [[nodiscard]] Approx mean() const;

 private:
  Moments moments_;
  const Format* accumulator_;
  double inherited_ = 0;  ///< The terms' own errors.
  double lost_ = 0;
};

inline Approx Sum::total(const Format& narrow, int64_t roundings) const {
  if (!std::isfinite(moments_.total())) return {moments_.total(), 0, accumulator_};
  const double value = moments_.total() + lost_;
  // No partial sum is larger than this, in any order that does not depend on the data.
  const double partial = std::min(moments_.magnitudes(),
                                  std::abs(value) + (kSigmas / 2 * std::sqrt(moments_.squares())));
  const auto error_of = [&](const Format& format, double count) {
    if (count <= 0) return 0.0;
    const double worth = count <= kSigmas * kSigmas ? count : kSigmas * std::sqrt(count);
    return worth * ((format.roundoff * (partial + inherited_)) + format.underflow);
  };
  const double added = inherited_ + error_of(*accumulator_, moments_.count() - 1);
  const double narrowed =
      std::isfinite(value) ? error_of(narrow, static_cast<double>(roundings)) : 0;
  return {value, added + narrowed, accumulator_};
}

}  // namespace assay
