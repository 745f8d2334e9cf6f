// JSON that a person typed: strict about keys and types, and exact about where a mistake is.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace assay {

/// One value and its place. Every member throws BadInput, naming the file, the line and the path.
class ConfigJson {
 public:
  /// Comments are allowed, and repeated keys are not.
  static ConfigJson parse(const std::string& text, const std::string& file);

  /// It must be an object, with no other keys than these.
  void allow_keys(const std::vector<std::string>& known) const;
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] std::optional<ConfigJson> find(const std::string& key) const;
  [[nodiscard]] ConfigJson at(const std::string& key) const;

  [[nodiscard]] std::vector<ConfigJson> elements() const;
  /// Not empty, and without surrounding white space.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] double positive_number() const;
  [[nodiscard]] int count() const;
  [[nodiscard]] bool flag() const;
  /// One of `known`, in any letter case.
  [[nodiscard]] std::string name(const std::string& what,
                                 const std::vector<std::string>& known) const;

  [[noreturn]] void refuse(const std::string& why) const;

 private:
  struct File;
  ConfigJson(std::shared_ptr<const File> file, const nlohmann::ordered_json& value,
             std::string path)
      : file_(std::move(file)), value_(&value), path_(std::move(path)) {}
  void require(bool holds, const char* wanted) const;

  std::shared_ptr<const File> file_;
  const nlohmann::ordered_json* value_;
  std::string path_;
};

}  // namespace assay
