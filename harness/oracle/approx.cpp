#include "harness/oracle/approx.h"

#include <algorithm>

namespace assay {
namespace {

/// The greatest error that CUDA and Sleef document for `pow`, `exp` and their like, in units of the
/// last place.
constexpr double kLibraryUlps = 4;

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
  if (a.format == nullptr) return result;
  // Vector libraries compute in the accumulator's format, and may flush its subnormals.
  const auto& wide = a.format->accumulator();
  result.error += (2 * kLibraryUlps * wide.roundoff * std::abs(result.value)) +
                  (2 * wide.underflow / wide.roundoff);
  return result.rounded(*a.format);
}

Approx exp(const Approx& a) { return function(std::exp, a); }
Approx log(const Approx& a) { return function(std::log, a); }
Approx tanh(const Approx& a) { return function(std::tanh, a); }

Approx Sum::mean() const { return total() / moments_.count(); }

}  // namespace assay
