#include "harness/probe/version.h"

#include <fmt/format.h>

#include <charconv>
#include <memory>
#include <stdexcept>

namespace assay {

Version::Version(std::string_view text) {
  const char* next = std::to_address(text.begin());
  const char* end = std::to_address(text.end());
  for (auto& part : parts_) {
    const auto [stop, error] = std::from_chars(next, end, part);
    if (error != std::errc())
      throw std::invalid_argument(fmt::format("\"{}\" is not a version", text));
    if (stop == end || *stop != '.') return;
    next = stop + 1;
  }
}

}  // namespace assay
