#include "harness/oracle/grid.h"

#include <ATen/Dispatch.h>
#include <ATen/record_function.h>

namespace assay {
namespace {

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
  return tensor.detach().cpu().resolve_neg();
}

Array to_array(const at::Tensor& tensor) {
  const auto host = on_host(tensor);
  Array array(host.sizes().vec());
  if (array.size() == 0) return array;
  AT_DISPATCH_ALL_TYPES_AND3(
      at::kHalf, at::kBFloat16, at::kBool, host.scalar_type(), "to_array", [&] {
        const auto* first = host.const_data_ptr<scalar_t>();
        host.is_contiguous() ? gather(first, array.size(), 1, array.values.data())
                             : gather(first, host.sizes(), host.strides(), array.values.data());
      });
  return array;
}

at::Tensor to_tensor(const Array& array, at::ScalarType dtype) {
  const at::DisableRecordFunctionGuard unobserved;
  auto tensor = at::empty(array.shape, dtype);
  const Format* format = at::isFloatingType(dtype) ? &format_of(dtype) : nullptr;
  AT_DISPATCH_ALL_TYPES_AND3(at::kHalf, at::kBFloat16, at::kBool, dtype, "to_tensor", [&] {
    auto* next = tensor.mutable_data_ptr<scalar_t>();
    for (const double value : array.values)
      *next++ = static_cast<scalar_t>(format ? format->round(value) : value);
  });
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
