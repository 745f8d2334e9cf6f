// Values that the first of several processes or threads computes for all, in memory that they
// inherit.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/worker/api/packing.h"

namespace assay {

/// Call it before forking. Without it, every process computes its own.
void open_shared_values();

/// Those of one case on like devices. Any thread may use it.
class SharedValues {
 public:
  /// It shares nothing.
  SharedValues() = default;
  /// `scope` holds all that the values depend on, apart from their names.
  explicit SharedValues(std::string scope) : scope_(std::move(scope)) {}

  [[nodiscard]] bool is_active() const { return !scope_.empty(); }

  [[nodiscard]] SharedValues within(std::string_view part) const {
    return is_active() ? SharedValues(scope_ + '\n' + std::string(part)) : SharedValues();
  }

  /// What `compute` gave another under this name a short while ago, waiting for one that is at it;
  /// or else what it gives now. It must not use a device, which might keep the others waiting.
  template <class Compute>
  [[nodiscard]] auto once(std::string_view name, const Compute& compute) const {
    using T = decltype(compute());
    if (!is_active()) return compute();
    std::optional<T> own;
    auto bytes = find_or_store(within(name).scope_, [&](std::string& entry) {
      packing::put(entry, own.emplace(compute()));
    });
    return own ? std::move(*own) : packing::take<T>(bytes);
  }

 private:
  /// What it finds lasts until this thread's next call.
  static std::string_view find_or_store(const std::string& key,
                                        const std::function<void(std::string&)>& append);

  std::string scope_;
};

}  // namespace assay
