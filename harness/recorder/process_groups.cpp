#include "harness/recorder/process_groups.h"

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <mutex>

namespace assay::recorder {
namespace {

template <class Class>
c10::intrusive_ptr<Class> instance_of(const c10::IValue& object) {
  const bool is_one = object.type() == c10::getCustomClassType<c10::intrusive_ptr<Class>>();
  return is_one ? object.toCustomClass<Class>() : nullptr;
}

}  // namespace

std::optional<workload::ProcessGroup> group_in(const c10::IValue& object) {
  const auto group = instance_of<c10d::ProcessGroup>(object);
  if (!group) return std::nullopt;
  static std::mutex mutex;
  static std::map<const void*, int> numbers;
  const std::scoped_lock lock(mutex);
  return workload::ProcessGroup{numbers.try_emplace(group.get(), numbers.size()).first->second,
                                group->getSize()};
}

std::optional<std::string> reduction_in(const c10::IValue& object) {
  // In the order of their numbers. The last multiplies by a number first.
  constexpr std::array kNames = {"sum",  "avg", "product", "min", "max",
                                 "band", "bor", "bxor",    "sum"};
  const auto reduction = instance_of<c10d::ReduceOp>(object);
  if (!reduction || reduction->op_ >= kNames.size()) return std::nullopt;
  return kNames.at(reduction->op_);
}

}  // namespace assay::recorder
