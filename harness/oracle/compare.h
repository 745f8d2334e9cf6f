// Compares a result with its reference, and words the mismatch.
#pragma once

#include <cstdint>
#include <string>

#include "harness/oracle/grid.h"

namespace assay {

/// A reference that holds NaN or an infinity has usually gone wrong together with the result. It
/// matches only where the case says that it means to.
enum class NonFinite : uint8_t { kRefused, kExpected };

/// The margin of an error that no bound allows. JSON has no infinity.
constexpr double kInfiniteMargin = 1e30;

struct Comparison {
  double margin = 0;     ///< The worst error divided by its bound.
  std::string mismatch;  ///< Empty if every element is within its bound.
};

/// Of one element.
double margin_of(double actual, const Approx& expected, NonFinite non_finite);

Comparison compare(const Array& actual, const Expected& expected,
                   NonFinite non_finite = NonFinite::kRefused);

/// Of element number `index` in row-major order.
Shape position_of(int64_t index, const Shape& shape);
int64_t index_of(const Shape& position, const Shape& shape);

/// The numbers of the elements with the greatest margins. The shapes must be the same.
Shape worst_elements(const Array& actual, const Expected& expected, NonFinite non_finite,
                     size_t most);

}  // namespace assay
