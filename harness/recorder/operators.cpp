#include "harness/recorder/operators.h"

#include <c10/core/impl/TorchDispatchModeTLS.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "reports/base/lists.h"

namespace assay::recorder {
namespace {

using c10::DispatchKey;

bool is_view(const c10::FunctionSchema& schema) {
  const auto aliases = [](const c10::Argument& result) { return result.alias_info() != nullptr; };
  return !schema.is_mutable() && std::ranges::any_of(schema.returns(), aliases);
}

/// A question about a tensor, or the reading of one element.
bool gives_no_tensor(const c10::FunctionSchema& schema) {
  return !schema.is_mutable() && std::ranges::none_of(schema.returns(), [](const auto& result) {
    return result.type()->str().starts_with("Tensor");
  });
}

bool launches_no_kernel(const c10::OperatorHandle& op) {
  constexpr std::array<std::string_view, 13> kNames = {
      "aten::_unsafe_view", "aten::unsafe_split",      "aten::unsafe_split_with_sizes",
      "aten::new_empty",    "aten::new_empty_strided", "aten::record_stream",
      "aten::set_",         "aten::resize_",           "aten::resize_as_",
      "aten::detach_",      "aten::_pin_memory",       "aten::_efficientzerotensor",
      "aten::lift"};
  const auto& schema = op.schema();
  return is_view(schema) || gives_no_tensor(schema) || op.hasTag(at::Tag::inplace_view) ||
         schema.name().starts_with("aten::empty") || contains(kNames, schema.name());
}

Role role_of(const c10::OperatorHandle& op) {
  // PyTorch's own, which only arrange other calls.
  constexpr std::array<std::string_view, 8> kWrappers = {"profiler",
                                                         "_c10d_functional",
                                                         "_c10d_functional_autograd",
                                                         "c10d_functional",
                                                         "_dtensor",
                                                         "fsdp",
                                                         "prim",
                                                         "inductor"};
  const auto& name = op.schema().name();
  const auto space = std::string_view(name).substr(0, name.find(':'));
  if (space == "aten") return launches_no_kernel(op) ? Role::kNoKernel : Role::kComputes;
  if (space == "c10d") return name.ends_with("barrier") ? Role::kNoKernel : Role::kCollective;
  return contains(kWrappers, space) ? Role::kPassesOn : Role::kCustom;
}

Operator look_up(const at::RecordFunction& call) {
  const auto name = call.operator_name();
  const auto handle = name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  if (!handle) return {};
  return {handle, role_of(*handle),
          handle->hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd)};
}

}  // namespace

const Operator* operator_of(const at::RecordFunction& call) {
  // Asking for the schema copies it. An operator's name lies in its schema, and so has one address.
  thread_local std::unordered_map<const char*, Operator> known;
  const char* name = call.name();
  if (const auto found = known.find(name); found != known.end()) return &found->second;
  if (!call.operator_name()) return nullptr;
  return &(known[name] = look_up(call));
}

bool reaches_a_kernel(const Operator& op, c10::DispatchKeySet keys) {
  if (!op.handle || op.role == Role::kPassesOn) return false;
  const auto local = c10::impl::tls_local_dispatch_key_set();
  const auto active = (keys | local.included_) - local.excluded_;
  for (const auto key : {DispatchKey::Python, DispatchKey::FuncTorchDynamicLayerFrontMode,
                         DispatchKey::FuncTorchBatched, DispatchKey::FuncTorchGradWrapper,
                         DispatchKey::ZeroTensor, DispatchKey::Conjugate, DispatchKey::Negative}) {
    if (active.has(key)) return false;
  }
  for (const auto key :
       {DispatchKey::AutocastCPU, DispatchKey::AutocastCUDA, DispatchKey::AutocastXPU,
        DispatchKey::AutocastHPU, DispatchKey::AutocastXLA, DispatchKey::AutocastPrivateUse1}) {
    if (active.has(key) && op.handle->hasKernelForDispatchKey(key)) return false;
  }
  if (!op.is_composite) return true;
  const auto backend = keys.highestBackendKey();
  return backend != c10::BackendComponent::InvalidBit &&
         op.handle->hasKernelForDispatchKey(
             c10::toRuntimePerBackendFunctionalityKey(DispatchKey::Dense, backend));
}

}  // namespace assay::recorder
