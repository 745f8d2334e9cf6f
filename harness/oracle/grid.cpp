#include "harness/oracle/grid.h"

#include <ATen/Dispatch.h>
#include <ATen/record_function.h>

#include "harness/oracle/vectors.h"

namespace assay {
namespace {

template <class Element>
ASSAY_WITH_AVX2 void widen(const Element* from, int64_t count, double* to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<double>(from[i]);
}

template <class Element>
ASSAY_WITH_AVX2 void narrow(const double* from, int64_t count, Element* to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Element>(from[i]);
}

/// From values that the format holds, whose upper half in fp32 is all there is to them.
ASSAY_WITH_AVX2 void narrow_to_bf16(const double* from, int64_t count, uint16_t* to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i)
    to[i] = static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(from[i])) >> 16U);
}

ASSAY_WITH_AVX2 void narrow_to_fp16(const double* from, int64_t count, uint16_t* to) {
  constexpr uint32_t kInfinity = 0x7c00;
  constexpr uint32_t kNan = 0x7e00;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<float>(from[i]);
    const float magnitude = std::abs(value);
    // Beside 0.5, the last place of fp32 is that of fp16's subnormals.
    const uint32_t subnormal =
        std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    const uint32_t normal = (std::bit_cast<uint32_t>(magnitude) >> 13U) - ((127U - 15U) << 10U);
    const uint32_t not_small = magnitude <= HUGE_VALF ? std::min(normal, kInfinity) : kNan;
    const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16U) & 0x8000U;
    to[i] = static_cast<uint16_t>(sign | (magnitude < 0x1p-14F ? subnormal : not_small));
  }
}

ASSAY_WITH_AVX2 void round_each(double* values, int64_t count, Format format) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) values[i] = format.round_narrow(values[i]);
}

/// Follows the strides itself, so that no copy kernel stands between a result and its check.
template <class Element>
double* gather(const Element* source, at::IntArrayRef sizes, at::IntArrayRef strides,
               double* next) {
  if (sizes.empty()) {
    *next = static_cast<double>(*source);
    return next + 1;
  }
  const int64_t count = sizes.front();
  const int64_t stride = strides.front();
  if (sizes.size() == 1) {
    for (int64_t i = 0; i < count; ++i) *next++ = static_cast<double>(source[i * stride]);
    return next;
  }
  const auto inner_sizes = sizes.slice(1);
  const auto inner_strides = strides.slice(1);
  for (int64_t i = 0; i < count; ++i)
    next = gather(source + (i * stride), inner_sizes, inner_strides, next);
  return next;
}

}  // namespace

at::Tensor on_host(const at::Tensor& tensor) {
  if (tensor.is_cpu() && !tensor._is_zerotensor() && !tensor.is_neg()) return tensor;
  // Such a copy is no part of what a case does.
  const at::DisableRecordFunctionGuard unobserved;
  // Autograd makes zeros that have no memory.
  if (tensor._is_zerotensor()) return at::zeros(tensor.sizes(), tensor.scalar_type());
  const auto host = tensor.requires_grad() ? tensor.detach().cpu() : tensor.cpu();
  return host.is_neg() ? host.resolve_neg() : host;
}

Array to_array(const at::Tensor& tensor) {
  const auto host = on_host(tensor);
  Array array(host.sizes().vec());
  if (array.size() == 0) return array;
  AT_DISPATCH_ALL_TYPES_AND3(at::kHalf, at::kBFloat16, at::kBool, host.scalar_type(), "to_array",
                             [&] {
                               const auto* first = host.const_data_ptr<scalar_t>();
                               if (host.is_contiguous())
                                 return widen(first, array.size(), array.values.data());
                               gather(first, host.sizes(), host.strides(), array.values.data());
                             });
  return array;
}

void round_and_store(Array& array, at::ScalarType dtype, void* memory) {
  double* values = array.values.data();
  if (at::isFloatingType(dtype) && dtype != at::kDouble)
    round_each(values, array.size(), format_of(dtype));
  if (dtype == at::kBFloat16)
    return narrow_to_bf16(values, array.size(), static_cast<uint16_t*>(memory));
  if (dtype == at::kHalf)
    return narrow_to_fp16(values, array.size(), static_cast<uint16_t*>(memory));
  AT_DISPATCH_ALL_TYPES_AND(at::kBool, dtype, "round_and_store", [&] {
    narrow(values, array.size(), static_cast<scalar_t*>(memory));
    if (!at::isFloatingType(dtype)) widen(static_cast<scalar_t*>(memory), array.size(), values);
  });
}

at::Tensor to_tensor(Array array, at::ScalarType dtype) {
  const at::DisableRecordFunctionGuard unobserved;
  auto tensor = at::empty(array.shape, dtype);
  round_and_store(array, dtype, tensor.mutable_data_ptr());
  return tensor;
}

Expected exactly(const Array& array) {
  return array.map([](double value) { return Approx(value); });
}

Expected held(const at::Tensor& tensor, const Format& format) {
  return to_array(tensor).map([&](double value) { return held(value, format); });
}

Expected held(const at::Tensor& tensor) { return held(tensor, format_of(tensor.scalar_type())); }

Expected scalar(const Approx& value) { return Expected({}, value); }

}  // namespace assay
