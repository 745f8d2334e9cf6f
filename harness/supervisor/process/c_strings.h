// Arguments for execve, built before a fork.
#pragma once

#include <string>
#include <vector>

#include "harness/platform/environment.h"
#include "reports/base/lists.h"

namespace assay {

class CStrings {
 public:
  explicit CStrings(std::vector<std::string> strings) : strings_(std::move(strings)) {
    for (auto& text : strings_) pointers_.push_back(text.data());
    pointers_.push_back(nullptr);
  }
  explicit CStrings(const Environment& environment)
      : CStrings(transformed(environment, [](const auto& variable) {
          return variable.first + '=' + variable.second;
        })) {}
  CStrings(const CStrings&) = delete;
  CStrings& operator=(const CStrings&) = delete;
  ~CStrings() = default;

  [[nodiscard]] char* const* get() const { return pointers_.data(); }

 private:
  std::vector<std::string> strings_;
  std::vector<char*> pointers_;
};

}  // namespace assay
