// JSON for any struct that lists its members with ASSAY_FIELDS.
// This header is slow to compile: include it only where text is encoded or decoded.
#pragma once

#include <nlohmann/json.hpp>

#include <map>
#include <optional>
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

/// Such a record leaves out its members that are false or empty. It is for messages that pass for
/// every case, and no report has one.
template <class T, class Member>
concept OmitsBlank =
    T::kOmitsBlanks && (std::is_same_v<Member, bool> || requires(Member list) { list.empty(); });

inline bool is_blank(bool flag) { return !flag; }
bool is_blank(const auto& list) { return list.empty(); }

// Compiled once, and not for each of the hundreds of members that the templates below visit.
namespace detail {
void make(Value& into, Value::value_t type);
/// For one more member. An ordered object that grows by itself copies all that it holds.
void make_room(Value& object);
Value& add_member(Value& object, std::string_view key);
Value& add_element(Value& array);
void set_text(Value& into, std::string_view text);
const Value* find_member(const Value& object, const char* key, bool is_required);
const std::string& text_in(const Value& value);
[[noreturn]] void refuse_type(const char* wanted, const Value& value);
[[noreturn]] void refuse_name(const std::string& name);
[[noreturn]] void rethrow_with_key(const char* key, const std::exception& error);
}  // namespace detail

template <class T>
void encode_into(Value& into, const T& value);

/// An optional member that is empty is left out.
template <class T>
void encode_member(Value& object, const char* key, const T& member) {
  if constexpr (!Optional<T>) {
    encode_into(detail::add_member(object, key), member);
  } else if (member) {
    encode_member(object, key, *member);
  }
}

template <class T>
void encode_into(Value& into, const T& value) {
  if constexpr (Record<T>) {
    detail::make(into, Value::value_t::object);
    T::fields(value, [&]<class Member>(const char* key, const Member& member) {
      if constexpr (OmitsBlank<T, Member>) {
        if (is_blank(member)) return;
      }
      encode_member(into, key, member);
    });
  } else if constexpr (NamedEnum<T>) {
    detail::set_text(into, name_of(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    detail::set_text(into, value);
  } else if constexpr (kIs<T, std::vector>) {
    detail::make(into, Value::value_t::array);
    for (const auto& element : value) encode_into(detail::add_element(into), element);
  } else if constexpr (kIs<T, std::map>) {
    detail::make(into, Value::value_t::object);
    for (const auto& [key, element] : value) encode_into(detail::add_member(into, key), element);
  } else {
    into = value;
  }
}

template <class T>
Value encode(const T& value) {
  Value encoded;
  encode_into(encoded, value);
  return encoded;
}

inline void require_type(bool matches, const char* wanted, const Value& value) {
  if (!matches) detail::refuse_type(wanted, value);
}

template <class T>
void decode_into(const Value& value, T& result);

/// Reads `object[key]`, naming the key in any error. An optional one may be absent.
template <class T>
void decode_member(const Value& object, const char* key, T& member,
                   bool may_be_absent = false) try {
  if constexpr (Optional<T>) member.reset();
  if (const auto* found = detail::find_member(object, key, !Optional<T> && !may_be_absent))
    decode_into(*found, member);
} catch (const std::exception& error) {
  detail::rethrow_with_key(key, error);
}

template <class T>
void decode_into(const Value& value, T& result) {
  if constexpr (Optional<T>) {
    decode_into(value, result.emplace());
  } else if constexpr (Record<T>) {
    require_type(value.is_object(), "an object", value);
    T::fields(result, [&]<class Member>(const char* key, Member& member) {
      decode_member(value, key, member, OmitsBlank<T, Member>);
    });
  } else if constexpr (NamedEnum<T>) {
    const auto known = from_name<T>(detail::text_in(value));
    if (!known) detail::refuse_name(detail::text_in(value));
    result = *known;
  } else if constexpr (std::is_same_v<T, std::string>) {
    result = detail::text_in(value);
  } else if constexpr (kIs<T, std::vector>) {
    require_type(value.is_array(), "an array", value);
    for (const auto& element : value.get_ref<const Value::array_t&>())
      decode_into(element, result.emplace_back());
  } else if constexpr (kIs<T, std::map>) {
    require_type(value.is_object(), "an object", value);
    for (const auto& [key, element] : value.get_ref<const Value::object_t&>())
      decode_into(element, result[key]);
  } else {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>)
      require_type(value.is_number_integer(), "a whole number", value);
    if constexpr (std::is_floating_point_v<T>) require_type(value.is_number(), "a number", value);
    if constexpr (std::is_same_v<T, bool>) require_type(value.is_boolean(), "true or false", value);
    value.get_to(result);
  }
}

/// Throws std::runtime_error for a wrong type or a missing member. Unknown members are ignored.
template <class T>
T decode(const Value& value) {
  T result{};
  decode_into(value, result);
  return result;
}

/// On one line unless `indent` is given. Invalid UTF-8 becomes U+FFFD.
std::string dump(const Value& value, int indent = -1);

}  // namespace assay::json
