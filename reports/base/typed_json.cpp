#include "reports/base/typed_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "reports/base/errors.h"
#include "reports/base/json_reader.h"
#include "reports/base/text.h"

namespace assay {

struct TypedJson::File : json::Typed {
  std::string name;
};

struct TypedJson::Node {
  std::shared_ptr<const File> file;
  const json::Value* value;
  std::string path;
};

TypedJson TypedJson::parse(const std::string& text, const std::string& file) {
  const auto parsed = std::make_shared<File>(File{json::read_typed(text, file), file});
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
  return TypedJson(std::make_shared<Node>(Node{file, &*found, json::member_path(path, key)}));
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
