// Which of the nested calls that the observer sees are the ones to record.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <optional>

namespace assay::recorder {

enum class Role : uint8_t {
  kPassesOn,  ///< What counts is the calls that it makes.
  kNoKernel,  ///< A view, an allocation or a question.
  kComputes,
  kCollective,
  kCustom,  ///< An operator from outside LibTorch.
};

struct Operator {
  std::optional<c10::OperatorHandle> handle;
  Role role = Role::kPassesOn;
  bool is_composite = false;  ///< It is made of others, on a backend that has no kernel for it.
};

/// Null for a range that is no operator's.
const Operator* operator_of(const at::RecordFunction& call);

/// Whether this call goes to a kernel as it is. Autocast, a tensor subclass or a dispatch mode
/// makes another call instead. `keys` are those of its tensors.
bool reaches_a_kernel(const Operator& op, c10::DispatchKeySet keys);

}  // namespace assay::recorder
