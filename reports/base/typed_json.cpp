#include "reports/base/typed_json.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "reports/base/errors.h"
#include "reports/base/json.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr size_t kDeepestTyped = 16;
constexpr size_t kMostValues = 20'000;

/// Counts the lines that the parser has read, since it tells its callback no position.
struct LineCounter {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return *next; }
  LineCounter& operator++() {
    *line += *next++ == '\n' ? 1 : 0;
    return *this;
  }
  bool operator==(const LineCounter& other) const { return next == other.next; }

  const char* next;
  size_t* line;
};

std::string member_path(const std::string& parent, const std::string& key) {
  return parent.empty() ? key : parent + "." + key;
}

/// Follows the parser, and notes the line of every key and element.
struct Surveyor {
  struct Open {
    std::string path;
    bool is_array = false;
    size_t elements = 0;
    std::string member;
  };

  void see(json::Value::parse_event_t event, const json::Value& value) {
    using Event = json::Value::parse_event_t;
    if (event == Event::object_end || event == Event::array_end) return open.pop_back();
    if (event == Event::key) {
      const auto key = value.get<std::string>();
      open.back().member = member_path(open.back().path, one_line(key, 200));
      const auto [first, is_new] = lines.emplace(open.back().member, line);
      if (!is_new)
        throw BadInput(fmt::format("the key \"{}\" is repeated; line {} has it too", first->first,
                                   first->second));
      return;
    }
    if (++values > kMostValues) throw BadInput(fmt::format("more than {} values", kMostValues));
    std::string path;
    if (!open.empty()) {
      auto& parent = open.back();
      path =
          parent.is_array ? fmt::format("{}[{}]", parent.path, parent.elements++) : parent.member;
    }
    lines.emplace(path, line);
    if (event != Event::value) open.push_back({path, event == Event::array_start});
    if (open.size() > kDeepestTyped)
      throw BadInput(fmt::format("nested deeper than {} levels", kDeepestTyped));
  }

  size_t line = 1;
  size_t values = 0;
  std::vector<Open> open;
  std::map<std::string, size_t> lines;
};

}  // namespace

struct TypedJson::File {
  std::string name;
  json::Value root;
  std::map<std::string, size_t> lines;
};

struct TypedJson::Node {
  std::shared_ptr<const File> file;
  const json::Value* value;
  std::string path;
};

TypedJson TypedJson::parse(const std::string& text, const std::string& file) {
  Surveyor surveyor;
  auto parsed = std::make_shared<File>();
  parsed->name = file;
  try {
    parsed->root = json::Value::parse(
        LineCounter{text.data(), &surveyor.line},
        LineCounter{text.data() + text.size(), &surveyor.line},
        [&](int /*depth*/, json::Value::parse_event_t event, json::Value& value) {
          surveyor.see(event, value);
          return true;
        },
        /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const std::exception& error) {
    std::string_view why = error.what();
    if (why.starts_with("[json.")) why.remove_prefix(why.find(' ') + 1);
    throw BadInput(fmt::format("{}:{}: {}", file, surveyor.line, one_line(why, 400)));
  }
  parsed->lines = std::move(surveyor.lines);
  return TypedJson(std::make_shared<Node>(Node{parsed, &parsed->root, ""}));
}

void TypedJson::refuse(const std::string& why) const {
  const auto& [file, value, path] = *node_;
  const auto line = file->lines.find(path);
  throw BadInput(fmt::format("{}:{}: {}{}", file->name,
                             line == file->lines.end() ? 1 : line->second,
                             path.empty() ? "" : one_line(path, 200) + ": ", one_line(why, 600)));
}

void TypedJson::require(bool holds, const char* wanted) const {
  if (!holds)
    refuse(fmt::format("must be {}, not {}", wanted, one_line(json::dump(*node_->value), 60)));
}

std::vector<std::string> TypedJson::keys() const {
  require(node_->value->is_object(), "an object");
  std::vector<std::string> names;
  for (const auto& item : node_->value->items()) names.push_back(item.key());
  return names;
}

void TypedJson::allow_keys(const std::vector<std::string>& known) const {
  for (const auto& key : keys()) {
    if (std::ranges::count(known, key) == 0)
      at(key).refuse(unknown_name("key", one_line(key, 80), known));
  }
}

std::optional<TypedJson> TypedJson::find(const std::string& key) const {
  const auto& [file, value, path] = *node_;
  const auto found = value->find(key);
  if (found == value->end()) return std::nullopt;
  return TypedJson(std::make_shared<Node>(Node{file, &*found, member_path(path, key)}));
}

TypedJson TypedJson::at(const std::string& key) const {
  auto member = find(key);
  if (!member) refuse(fmt::format("needs the key \"{}\"", key));
  return *member;
}

std::vector<TypedJson> TypedJson::elements() const {
  const auto& [file, value, path] = *node_;
  require(value->is_array(), "a list in [ ]");
  std::vector<TypedJson> all;
  for (const auto& element : *value)
    all.push_back(TypedJson(
        std::make_shared<Node>(Node{file, &element, fmt::format("{}[{}]", path, all.size())})));
  return all;
}

std::string TypedJson::text() const {
  require(node_->value->is_string(), "text in quotes");
  std::string content(trimmed(node_->value->get_ref<const std::string&>()));
  if (content.empty()) refuse("must not be empty");
  if (content.find('\0') != std::string::npos) refuse("must not hold a zero byte");
  return content;
}

double TypedJson::positive_number() const {
  require(node_->value->is_number() && node_->value->get<double>() > 0, "a number above 0");
  return node_->value->get<double>();
}

int TypedJson::count() const {
  constexpr double kMost = 1e6;
  const double number = node_->value->is_number() ? node_->value->get<double>() : 0;
  require(number >= 1 && number <= kMost && number == static_cast<int>(number),
          "a whole number from 1 up");
  return static_cast<int>(number);
}

bool TypedJson::flag() const {
  require(node_->value->is_boolean(), "true or false");
  return node_->value->get<bool>();
}

std::string TypedJson::name(const std::string& what, const std::vector<std::string>& known) const {
  auto word = lowercase(text());
  if (std::ranges::count(known, word) == 0) refuse(unknown_name(what, one_line(word, 80), known));
  return word;
}

}  // namespace assay
