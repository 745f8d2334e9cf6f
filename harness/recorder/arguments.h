// The arguments of a call as it is made: their hash, which is taken for every call, and their
// description, which is taken once.
#pragma once

#include <ATen/core/function_schema.h>
#include <c10/util/SmallVector.h>

#include "harness/workload/call.h"

namespace assay::recorder {

/// A workload file cannot hold the call.
struct Unsupported : std::exception {};

class Arguments {
 public:
  explicit Arguments(c10::ArrayRef<const c10::IValue> values);

  /// Of all its tensors.
  [[nodiscard]] c10::DispatchKeySet keys() const { return keys_; }
  /// The accelerator that it uses, or else the CPU.
  [[nodiscard]] c10::DeviceType device() const { return device_; }
  /// Whether all its tensors are dense.
  [[nodiscard]] bool are_plain() const { return are_plain_; }

  /// Calls with the same hash have the same id. All tensors must be plain.
  [[nodiscard]] uint64_t hash(const void* op) const;

  /// With no statistics. Throws Unsupported.
  [[nodiscard]] workload::Call describe(const c10::FunctionSchema& schema) const;

  /// Those that the description of this argument has, in order.
  [[nodiscard]] static std::vector<at::Tensor> tensors_in(const c10::IValue& value);

 private:
  struct Place {
    int storage;
    int64_t offset;
  };

  void take_in(const c10::IValue& value);
  /// One for each of `tensors_`.
  [[nodiscard]] c10::SmallVector<Place, 8> places() const;
  void add_to_hash(const c10::IValue& value, uint64_t& hash) const;
  [[nodiscard]] workload::Value describe(const c10::IValue& value, const c10::TypePtr& type,
                                         const Place*& next) const;

  c10::ArrayRef<const c10::IValue> values_;
  c10::SmallVector<const at::Tensor*, 8> tensors_;
  c10::DispatchKeySet keys_;
  c10::DeviceType device_ = c10::kCPU;
  bool are_plain_ = true;
};

}  // namespace assay::recorder
