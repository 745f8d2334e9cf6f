// The one reader of JSON. It sets limits, names mistakes in plain words, and of a large file keeps
// only what is asked for.
#pragma once

#include <functional>
#include <istream>
#include <map>
#include <memory>
#include <string>

#include "reports/base/json.h"

namespace assay::json {

/// The parts of a value that are kept. With no member set, that is a scalar.
struct Shape {
  std::map<std::string, Shape> members;
  std::shared_ptr<Shape> each;  ///< Of an array's elements, or of the members of a map.
  /// For the elements of an array: it gets each one when that is complete, and none is kept.
  std::function<void(const Value& value, const Value& root_so_far)> take;
  bool keeps_all = false;

  /// Null for what is not kept.
  [[nodiscard]] const Shape* of_element() const { return keeps_all ? this : each.get(); }
  [[nodiscard]] const Shape* of_member(const std::string& name) const {
    const auto found = members.find(name);
    return found == members.end() ? of_element() : &found->second;
  }
};

/// What decode<T>() looks at.
template <class T>
Shape shape_of() {
  Shape shape;
  if constexpr (Record<T>) {
    const T blank{};
    T::fields(blank, [&]<class Member>(const char* key, const Member& /*member*/) {
      shape.members[key] = shape_of<Member>();
    });
  } else if constexpr (Optional<T>) {
    shape = shape_of<typename T::value_type>();
  } else if constexpr (kIs<T, std::vector>) {
    shape.each = std::make_shared<Shape>(shape_of<typename T::value_type>());
  } else if constexpr (kIs<T, std::map>) {
    shape.each = std::make_shared<Shape>(shape_of<typename T::mapped_type>());
  }
  return shape;
}

/// Throws BadInput with the cause in plain words, unless the stream is one JSON value within the
/// limits on depth and size, in which no member that is kept is repeated.
Value read(std::istream& stream, const Shape& shape);

/// The same for all of a message from another of assay's processes. Throws Incomplete.
Value parse(const std::string& text);

/// The same for a file that a person typed, which may have comments. Errors begin `file:line: `.
Value read_config(const std::string& text, const std::string& file, bool allows_repeats = false);

/// Where the value at a path such as `waivers[0].cases` is in a config file.
size_t line_of(const std::string& text, const std::string& path);

std::string member_path(const std::string& parent, const std::string& key);

}  // namespace assay::json
