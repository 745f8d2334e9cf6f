// A large tensor as a small tile that repeats along each dimension. If an operator's inputs are
// such, so are its results, and the tile's reference holds for every element.
#pragma once

#include "harness/oracle/compare.h"

namespace assay {

/// The shape of a tile of about `most` elements. Each extent is the whole one or a prime of at
/// least 3, so that a block that lands a power of two away from its place does not fit there.
Shape period_within(Shape shape, int64_t most);

/// The element at `position` of the tensor that repeats the tile.
template <class Element>
const Element& repeated_at(const Grid<Element>& tile, const Shape& position) {
  int64_t index = 0;
  // The tile is broadcast along the dimensions that it lacks.
  for (size_t dim = position.size() - tile.shape.size(); const int64_t extent : tile.shape)
    index = (index * extent) + (position.at(dim++) % extent);
  return tile[index];
}

/// Goes on to the next position in row-major order.
void advance(Shape& position, const Shape& shape);

/// The part of that tensor that has this shape, and begins at `start` in dimension `dim`.
Array window_of(const Array& tile, const Shape& shape, size_t dim = 0, int64_t start = 0);

/// How often each element of a tile of shape `period` occurs in a tensor of `shape`, counting the
/// repeats along `dims` only.
Array multiplicities(const Shape& shape, const Shape& period, const Shape& dims);

struct TileComparison : Comparison {
  Shape worst;              ///< Its position.
  bool is_decided = false;  ///< Some element has a finite bound.
};

/// Every element of a host tensor against its place in the tile. An infinite bound allows anything,
/// and a reference of NaN any value that is not finite.
TileComparison compare_repeated(const at::Tensor& host, const Expected& tile);

}  // namespace assay
