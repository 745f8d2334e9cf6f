// Row-major arrays in plain C++: what references compute with, apart from the kernels under test.
#pragma once

#include <vector>

#include "harness/oracle/approx.h"
#include "harness/torch/compat/aten.h"

namespace assay {

using Shape = std::vector<int64_t>;

template <class Element>
struct Grid {
  Shape shape;
  std::vector<Element> values;

  Grid() = default;
  explicit Grid(Shape sizes, Element fill = {})
      : shape(std::move(sizes)), values(static_cast<size_t>(c10::multiply_integers(shape)), fill) {}

  [[nodiscard]] int64_t size() const { return std::ssize(values); }
  Element& operator[](int64_t index) { return values[static_cast<size_t>(index)]; }
  const Element& operator[](int64_t index) const { return values[static_cast<size_t>(index)]; }

  /// The grid of `function(element)`.
  template <class Function>
  [[nodiscard]] auto map(const Function& function) const {
    Grid<std::invoke_result_t<Function, const Element&>> result;
    result.shape = shape;
    result.values.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) result.values[i] = function(values[i]);
    return result;
  }
};

using Array = Grid<double>;

/// Right values, each with the error that a correct computation may have.
using Expected = Grid<Approx>;

/// The tensor itself, or a copy of it on the host.
at::Tensor on_host(const at::Tensor& tensor);

/// The values of a tensor of any device, layout and real type.
Array to_array(const at::Tensor& tensor);

/// A contiguous host tensor, rounded by `Format::round`.
at::Tensor to_tensor(Array array, at::ScalarType dtype);

/// Gives the array the values that `dtype` holds, and writes them to `memory` one after another.
void round_and_store(Array& array, at::ScalarType dtype, void* memory);

/// With no error allowed.
Expected exactly(const Array& array);

/// A tensor's values as exact inputs of a reference that computes in `format`.
Expected held(const at::Tensor& tensor, const Format& format);

/// The same, computing in the tensor's own format.
Expected held(const at::Tensor& tensor);

/// With no dimensions.
Expected scalar(const Approx& value);

}  // namespace assay
