// JSON for any struct that lists its members in a static `fields(self, field)`.
// This header is slow to compile: include it only where text is encoded or decoded.
#pragma once

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "reports/base/boxed.h"
#include "reports/base/names.h"

namespace assay::json {

using Value = nlohmann::ordered_json;

template <class T>
concept Record = requires(T& record) { T::fields(record, [](const char*, auto&) {}); };

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class T>
concept Optional = kIs<T, std::optional> || kIs<T, Boxed>;

/// An optional member that is empty is left out.
template <class T>
Value encode(const T& value) {
  if constexpr (Record<T>) {
    auto object = Value::object();
    T::fields(value, [&]<class Member>(const char* key, const Member& member) {
      if constexpr (!Optional<Member>) {
        object[key] = encode(member);
      } else if (member) {
        object[key] = encode(*member);
      }
    });
    return object;
  } else if constexpr (NamedEnum<T>) {
    return std::string(name_of(value));
  } else if constexpr (kIs<T, std::vector>) {
    auto array = Value::array();
    for (const auto& element : value) array.push_back(encode(element));
    return array;
  } else if constexpr (kIs<T, std::map>) {
    auto object = Value::object();
    for (const auto& [key, element] : value) object[key] = encode(element);
    return object;
  } else {
    return value;
  }
}

template <class T>
T decode(const Value& value);

/// Reads `object[key]`, naming the key in any error. Only an optional one may be absent.
template <class T>
void decode_member(const Value& object, const char* key, T& member) try {
  const auto found = object.find(key);
  if constexpr (Optional<T>) {
    if (found != object.end()) member = decode<typename T::value_type>(*found);
  } else {
    if (found == object.end()) throw std::runtime_error("is missing");
    member = decode<T>(*found);
  }
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("\"{}\": {}", key, error.what()));
}

inline void require_type(bool matches, const char* wanted, const Value& value) {
  if (!matches)
    throw std::runtime_error(fmt::format("must be {}, not {}", wanted, value.type_name()));
}

/// Throws std::runtime_error for a wrong type or a missing member. Unknown members are ignored.
template <class T>
T decode(const Value& value) {
  T result{};
  if constexpr (Record<T>) {
    require_type(value.is_object(), "an object", value);
    T::fields(result, [&](const char* key, auto& member) { decode_member(value, key, member); });
  } else if constexpr (NamedEnum<T>) {
    const auto name = decode<std::string>(value);
    const auto known = from_name<T>(name);
    if (!known) throw std::runtime_error(fmt::format("has the unknown value \"{}\"", name));
    result = *known;
  } else if constexpr (kIs<T, std::vector>) {
    require_type(value.is_array(), "an array", value);
    for (const auto& element : value) result.push_back(decode<typename T::value_type>(element));
  } else if constexpr (kIs<T, std::map>) {
    require_type(value.is_object(), "an object", value);
    for (const auto& item : value.items()) {
      result[item.key()] = decode<typename T::mapped_type>(item.value());
    }
  } else {
    if constexpr (std::is_same_v<T, std::string>)
      require_type(value.is_string(), "a string", value);
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>)
      require_type(value.is_number_integer(), "a whole number", value);
    if constexpr (std::is_floating_point_v<T>) require_type(value.is_number(), "a number", value);
    if constexpr (std::is_same_v<T, bool>) require_type(value.is_boolean(), "true or false", value);
    value.get_to(result);
  }
  return result;
}

/// On one line unless `indent` is given. Invalid UTF-8 becomes U+FFFD.
inline std::string dump(const Value& value, int indent = -1) {
  return value.dump(indent, ' ', false, Value::error_handler_t::replace);
}

}  // namespace assay::json
