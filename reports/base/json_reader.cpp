#include "reports/base/json_reader.h"

#include <fmt/format.h>

#include <sstream>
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

const Shape kEverything{.keeps_all = true};

class Reader final : public nlohmann::json_sax<Value> {
 public:
  Reader(std::istream& stream, const Shape& shape) : stream_(stream), shape_(shape) {}

  /// `text` is what the stream holds. It notes where the first value at the path `sought` is.
  Reader(std::istream& stream, const std::string& text, bool allows_repeats,
         std::string sought = "")
      : stream_(stream),
        shape_(kEverything),
        config_text_(&text),
        allows_repeats_(allows_repeats),
        sought_(std::move(sought)) {}

  /// Of the last character that was read, or of the one before if that only ended a number.
  [[nodiscard]] size_t line() const {
    const std::streamoff read = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    const auto begin = config_text_->begin();
    return 1 + static_cast<size_t>(
                   std::count(begin, begin + std::max<std::streamoff>(read - 1, 0), '\n'));
  }

  std::optional<size_t> sought_line;

  Value read() {
    Value::sax_parse(stream_, this, Value::input_format_t::json, /*strict=*/true,
                     /*ignore_comments=*/is_config());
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
    const auto* shape = parent.own.shape->of_member(name);
    if (shape == nullptr) return true;
    detail::make_room(*parent.own.value);
    const auto [place, is_new] = parent.own.value->emplace(name, nullptr);
    parent.next = {shape, &*place};
    if (is_config()) note_path(parent.next, member_path(parent.own.path, name));
    if (is_new || allows_repeats_) return true;
    const auto& path = parent.next.path;
    throw BadInput(is_config() ? fmt::format("the key \"{}\" is repeated; line {} has it too", path,
                                             line_of(*config_text_, path))
                               : fmt::format("the key \"{}\" is repeated", one_line(name, 80)));
  }

  bool parse_error(size_t position, const std::string& token,
                   const nlohmann::detail::exception& error) override {
    if (token.ends_with("<U+0000>")) throw BadInput(kZeroByte);
    if (is_complete_ && !is_config())
      throw BadInput("more follows its end, as when two are written to the same file");
    if (!stream_.eof()) {
      // `[json.exception.parse_error.101] parse error at line 1, column 2: syntax error ...`
      const std::string_view what = error.what();
      const size_t start = std::min(what.find(": "), what.find("] number"));
      throw BadInput(fmt::format("it is not JSON at byte {}: {}", position,
                                 one_line(what.substr(start + 2), 300)));
    }
    if (open_.empty() && trimmed(token).empty()) throw BadInput("it is empty");
    throw BadInput(fmt::format("it is cut off after {} bytes", position - 1));
  }

 private:
  [[nodiscard]] bool is_config() const { return config_text_ != nullptr; }

  /// The pointers are null for a value that is passed over.
  struct Place {
    const Shape* shape = nullptr;
    Value* value = nullptr;
    std::string path;  ///< Only in a config file.
  };

  struct Container {
    Place own;
    Place next;  ///< Of an object's latest member.
    size_t members = 0;
  };

  void note_path(Place& place, std::string path) {
    place.path = std::move(path);
    if (!sought_line && place.path == sought_) sought_line = line();
  }

  Place next_place() {
    if (open_.empty()) return {&shape_, &root_};
    const auto& [own, next, members] = open_.back();
    if (own.shape == nullptr || own.value->is_object()) return next;
    const size_t index = own.value->size();
    if (own.shape->of_element() == nullptr) return {};
    if (index == kMostElements)
      throw BadInput(fmt::format("a list has more than {} entries", kMostElements));
    Place place{own.shape->of_element(), &own.value->emplace_back()};
    if (is_config()) note_path(place, fmt::format("{}[{}]", own.path, index));
    return place;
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

  bool complete(const Place& place) {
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
  const std::string* config_text_ = nullptr;
  bool allows_repeats_ = false;
  std::string sought_;
};

}  // namespace

Value read(std::istream& stream, const Shape& shape) { return Reader(stream, shape).read(); }

Value parse(const std::string& text) try {
  std::istringstream stream(text);
  return read(stream, kEverything);
} catch (const BadInput& error) {
  throw Incomplete(std::string("a message from another process is damaged: ") + error.what());
}

Value read_config(const std::string& text, const std::string& file, bool allows_repeats) {
  std::istringstream stream(text);
  Reader reader(stream, text, allows_repeats);
  try {
    return reader.read();
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}:{}: {}", file, reader.line(), error.what()));
  }
}

size_t line_of(const std::string& text, const std::string& path) {
  std::istringstream stream(text);
  Reader reader(stream, text, /*allows_repeats=*/true, path);
  try {
    reader.read();
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): a later mistake does not move it
  }
  return reader.sought_line.value_or(1);
}

std::string member_path(const std::string& parent, const std::string& key) {
  return (parent.empty() ? "" : parent + ".") + one_line(key, 200);
}

}  // namespace assay::json
