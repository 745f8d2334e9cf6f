// The operators of cuSOLVER, cuFFT and cuDNN's recurrent networks, which have no stand-ins. Their
// operands are copied to the host and their results back, and nothing of them is rehearsed.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "harness/torch/compat/quiet_warnings.h"
#include "harness/torch/dispatch/boxed_tensors.h"

namespace rehearsal {
namespace {

constexpr std::array kOnHost = {"cholesky_solve",
                                "fft_fft",
                                "fft_irfft",
                                "fft_rfft",
                                "gru.data",
                                "gru.input",
                                "linalg_cholesky",
                                "linalg_det",
                                "linalg_inv",
                                "linalg_lu",
                                "linalg_pinv.atol_rtol_tensor",
                                "linalg_qr",
                                "linalg_solve",
                                "linalg_solve_triangular",
                                "linalg_svd",
                                "lstm.data",
                                "lstm.input",
                                "rnn_tanh.input"};

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto first = stack->size() - op.schema().arguments().size();
  const auto options = stack->at(first).toTensor().options();
  const auto replace = [&](const std::function<at::Tensor(const at::Tensor&)>& function) {
    for (size_t i = first; i < stack->size(); ++i)
      stack->at(i) = assay::map_tensors(stack->at(i), function);
  };
  const bool widens = options.dtype().itemsize() == 2;
  replace([&](const at::Tensor& tensor) {
    return widens && tensor.is_floating_point() ? tensor.cpu().to(at::kFloat) : tensor.cpu();
  });
  op.callBoxed(stack);
  replace([&](const at::Tensor& tensor) {
    return widens ? tensor.to(options) : tensor.to(options.device());
  });
}

bool move_to_host() {
  const assay::QuietWarnings quiet;
  const auto replace = [](c10::DispatchKey key, const char* name) {
    auto* library = new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
    library->impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_host>());
  };
  for (const char* name : kOnHost) replace(c10::DispatchKey::AutogradCUDA, name);
  // This one is replaced further down, so that a fault of the self-test can strike it.
  replace(c10::DispatchKey::CUDA, "_linalg_eigh");
  return true;
}

const bool kMoved = move_to_host();

}  // namespace
}  // namespace rehearsal
