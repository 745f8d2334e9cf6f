// Complex arithmetic and Fourier transforms. A complex tensor is given and checked as a real one
// whose last dimension has the two parts.
#include <numbers>

#include "fixtures/operators/table.h"
#include "fixtures/operators/tape.h"
#include "fixtures/operators/terms.h"

namespace assay::ops {
namespace {

struct Complex {
  Var real;
  Var imaginary;

  [[nodiscard]] Complex conjugate() const { return {real, -imaginary}; }
  [[nodiscard]] Var squared_size() const { return (real * real) + (imaginary * imaginary); }
  Complex operator+(const Complex& z) const { return {real + z.real, imaginary + z.imaginary}; }
  Complex operator*(const Complex& z) const {
    return {(real * z.real) - (imaginary * z.imaginary),
            (real * z.imaginary) + (imaginary * z.real)};
  }
};

Complex from_polar(const Var& size, const Var& angle) {
  const auto cosine = function(std::cos, angle.x);
  const auto sine = function(std::sin, angle.x);
  return {size * derived(cosine, {{angle, -sine}}), size * derived(sine, {{angle, cosine}})};
}

Complex to_polar(const Complex& z) {
  const auto squares = z.squared_size().x;
  const auto angle = held(std::atan2(z.imaginary.x.value, z.real.x.value), *squares.format);
  return {norm({z.real, z.imaginary}, 2),
          derived(function([](double v) { return v; }, angle),
                  {{z.real, -z.imaginary.x / squares}, {z.imaginary, z.real.x / squares}})};
}

at::Tensor as_complex(const at::Tensor& parts) {
  return at::view_as_complex(parts.clone(at::MemoryFormat::Contiguous));
}

/// An error in either part may show in the other.
Problem with_shared_bounds(Problem problem) {
  problem.reference = [formula = problem.reference](Reference& r) {
    formula(r);
    share_worst_bound(r.output);
    for (auto& gradient : r.gradients) share_worst_bound(gradient);
  };
  problem.optional = true;
  return problem;
}

struct ComplexOperator {
  at::Tensor (*call)(const at::Tensor& z, const at::Tensor& w);
  Complex (*formula)(const Complex& z, const Complex& w);
};

const std::map<std::string, ComplexOperator> kComplexOperators = {
    {"mul", {[](auto& z, auto& w) { return z * w; }, [](auto& z, auto& w) { return z * w; }}},
    {"mul_conjugate",
     {[](auto& z, auto& w) { return z.conj() * w; },
      [](auto& z, auto& w) { return z.conjugate() * w; }}},
    {"add_parts",
     {[](auto& z, auto& w) { return z + at::imag(w.conj()); },
      [](auto& z, auto& w) { return Complex{z.real - w.imaginary, z.imaginary}; }}},
    {"div",
     {[](auto& z, auto& w) { return z / w; },
      [](auto& z, auto& w) {
        const auto top = z * w.conjugate();
        return Complex{top.real / w.squared_size(), top.imaginary / w.squared_size()};
      }}},
    {"exp",
     {[](auto& z, auto& w) { return z.exp() + w; },
      [](auto& z, auto& w) { return from_polar(exp(z.real), z.imaginary) + w; }}},
    {"polar",
     {[](auto& z, auto& w) { return at::polar(at::real(z).exp(), at::imag(w)); },
      [](auto& z, auto& w) { return from_polar(exp(z.real), w.imaginary); }}},
    {"abs_and_angle",
     {[](auto& z, auto& w) { return at::complex(z.abs(), w.angle()); },
      [](auto& z, auto& w) { return Complex{to_polar(z).real, to_polar(w).imaginary}; }}},
};

Problem complex_arithmetic(const Setup& s) {
  const int64_t rows = s.a * s.b;
  const Shape shape = {rows, s.c, 2};
  const std::vector<Operand> operands = {{"self", shape, Domain::kAwayFromZero},
                                         {"other", shape, Domain::kAwayFromZero}};
  const auto element = [](Tape& tape, size_t operand, int64_t i) {
    return Complex{tape.input(operand, 2 * i), tape.input(operand, (2 * i) + 1)};
  };
  const auto put = [](Tape& tape, int64_t i, const Complex& z) {
    tape.output(2 * i, z.real);
    tape.output((2 * i) + 1, z.imaginary);
  };
  if (!s.is("matmul")) {
    const auto one = kComplexOperators.at(s.variant);
    return with_shared_bounds(composed(
        operands, shape,
        [=](const auto& x) {
          return std::vector{at::view_as_real(one.call(as_complex(x[0]), as_complex(x[1])))};
        },
        by_formula([=](Tape& tape) {
          for (int64_t i = 0; i < rows * s.c; ++i)
            put(tape, i, one.formula(element(tape, 0, i), element(tape, 1, i)));
        })));
  }
  const auto formula = [=](Tape& tape) {
    for (int64_t out = 0; out < rows * rows; ++out) {
      Complex total;
      for (int64_t k = 0; k < s.c; ++k)
        total = total + (element(tape, 0, (out / rows * s.c) + k) *
                         element(tape, 1, (out % rows * s.c) + k).conjugate());
      put(tape, out, total);
    }
  };
  return with_shared_bounds(composed(
      operands, {rows, rows, 2},
      [](const auto& x) {
        return std::vector{at::view_as_real(as_complex(x[0]).mm(as_complex(x[1]).mH()))};
      },
      by_formula(formula)));
}

/// Of `turns / length` of a full circle.
std::pair<double, double> cosine_and_sine(int64_t turns, int64_t length) {
  const long double angle = 2 * std::numbers::pi_v<long double> *
                            static_cast<long double>(turns % length) /
                            static_cast<long double>(length);
  return {static_cast<double>(std::cos(angle)), static_cast<double>(std::sin(angle))};
}

/// Each of the `a` rows has `c` samples.
void list_fourier_terms(Terms& terms, const Setup& s) {
  const int64_t n = s.c;
  const int64_t bins = s.is("fft") ? n : (n / 2) + 1;
  std::vector<std::pair<double, double>> circle;
  circle.reserve(static_cast<size_t>(n));
  for (int64_t i = 0; i < n; ++i) circle.push_back(cosine_and_sine(i, n));
  for (int64_t bin = 0; bin < s.a * bins; ++bin) {
    const int64_t k = bin % bins;
    // The other half of the spectrum mirrors this one.
    const double weight = (k == 0 || 2 * k == n ? 1 : 2) / static_cast<double>(n);
    for (int64_t j = 0; j < n; ++j) {
      const auto [cosine, sine] = circle[static_cast<size_t>(j * k % n)];
      const int64_t sample = (bin / bins * n) + j;
      if (s.is("irfft")) {
        terms.add(sample, {0, 2 * bin}, weight * cosine);
        terms.add(sample, {0, (2 * bin) + 1}, -weight * sine);
        continue;
      }
      const int64_t real = s.is("fft") ? 2 * sample : sample;
      terms.add(2 * bin, {0, real}, cosine);
      terms.add((2 * bin) + 1, {0, real}, -sine);
      if (!s.is("fft")) continue;
      terms.add(2 * bin, {0, real + 1}, sine);
      terms.add((2 * bin) + 1, {0, real + 1}, cosine);
    }
  }
}

Problem fourier(const Setup& s) {
  const Shape signal = s.is("fft") ? Shape{s.a, s.c, 2} : Shape{s.a, s.c};
  const Shape spectrum = {s.a, s.is("fft") ? s.c : (s.c / 2) + 1, 2};
  auto input = Operand{"self", s.is("irfft") ? spectrum : signal};
  const auto call = [=](const std::vector<at::Tensor>& x) {
    if (s.is("fft")) return std::vector{at::view_as_real(at::fft_fft(as_complex(x[0])))};
    if (s.is("rfft")) return std::vector{at::view_as_real(at::fft_rfft(x[0]))};
    // Libraries differ on a spectrum that no real signal has.
    Array real_signal({spectrum[1], 2}, 1);
    real_signal[1] = 0;
    if (s.c % 2 == 0) real_signal.values.back() = 0;
    return std::vector{at::fft_irfft(
        as_complex(x[0] * to_tensor(real_signal, x[0].scalar_type()).to(x[0].device())), s.c)};
  };
  return with_shared_bounds(composed({input}, s.is("irfft") ? signal : spectrum, call,
                                     sum_of([=](Terms& terms) { list_fourier_terms(terms, s); })));
}

const OperatorRegistration kComplexNumbers(light_and_wide({
    {"complex",
     {"mul", "mul_conjugate", "add_parts", "div", "exp", "polar", "abs_and_angle", "matmul"},
     {.own = {{"small", {2, 3, 7}}, {"tail", {1, 7, 35}}, {"empty", {0, 3, 5}}}},
     {Values::kOrdinary},
     complex_arithmetic},
    {"fourier",
     {"rfft", "irfft", "fft"},
     {.own = {{"small", {3, 1, 12}},
              {"prime", {2, 1, 67}},
              {"power_of_two", {2, 1, 128}},
              {"speech", {1, 1, 400}}}},
     {Values::kOrdinary, Values::kSameSign},
     fourier},
}));

}  // namespace
}  // namespace assay::ops
