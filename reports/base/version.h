// Release numbers.
#pragma once

#include <array>
#include <compare>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// Compares base versions: `2.11.0a0+git1f2e` and `2.11.0+cu130` both equal `2.11`.
class Version {
 public:
  /// Throws std::invalid_argument unless the text starts with a number.
  explicit Version(std::string_view text);

  /// With only its first `parts` numbers.
  [[nodiscard]] Version truncated(size_t parts) const;

  auto operator<=>(const Version&) const = default;

 private:
  std::array<unsigned, 3> parts_{};
};

/// Such as `>=2.8, <2.12` or `2.11`. A clause looks at as many numbers as it gives, so `2.11` and
/// `<=2.11` both admit 2.11.1.
class VersionRange {
 public:
  /// Throws std::invalid_argument.
  explicit VersionRange(std::string_view text);

  /// False for text that is no version.
  [[nodiscard]] bool admits(std::string_view version) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  struct Clause {
    std::string relation;
    Version limit;
    size_t parts;
  };

  std::string text_;
  std::vector<Clause> clauses_;
};

}  // namespace assay
