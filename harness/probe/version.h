// Release numbers.
#pragma once

#include <array>
#include <compare>
#include <string_view>

namespace assay {

/// Compares base versions: `2.11.0a0+git1f2e` and `2.11.0+cu130` both equal `2.11`.
class Version {
 public:
  /// Throws std::invalid_argument unless the text starts with a number.
  explicit Version(std::string_view text);

  auto operator<=>(const Version&) const = default;

 private:
  std::array<unsigned, 3> parts_{};
};

}  // namespace assay
