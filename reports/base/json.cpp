#include "reports/base/json.h"

#include <fmt/format.h>

#include <algorithm>

namespace assay::json {
namespace detail {

void make(Value& into, Value::value_t type) { into = Value(type); }

void make_room(Value& object) {
  constexpr size_t kUsualMembers = 16;
  auto& members = object.get_ref<Value::object_t&>();
  if (members.size() < members.capacity()) return;
  Value::object_t larger;
  larger.reserve(std::max(kUsualMembers, 2 * members.size()));
  for (auto& [key, value] : members) larger.emplace_back(key, std::move(value));
  members.swap(larger);
}

Value& add_member(Value& object, std::string_view key) {
  make_room(object);
  return object.get_ref<Value::object_t&>().emplace_back(key, nullptr).second;
}

Value& add_element(Value& array) { return array.emplace_back(); }

void set_text(Value& into, std::string_view text) { into = std::string(text); }

const Value* find_member(const Value& object, const char* key, bool is_required) {
  if (const auto found = object.find(std::string_view(key)); found != object.end()) return &*found;
  if (is_required) throw std::runtime_error("is missing");
  return nullptr;
}

const std::string& text_in(const Value& value) {
  require_type(value.is_string(), "a string", value);
  return value.get_ref<const std::string&>();
}

void refuse_type(const char* wanted, const Value& value) {
  throw std::runtime_error(fmt::format("must be {}, not {}", wanted, value.type_name()));
}

void refuse_name(const std::string& name) {
  throw std::runtime_error(fmt::format("has the unknown value \"{}\"", name));
}

void rethrow_with_key(const char* key, const std::exception& error) {
  throw std::runtime_error(fmt::format("\"{}\": {}", key, error.what()));
}

}  // namespace detail

std::string dump(const Value& value, int indent) {
  return value.dump(indent, ' ', false, Value::error_handler_t::replace);
}

}  // namespace assay::json
