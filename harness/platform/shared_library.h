// A vendor's library, loaded at run time.
#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

namespace assay {

/// It is never unloaded: drivers and interpreters leave threads and exit handlers behind.
class SharedLibrary {
 public:
  /// The first of the files that loads.
  SharedLibrary(std::initializer_list<std::string> files, int scope = RTLD_LOCAL) {
    for (const auto& file : files) {
      handle_ = dlopen(file.c_str(), RTLD_NOW | scope);
      if (handle_ != nullptr) return;
      if (error_.empty()) error_ = dlerror();
    }
  }

  /// The program, and every library that is loaded with global scope or that one of those needs.
  static SharedLibrary all_loaded() {
    SharedLibrary all(std::initializer_list<std::string>{});
    all.handle_ = dlopen(nullptr, RTLD_NOW);
    return all;
  }

  explicit operator bool() const { return handle_ != nullptr; }
  /// The loader's words, if it did not load.
  [[nodiscard]] const std::string& error() const { return error_; }

  /// Null if the library has no such function.
  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(handle_, name));
  }

  /// For management libraries, whose functions return 0 for success and 3 for "not supported". An
  /// older release may lack the function, which counts as the latter. The arguments must have
  /// exactly the types that it declares.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    constexpr int kNotSupported = 3;
    auto* function = find<int(Arguments...)>(name);
    return function == nullptr ? kNotSupported : function(arguments...);
  }

  /// What such a function writes to a buffer and its length, which come last; empty if it fails.
  template <class... Arguments>
  std::string text(const char* name, Arguments... arguments) const {
    std::array<char, 257> buffer{};
    return call(name, arguments..., buffer.data(), 256U) == 0 ? buffer.data() : "";
  }

  /// What such a function writes to a `Number`, which comes last; nothing if it fails.
  template <class Number, class... Arguments>
  std::optional<int64_t> number(const char* name, Arguments... arguments) const {
    Number value{};
    return call(name, arguments..., &value) == 0 ? std::optional(static_cast<int64_t>(value))
                                                 : std::nullopt;
  }

 private:
  void* handle_ = nullptr;
  std::string error_;
};

}  // namespace assay
