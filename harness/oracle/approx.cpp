#include "harness/oracle/approx.h"

#include <algorithm>

namespace assay {
namespace {

/// The greatest error that CUDA and Sleef document for `pow`, `exp` and their like, in units of the
/// last place.
constexpr double kLibraryUlps = 4;

/// `result` has the exact value of a library function, and what its argument's error makes of it.
Approx with_library_error(Approx result, const Format* format) {
  if (format == nullptr) return result;
  // Vector libraries compute in the accumulator's format, and may flush its subnormals.
  const auto& wide = format->accumulator();
  result.error += (2 * kLibraryUlps * wide.roundoff * std::abs(result.value)) +
                  (2 * wide.underflow / wide.roundoff);
  return result.rounded(*format);
}

}  // namespace

Approx constant(double value, const Format& format) {
  return format.round(value) == value ? held(value, format) : Approx(value).rounded(format);
}

Approx sqrt(const Approx& a) {
  const double root = std::sqrt(a.value);
  const Approx result(root, std::max(root - std::sqrt(std::max(0.0, a.value - a.error)),
                                     std::sqrt(a.value + a.error) - root));
  // Vector square roots are good to one unit of the last place, which is two roundings.
  return a.format == nullptr ? result : result.rounded(*a.format).rounded(*a.format);
}

Approx pow(const Approx& base, double exponent) {
  const double value = std::pow(base.value, exponent);
  const double spread =
      std::max(std::abs(std::pow(base.value + base.error, exponent) - value),
               std::abs(std::pow(std::max(0.0, base.value - base.error), exponent) - value));
  if (base.format == nullptr) return {value, spread};
  return {value,
          spread + (2 * kLibraryUlps *
                    (base.format->roundoff * std::abs(value) + base.format->underflow)),
          base.format};
}

Approx abs(const Approx& a) { return {std::abs(a.value), a.error, a.format}; }

Approx max(const Approx& a, const Approx& b) {
  if (std::isnan(a.value) || std::isnan(b.value)) return NAN;
  const double value = std::max(a.value, b.value);
  const auto& winner = a.value >= b.value ? a : b;
  const auto& loser = a.value >= b.value ? b : a;
  return {value, greater_of(winner.error, (loser.value - value) + loser.error),
          detail::coarser(a, b)};
}

Approx min(const Approx& a, const Approx& b) { return -max(-a, -b); }

[[gnu::flatten]] Approx function(double (*exact)(double), const Approx& a) {
  Approx result(exact(a.value));
  if (!std::isfinite(result.value)) return {result.value, 0, a.format};
  if (a.error != 0) {
    const double above = std::abs(exact(a.value + a.error) - result.value);
    const double below = std::abs(exact(a.value - a.error) - result.value);
    result.error = std::isnan(above + below) ? HUGE_VAL : std::max(above, below);
  }
  return with_library_error(result, a.format);
}

[[gnu::flatten]] Approx exp(const Approx& a) {
  // An error e moves the result by at most expm1(e) of it, whose series saves two calls. In fp64
  // the ends of the interval are themselves rounded.
  constexpr double kSmall = 0x1p-12;
  constexpr double kFarFromOverflow = 700;
  const bool has_series = a.error < kSmall && a.value < kFarFromOverflow;
  if (!has_series || a.format == nullptr || a.format->precision == 53) return function(std::exp, a);
  const double value = std::exp(a.value);
  const double share = a.error * (1 + (a.error * (0.5 + (0.2 * a.error))));
  return with_library_error({value, value * share}, a.format);
}

Approx log(const Approx& a) { return function(std::log, a); }
Approx tanh(const Approx& a) { return function(std::tanh, a); }

Approx Sum::mean() const { return total() / moments_.count(); }

}  // namespace assay
