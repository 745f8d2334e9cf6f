#include "harness/torch/training/replica.h"

#include <torch/csrc/autograd/custom_function.h>

namespace assay {
namespace {

at::Tensor copied_to(const at::Tensor& tensor, at::Device device) {
  return tensor.to(device, tensor.scalar_type(), /*non_blocking=*/false, /*copy=*/true);
}

struct Origin : torch::CustomClassHolder {
  Origin(Backend& own_backend, at::Device own_device) : backend(&own_backend), device(own_device) {}
  Backend* backend;
  at::Device device;
};

struct CopyParameters : torch::autograd::Function<CopyParameters> {
  static Tensors forward(torch::autograd::AutogradContext* ctx, at::TensorList parameters,
                         at::Device device, const c10::intrusive_ptr<Origin>& origin) {
    Tensors copies;
    Tensors frozen;
    for (const auto& parameter : parameters) {
      copies.push_back(copied_to(parameter, device));
      if (!parameter.requires_grad()) frozen.push_back(copies.back());
    }
    ctx->mark_non_differentiable(frozen);
    // An unused parameter keeps having no gradient.
    ctx->set_materialize_grads(false);
    ctx->saved_data["origin"] = at::IValue::make_capsule(origin);
    return copies;
  }

  static Tensors backward(torch::autograd::AutogradContext* ctx, Tensors gradients) {
    const auto origin =
        c10::static_intrusive_pointer_cast<Origin>(ctx->saved_data["origin"].toCapsule());
    // A lazy backend would otherwise compile the backward pass once for each parameter.
    origin->backend->mark_step();
    for (auto& gradient : gradients) {
      if (gradient.defined()) gradient = gradient.to(origin->device);
    }
    gradients.resize(gradients.size() + 2);
    return gradients;
  }
};

}  // namespace

ModulePtr replica_on(const Module& module, Backend& backend, at::Device device) {
  const auto parameters = module.parameters();
  const auto copies =
      parameters.empty()
          ? Tensors()
          : CopyParameters::apply(at::TensorList(parameters), device,
                                  c10::make_intrusive<Origin>(backend, parameters[0].device()));
  auto next = copies.begin();
  return module.replicate([&](const at::Tensor& /*original*/) { return *next++; },
                          [&](const at::Tensor& buffer) { return copied_to(buffer, device); });
}

}  // namespace assay
