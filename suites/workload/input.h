// One tensor among the arguments of a replayed call.
#pragma once

#include "harness/oracle/grid.h"
#include "harness/workload/call.h"

namespace assay::replay {

struct Input {
  const workload::TensorSpec* spec;
  at::ScalarType dtype;
  bool is_written = false;  ///< By the call.
  /// What it repeats, as its dtype holds it. Absent until it is drawn.
  std::optional<Array> tile;
  /// Inputs of other calls with the same layout and the same word here could stand in for it. Empty
  /// if it was made for this call.
  std::string sort;
  at::Tensor tensor;

  [[nodiscard]] const Shape& shape() const { return spec->shape; }
  [[nodiscard]] int64_t size(int64_t dim) const { return shape().at(wrapped(dim)); }
  /// A dimension that may count from the end.
  [[nodiscard]] size_t wrapped(int64_t dim) const {
    return static_cast<size_t>(c10::maybe_wrap_dim(dim, std::ssize(shape())));
  }
  /// Throws unless it has been drawn.
  [[nodiscard]] const Array& values() const {
    if (!tile) throw std::logic_error("an input is read before it is drawn");
    return *tile;
  }
  [[nodiscard]] bool is_floating() const { return at::isFloatingType(dtype); }
};

/// Whether the oracle reads and writes it. Those that it does not are fp8, uint64 and the complex
/// ones.
inline bool is_plain(at::ScalarType dtype) {
  return !at::isComplexType(dtype) && !at::isFloat8Type(dtype) && dtype != at::kUInt64;
}

}  // namespace assay::replay
