#include "harness/torch/dispatch/gradients.h"

#include <torch/csrc/autograd/autograd.h>

#include "harness/torch/dispatch/recording.h"

namespace assay {

std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& outputs,
                                     const std::vector<at::Tensor>& leaves,
                                     const std::vector<at::Tensor>& incoming, bool differentiable,
                                     bool keeps_graph) {
  auto* recording = Recording::active();
  const int statement =
      recording == nullptr
          ? 0
          : recording->add_call(
                "torch.autograd.grad({}, {}, {}, create_graph={}, allow_unused=True)",
                {outputs, leaves, incoming, differentiable});
  const Recording::Inside inside;
  auto gradients = torch::autograd::grad(outputs, leaves, incoming, keeps_graph || differentiable,
                                         differentiable,
                                         /*allow_unused=*/true);
  if (recording != nullptr)
    recording->add_results(statement, {gradients.begin(), gradients.end()}, /*as_sequence=*/true);
  return gradients;
}

}  // namespace assay
