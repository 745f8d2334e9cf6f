#include "suites/workload/values.h"

#include <charconv>

#include "harness/torch/dispatch/dtype_names.h"

namespace assay::replay {
namespace {

using ops::Domain;

double in_domain(double x, Domain domain, double typical, Random& random) {
  switch (domain) {
    case Domain::kAny:
      return x;
    case Domain::kPositive:
    case Domain::kAwayFromZero: {
      const double size =
          std::abs(x) < typical / 64 ? typical * random.uniform(0.5, 1) : std::abs(x);
      return domain == Domain::kPositive ? size : std::copysign(size, x);
    }
    case Domain::kAboveOne:
      return x > 1.1 ? x : random.uniform(1.1, 4);
    case Domain::kProbability:
      return x > 0.01 && x < 0.99 ? x : random.uniform(0.01, 0.99);
    default:
      return std::abs(x) < 0.99 ? x : random.uniform(-0.99, 0.99);
  }
}

Array real_numbers_like(const workload::Statistics& s, Random& random, const Shape& period,
                        Domain domain, double scale, double least) {
  const bool was_constant = s.deviation == 0 || s.min == s.max;
  const double deviation = !was_constant ? s.deviation : s.mean == 0 ? scale : std::abs(s.mean) / 4;
  const double typical = std::max(std::hypot(s.mean, deviation), 64 * least);
  auto values = random.normal(period, s.mean, deviation);
  for (double& x : values.values) {
    if (was_constant) {
      x = s.mean == 0 ? x : std::copysign(x, s.mean);
    } else if (x < s.min || x > s.max) {
      // What has been through a ReLU has many zeros.
      x = x < 0 && s.min == 0 ? 0 : random.uniform(s.min, s.max);
    }
    x = in_domain(x, domain, typical, random);
  }
  return values;
}

}  // namespace

Array values_like(const Input& input, Random& random, const Shape& period, Domain domain,
                  double scale) {
  // Products of two stay exact in float64.
  constexpr double kLargestWhole = 1 << 26;
  if (input.dtype == at::kBool) return random.integers(period, 0, 1);
  if (!at::isIntegralType(input.dtype, /*includeBool=*/false)) {
    const double least = input.dtype == at::kHalf ? 0x1p-14 : 0x1p-100;
    return real_numbers_like(input.spec->statistics.value_or(workload::Statistics()), random,
                             period, domain, scale, least);
  }
  const auto s = input.spec->statistics.value_or(workload::Statistics{0, 3});
  const auto bounded = [&](double x) {
    return std::llround(std::clamp(x, domain == Domain::kAny ? -kLargestWhole : 1, kLargestWhole));
  };
  return random.integers(period, bounded(s.min), bounded(s.max));
}

double smallest_scale(const workload::Call& call) {
  double smallest = 1;
  for (const auto* tensor : call.tensors()) {
    const auto s = tensor->statistics.value_or(workload::Statistics());
    if (const double scale = std::hypot(s.mean, s.deviation); scale > 0)
      smallest = std::min(smallest, scale);
  }
  return smallest;
}

at::Tensor real_values(const Input& input) {
  const auto host = at::empty(input.shape(), input.dtype);
  const auto& digits = input.spec->bytes;
  TORCH_CHECK(digits && digits->size() == 2 * host.nbytes(), "the file has no such values");
  auto* bytes = static_cast<uint8_t*>(host.mutable_data_ptr());
  for (size_t i = 0; digits && i < host.nbytes(); ++i)
    std::from_chars(&(*digits)[2 * i], &(*digits)[2 * i] + 2, bytes[i], 16);
  // Any other byte in a bool is undefined behaviour.
  return input.dtype == at::kBool ? host.view(at::kByte).ne(0) : host;
}

}  // namespace assay::replay
