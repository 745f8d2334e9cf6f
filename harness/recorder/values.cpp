#include "harness/recorder/values.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

namespace assay::recorder {
namespace {

constexpr int64_t kSampled = 4096;
/// Beyond this, a value marks a place in a mask.
constexpr double kLargestOrdinary = 1e30;

double with_two_digits(double value) {
  const auto text = fmt::format("{:.1e}", value);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// Thins out the longest dimension until few elements are left.
at::Tensor sample_of(at::Tensor tensor) {
  constexpr int64_t kStep = 3;
  while (tensor.numel() > kSampled) {
    const auto sizes = tensor.sizes();
    tensor = tensor.slice(std::ranges::max_element(sizes) - sizes.begin(), 0, std::nullopt, kStep);
  }
  return tensor;
}

}  // namespace

bool is_readable(const at::Tensor& tensor) {
  // FSDP frees the memory of a parameter, and keeps its tensor.
  return (tensor.is_cpu() || tensor.is_cuda() || tensor.is_xpu()) && tensor.has_storage() &&
         tensor.numel() > 0 && tensor.storage().nbytes() > 0;
}

std::optional<workload::Statistics> statistics_of(const at::Tensor& tensor) {
  if (tensor.is_complex()) return std::nullopt;
  const at::AutoDispatchBelowADInplaceOrView unnoticed;
  const auto sample = sample_of(tensor).cpu().to(at::kDouble).contiguous();
  std::vector<double> values;
  std::ranges::copy_if(
      std::span(sample.const_data_ptr<double>(), static_cast<size_t>(sample.numel())),
      std::back_inserter(values), [](double x) { return std::abs(x) < kLargestOrdinary; });
  if (values.empty()) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  workload::Statistics all{std::ranges::min(values), std::ranges::max(values)};
  for (const double x : values) all.mean += x / count;
  for (const double x : values) all.deviation += (x - all.mean) * (x - all.mean) / count;
  all.deviation = all.min == all.max ? 0 : with_two_digits(std::sqrt(all.deviation));
  all.mean = with_two_digits(all.mean);
  if (tensor.is_floating_point()) {
    all.min = with_two_digits(all.min);
    all.max = with_two_digits(all.max);
  }
  return all;
}

std::string hexadecimal_of(const at::Tensor& tensor) {
  const at::AutoDispatchBelowADInplaceOrView unnoticed;
  const auto host = tensor.cpu().contiguous();
  const std::span bytes(static_cast<const uint8_t*>(host.const_data_ptr()), host.nbytes());
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace assay::recorder
