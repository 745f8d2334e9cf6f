#include "reports/base/json_reader.h"

#include <fmt/format.h>

#include <vector>

#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay::json {
namespace {

constexpr size_t kDeepestNesting = 32;
constexpr size_t kMostMembers = 4096;
constexpr size_t kMostElements = 1'000'000;
constexpr const char* kZeroByte =
    "it holds a zero byte, so it is damaged, or is UTF-16 without a byte-order mark";

class Reader final : public nlohmann::json_sax<Value> {
 public:
  Reader(std::istream& stream, const Shape& shape) : stream_(stream), shape_(shape) {}

  Value read() && {
    Value::sax_parse(stream_, this);
    // The parser takes a zero byte for the end.
    if (!stream_.eof()) throw BadInput(kZeroByte);
    return std::move(root_);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Value::value_t::object); }
  bool start_array(size_t /*size*/) override { return open(Value::value_t::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    auto& parent = open_.back();
    if (++parent.members > kMostMembers)
      throw BadInput(fmt::format("an object has more than {} members", kMostMembers));
    parent.next = {};
    if (parent.own.shape == nullptr) return true;
    const auto& [members, each, take] = *parent.own.shape;
    const auto found = members.find(name);
    const Shape* shape = found == members.end() ? each.get() : &found->second;
    if (shape == nullptr) return true;
    const auto [place, is_new] = parent.own.value->emplace(name, nullptr);
    if (!is_new) throw BadInput(fmt::format("the member \"{}\" is repeated", one_line(name, 80)));
    parent.next = {shape, &*place};
    return true;
  }

  bool parse_error(size_t position, const std::string& token,
                   const nlohmann::detail::exception& /*error*/) override {
    if (token.ends_with("<U+0000>")) throw BadInput(kZeroByte);
    if (is_complete_)
      throw BadInput("more follows its end, as when two are written to the same file");
    if (!stream_.eof()) throw BadInput(fmt::format("it is not JSON at byte {}", position));
    if (open_.empty() && trimmed(token).empty()) throw BadInput("it is empty");
    throw BadInput(fmt::format("it is cut off after {} bytes", position - 1));
  }

 private:
  /// Both are null for a value that is passed over.
  struct Place {
    const Shape* shape = nullptr;
    Value* value = nullptr;
  };

  struct Container {
    Place own;
    Place next;  ///< Of an object's latest member.
    size_t members = 0;
  };

  Place next_place() {
    if (open_.empty()) return {&shape_, &root_};
    const auto& [own, next, members] = open_.back();
    if (own.shape == nullptr || own.value->is_object()) return next;
    if (!own.shape->each) return {};
    if (own.value->size() == kMostElements)
      throw BadInput(fmt::format("a list has more than {} entries", kMostElements));
    return {own.shape->each.get(), &own.value->emplace_back()};
  }

  template <class Scalar>
  bool add(const Scalar& value) {
    const auto place = next_place();
    if (place.value != nullptr) *place.value = value;
    return complete(place);
  }

  bool open(Value::value_t type) {
    if (open_.size() == kDeepestNesting)
      throw BadInput(fmt::format("it nests deeper than {} levels", kDeepestNesting));
    const auto place = next_place();
    if (place.value != nullptr) *place.value = Value(type);
    // An ordered object that grows copies all its members.
    if (place.value != nullptr && place.value->is_object())
      place.value->get_ref<Value::object_t&>().reserve(place.shape->members.size());
    open_.push_back({place});
    return true;
  }

  bool close() {
    const auto place = open_.back().own;
    open_.pop_back();
    return complete(place);
  }

  bool complete(Place place) {
    is_complete_ = open_.empty();
    if (place.shape == nullptr || !place.shape->take) return true;
    place.shape->take(*place.value, root_);
    open_.back().own.value->clear();
    return true;
  }

  std::istream& stream_;
  const Shape& shape_;
  Value root_;
  std::vector<Container> open_;
  bool is_complete_ = false;
};

}  // namespace

Value read(std::istream& stream, const Shape& shape) { return Reader(stream, shape).read(); }

}  // namespace assay::json
