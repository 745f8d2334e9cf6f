// Values as bytes, for other forks of this program. A struct lists its members with ASSAY_FIELDS.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "harness/oracle/grid.h"
#include "harness/torch/dispatch/dirty_memory.h"

namespace assay::packing {

/// Forks have their constants at the same addresses, so this includes a pointer to a format.
template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

/// A vector or a string.
template <class T>
concept Sequence = requires(T& values) { values.resize(0); };

template <class T>
concept IsGrid = requires(T& grid) { grid.values.resize(grid.shape.size()); };

/// A tensor must be on the host, with one dimension and no gaps.
template <class T>
void put(std::string& bytes, const T& value) {
  const auto append = [&](const void* first, size_t count) {
    bytes.append(static_cast<const char*>(first), count);
  };
  if constexpr (Plain<T>) {
    append(&value, sizeof value);
  } else if constexpr (std::is_same_v<T, at::Tensor>) {
    put(bytes, value.numel());
    put(bytes, value.scalar_type());
    append(value.const_data_ptr(), value.nbytes());
  } else if constexpr (IsGrid<T>) {
    put(bytes, value.shape);
    put(bytes, value.values);
  } else if constexpr (Sequence<T>) {
    put(bytes, value.size());
    if constexpr (Plain<typename T::value_type>) {
      append(value.data(), std::span(value).size_bytes());
    } else {
      for (const auto& element : value) put(bytes, element);
    }
  } else {
    T::fields(value, [&](const char* /*name*/, const auto& member) { put(bytes, member); });
  }
}

/// Takes the value off the front of what put() gave.
template <class T>
T take(std::string_view& bytes) {
  T value{};
  const auto fill = [&](void* first, size_t count) {
    bytes.remove_prefix(bytes.copy(static_cast<char*>(first), count));
  };
  if constexpr (Plain<T>) {
    fill(&value, sizeof value);
  } else if constexpr (std::is_same_v<T, at::Tensor>) {
    const auto count = take<int64_t>(bytes);
    value = plain_host_tensor(count, take<at::ScalarType>(bytes));
    fill(value.mutable_data_ptr(), value.nbytes());
  } else if constexpr (IsGrid<T>) {
    value.shape = take<Shape>(bytes);
    value.values = take<decltype(value.values)>(bytes);
  } else if constexpr (Sequence<T>) {
    value.resize(take<size_t>(bytes));
    if constexpr (Plain<typename T::value_type>) {
      fill(value.data(), std::span(value).size_bytes());
    } else {
      for (auto& element : value) element = take<typename T::value_type>(bytes);
    }
  } else {
    T::fields(value, [&]<class Member>(const char* /*name*/, Member& member) {
      member = take<Member>(bytes);
    });
  }
  return value;
}

}  // namespace assay::packing
