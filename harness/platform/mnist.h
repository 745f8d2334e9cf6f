// The training set of MNIST, or of a data set in its format such as Fashion-MNIST.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace assay {

constexpr int64_t kMnistSide = 28;
constexpr int64_t kMnistClasses = 10;

/// The images that the cases use, from the start of the files.
constexpr int64_t kMnistImages = 96;

struct Mnist {
  std::vector<uint8_t> pixels;
  std::vector<uint8_t> labels;
};

/// Reads `train-images-idx3-ubyte` and `train-labels-idx1-ubyte`, gzipped or not, from `folder` or
/// from torchvision's `MNIST/raw` in it. Throws BadInput, naming the file, unless both are whole.
Mnist read_mnist(const std::filesystem::path& folder);

}  // namespace assay
