#include "harness/platform/mnist.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <string>

#include "reports/base/errors.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

fs::path find_idx_file(const fs::path& folder, const std::string& stem, const std::string& kind) {
  std::error_code unreadable;
  for (const auto& place : {folder, folder / "raw", folder / "MNIST/raw"}) {
    // Some unpackers turn the last dash into a dot.
    for (const char* separator : {"-", "."}) {
      for (const char* suffix : {"", ".gz"}) {
        auto path = place / fmt::format("{}{}{}{}", stem, separator, kind, suffix);
        if (is_regular_file(path, unreadable)) return path;
      }
    }
  }
  throw BadInput(
      fmt::format("--data {} has no {}-{}, gzipped or not", folder.string(), stem, kind));
}

/// A big-endian magic number and sizes, then bytes. zlib reads plain files too.
class IdxFile {
 public:
  explicit IdxFile(fs::path path)
      : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    if (!file_) refuse("cannot be opened");
  }

  /// The first kMnistImages items, after checking that all the others are there too.
  std::vector<uint8_t> items(const std::vector<int64_t>& item_shape) {
    constexpr int64_t kUnsignedBytes = 0x800;
    if (number() != kUnsignedBytes + std::ssize(item_shape) + 1)
      refuse("is not an MNIST file of this kind");
    const int64_t count = number();
    int64_t item_size = 1;
    for (const int64_t size : item_shape) {
      if (number() != size) refuse("holds images that are not 28 by 28");
      item_size *= size;
    }
    if (count < kMnistImages)
      refuse(fmt::format("has {} items, and {} are needed", count, kMnistImages));
    std::vector<uint8_t> first(static_cast<size_t>(kMnistImages * item_size));
    int64_t found = read(first);
    std::vector<uint8_t> block(1U << 20U);
    for (int64_t size = read(block); size > 0; size = read(block)) found += size;
    if (found < count * item_size) {
      refuse(fmt::format("is truncated: its header promises {} items, but it holds {}", count,
                         found / item_size));
    }
    return first;
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    throw BadInput(fmt::format("{} {}", path_.string(), problem));
  }

 private:
  int64_t read(std::vector<uint8_t>& bytes) {
    const int size = gzread(file_.get(), bytes.data(), static_cast<unsigned>(bytes.size()));
    if (size < 0) refuse("is damaged and cannot be unpacked");
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status != Z_OK) refuse("is truncated: its gzip stream has no end");
    return size;
  }

  int64_t number() {
    std::vector<uint8_t> bytes(4);
    if (read(bytes) != 4) refuse("is truncated inside its header");
    int64_t value = 0;
    for (const uint8_t byte : bytes) value = (value * 256) + byte;
    return value;
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace

Mnist read_mnist(const fs::path& folder) {
  IdxFile images(find_idx_file(folder, "train-images", "idx3-ubyte"));
  IdxFile labels(find_idx_file(folder, "train-labels", "idx1-ubyte"));
  Mnist data{images.items({kMnistSide, kMnistSide}), labels.items({})};
  if (std::ranges::max(data.labels) >= kMnistClasses) labels.refuse("has labels above 9");
  return data;
}

}  // namespace assay
