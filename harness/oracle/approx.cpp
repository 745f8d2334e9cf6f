#include "harness/oracle/approx.h"

#include <algorithm>

namespace assay {
namespace {

/// The greatest error that CUDA's and Sleef's `pow` document, in units of the last place.
constexpr double kPowUlps = 4;

const Format* coarser(const Approx& a, const Approx& b) {
  if (a.format == nullptr || b.format == nullptr) return a.format == nullptr ? b.format : a.format;
  return a.format->precision <= b.format->precision ? a.format : b.format;
}

/// Kernels may cast the finer operand, such as a scalar, to the coarser format before they compute.
Approx operand(const Approx& a, const Format* format) {
  if (format == nullptr || a.format == format) return a;
  return a.error == 0 ? constant(a.value, *format) : a.rounded(*format);
}

template <class Operation>
Approx apply(const Approx& a, const Approx& b, Operation operation) {
  const Format* format = coarser(a, b);
  const Approx result = operation(operand(a, format), operand(b, format));
  return format == nullptr ? result : result.rounded(*format);
}

}  // namespace

Approx constant(double value, const Format& format) {
  return format.round(value) == value ? held(value, format) : Approx(value).rounded(format);
}

Approx operator-(const Approx& a) { return {-a.value, a.error, a.format}; }

Approx operator+(const Approx& a, const Approx& b) {
  return apply(a, b, [](const Approx& x, const Approx& y) {
    return Approx(x.value + y.value, x.error + y.error);
  });
}

Approx operator-(const Approx& a, const Approx& b) { return a + -b; }

Approx operator*(const Approx& a, const Approx& b) {
  return apply(a, b, [](const Approx& x, const Approx& y) {
    return Approx(x.value * y.value,
                  (std::abs(x.value) * y.error) + ((std::abs(y.value) + y.error) * x.error));
  });
}

Approx operator/(const Approx& a, const Approx& b) {
  const auto quotient = apply(a, b, [](const Approx& x, const Approx& y) {
    const double value = x.value / y.value;
    const double least = std::abs(y.value) - y.error;
    return Approx(value, least > 0 ? (x.error + (std::abs(value) * y.error)) / least : HUGE_VAL);
  });
  // Kernels may multiply by the reciprocal, which rounds once more.
  return quotient.format == nullptr ? quotient : quotient.rounded(*quotient.format);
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
  return {
      value,
      spread + (2 * kPowUlps * (base.format->roundoff * std::abs(value) + base.format->underflow)),
      base.format};
}

Approx abs(const Approx& a) { return {std::abs(a.value), a.error, a.format}; }

Approx max(const Approx& a, const Approx& b) {
  if (std::isnan(a.value) || std::isnan(b.value)) return NAN;
  const double value = std::max(a.value, b.value);
  const auto& winner = a.value >= b.value ? a : b;
  const auto& loser = a.value >= b.value ? b : a;
  return {value, std::fmax(winner.error, (loser.value - value) + loser.error), coarser(a, b)};
}

Approx min(const Approx& a, const Approx& b) { return -max(-a, -b); }

Approx Sum::total() const {
  const double total = total_ + lost_;
  const auto additions = static_cast<double>(std::max<int64_t>(count_ - 1, 0));
  // No partial sum is larger than this, in any order that does not depend on the data.
  const double partial =
      std::min(magnitudes_, std::abs(total) + (kSigmas / 2 * std::sqrt(squares_)));
  const double roundings = std::min(additions, kSigmas * std::sqrt(additions));
  return {total,
          inherited_ + (roundings * (accumulator_->roundoff * (partial + inherited_) +
                                     accumulator_->underflow)),
          accumulator_};
}

Approx Sum::mean() const { return total() / static_cast<double>(count_); }

}  // namespace assay
