// An optional value that takes the room of a pointer while it is absent.
#pragma once

#include <memory>
#include <utility>

namespace assay {

/// As std::optional, for the members that few of a report's many results have.
template <class T>
class Boxed {
 public:
  using value_type = T;

  Boxed() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): as that of std::optional
  Boxed(T value) : value_(std::make_unique<T>(std::move(value))) {}
  Boxed(const Boxed& other) : value_(other ? std::make_unique<T>(*other) : nullptr) {}
  Boxed(Boxed&&) noexcept = default;
  ~Boxed() = default;

  Boxed& operator=(Boxed other) noexcept {
    value_.swap(other.value_);
    return *this;
  }

  explicit operator bool() const { return has_value(); }
  [[nodiscard]] bool has_value() const { return value_ != nullptr; }
  const T& operator*() const { return *value_; }
  const T* operator->() const { return value_.get(); }
  [[nodiscard]] T value_or(const T& otherwise) const { return value_ ? *value_ : otherwise; }
  T& emplace() { return *(value_ = std::make_unique<T>()); }
  void reset() { value_.reset(); }

 private:
  std::unique_ptr<T> value_;
};

}  // namespace assay
