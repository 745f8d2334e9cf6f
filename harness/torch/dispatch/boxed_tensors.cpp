#include "harness/torch/dispatch/boxed_tensors.h"

namespace assay {

void collect_tensors(const c10::IValue& value, std::vector<at::Tensor>& tensors) {
  if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
  if (!value.isList()) return;
  for (const auto& element : value.toListRef()) collect_tensors(element, tensors);
}

c10::IValue map_tensors(const c10::IValue& value,
                        const std::function<at::Tensor(const at::Tensor&)>& function) {
  if (value.isTensor()) return function(value.toTensor());
  if (!value.isList()) return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const auto& element : value.toListRef()) list.push_back(map_tensors(element, function));
  return list;
}

}  // namespace assay
