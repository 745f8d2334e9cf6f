#include "reports/base/config_json.h"

#include <fmt/format.h>

#include <iterator>

#include "reports/base/errors.h"
#include "reports/base/json_reader.h"
#include "reports/base/text.h"

namespace assay {

struct ConfigJson::File {
  std::string name;
  std::string text;
  json::Value root;
};

ConfigJson ConfigJson::parse(const std::string& text, const std::string& file) {
  const auto parsed = std::make_shared<File>(File{file, text, json::read_config(text, file)});
  return {parsed, parsed->root, ""};
}

void ConfigJson::refuse(const std::string& why) const {
  throw BadInput(fmt::format("{}:{}: {}{}", file_->name, json::line_of(file_->text, path_),
                             path_.empty() ? "" : one_line(path_, 200) + ": ", one_line(why, 600)));
}

void ConfigJson::require(bool holds, const char* wanted) const {
  if (!holds) refuse(fmt::format("must be {}, not {}", wanted, one_line(json::dump(*value_), 60)));
}

std::vector<std::string> ConfigJson::keys() const {
  require(value_->is_object(), "an object");
  std::vector<std::string> names;
  for (const auto& item : value_->items()) names.push_back(item.key());
  return names;
}

void ConfigJson::allow_keys(const std::vector<std::string>& known) const {
  for (const auto& key : keys()) {
    if (!contains(known, key)) at(key).refuse(unknown_name("key", one_line(key, 80), known));
  }
}

std::optional<ConfigJson> ConfigJson::find(const std::string& key) const {
  const auto found = value_->find(key);
  if (found == value_->end()) return std::nullopt;
  return ConfigJson(file_, *found, json::member_path(path_, key));
}

ConfigJson ConfigJson::at(const std::string& key) const {
  auto member = find(key);
  if (!member) refuse(fmt::format("needs the key \"{}\"", key));
  return *member;
}

std::vector<ConfigJson> ConfigJson::elements() const {
  require(value_->is_array(), "a list in [ ]");
  std::vector<ConfigJson> all;
  for (const auto& element : *value_)
    all.push_back({file_, element, fmt::format("{}[{}]", path_, all.size())});
  return all;
}

std::string ConfigJson::text() const {
  require(value_->is_string(), "text in quotes");
  std::string content(trimmed(value_->get_ref<const std::string&>()));
  if (content.empty()) refuse("must not be empty");
  if (content.find('\0') != std::string::npos) refuse("must not hold a zero byte");
  return content;
}

double ConfigJson::positive_number() const {
  require(value_->is_number() && value_->get<double>() > 0, "a number above 0");
  return value_->get<double>();
}

int ConfigJson::count() const {
  constexpr double kMost = 1e6;
  const double number = value_->is_number() ? value_->get<double>() : 0;
  require(number >= 1 && number <= kMost && number == static_cast<int>(number),
          "a whole number from 1 up");
  return static_cast<int>(number);
}

bool ConfigJson::flag() const {
  require(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::string ConfigJson::name(const std::string& what, const std::vector<std::string>& known) const {
  auto word = lowercase(text());
  if (!contains(known, word)) refuse(unknown_name(what, one_line(word, 80), known));
  return word;
}

}  // namespace assay
