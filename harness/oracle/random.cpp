#include "harness/oracle/random.h"

#include <numbers>

namespace assay {
namespace {

template <class Draw>
Array filled(const Shape& shape, Draw draw) {
  Array array(shape);
  for (double& value : array.values) value = draw();
  return array;
}

}  // namespace

Random::Random(uint64_t seed, std::string_view name) : state_(seed) {
  for (const char letter : name) state_ = bits() ^ static_cast<unsigned char>(letter);
}

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform(0, 1)));
  return radius * std::cos(uniform(0, 2 * std::numbers::pi));
}

Array Random::uniform(const Shape& shape, double low, double high) {
  return filled(shape, [&] { return uniform(low, high); });
}

Array Random::normal(const Shape& shape, double mean, double deviation) {
  return filled(shape, [&] { return mean + (deviation * normal()); });
}

Array Random::integers(const Shape& shape, int64_t low, int64_t high) {
  return filled(shape, [&] { return static_cast<double>(integer(low, high)); });
}

Array Random::away_from_zero(const Shape& shape, double low, double high) {
  return filled(shape, [&] {
    const double magnitude = uniform(low, high);
    return sign() * magnitude;
  });
}

}  // namespace assay
