// A named parameter of a case, and its values.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "harness/protocol/requirements.h"
#include "reports/model/report.h"

namespace assay {

/// How a value takes part in the sampling of a case's combinations.
enum class Reach : uint8_t {
  kOrdinary,
  kCostly,      ///< It is slow, so it is taken only for its own tuples.
  kMasking,     ///< It hides what other values would show, as an empty tensor hides its layout.
  kExhaustive,  ///< Every valid combination that has it runs.
  kListed,      ///< It is never sampled, and runs only in the combinations that its family lists.
};

/// One value, apart from what the case's function is given for it.
struct AxisPoint {
  std::string label;  ///< In `params`. The id has it with `-` as `_`.
  Requirements needs;
  Level level = Level::kSmoke;  ///< The lowest level that samples it.
  Reach reach = Reach::kOrdinary;
};

struct AxisInfo {
  std::string name;
  std::vector<AxisPoint> points;
  /// The first value is left out of ids. An axis that is added to a published case sets this, and
  /// goes last, so that the case's ids stay what they were.
  bool first_is_implied = false;
  /// The levels choose the same combinations as without this axis, and then add its other values.
  bool sampled_last = false;
};

template <class T>
struct Axis {
  struct Entry {
    std::string label;
    T value;
    Requirements needs;
    Level level = Level::kSmoke;
    Reach reach = Reach::kOrdinary;
  };

  Axis(std::string name, const std::vector<Entry>& entries) : info{std::move(name)} {
    for (const auto& entry : entries) {
      info.points.push_back({entry.label, entry.needs, entry.level, entry.reach});
      values.push_back(entry.value);
    }
  }

  [[nodiscard]] Axis implied() && {
    info.first_is_implied = true;
    return std::move(*this);
  }

  /// For an axis that is added to a sampled case, so that no level loses a combination.
  [[nodiscard]] Axis added() && {
    info.sampled_last = true;
    return std::move(*this).implied();
  }

  AxisInfo info;
  std::vector<T> values;
};

/// An axis of enumerators, labelled by their names.
template <NamedEnum E>
Axis<E> named_values(std::string name, const std::vector<E>& values = values_of<E>(),
                     Requirements (*needs)(E) = nullptr) {
  std::vector<typename Axis<E>::Entry> entries;
  entries.reserve(values.size());
  for (const E value : values)
    entries.push_back(
        {std::string(name_of(value)), value, needs == nullptr ? Requirements{} : needs(value)});
  return {std::move(name), entries};
}

/// An axis of numbers, labelled by themselves.
template <class Number>
Axis<Number> numbers(std::string name, std::initializer_list<Number> values) {
  std::vector<typename Axis<Number>::Entry> entries;
  for (const Number value : values) entries.push_back({std::to_string(value), value});
  return {std::move(name), entries};
}

}  // namespace assay
