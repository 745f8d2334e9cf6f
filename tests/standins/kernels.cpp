// A library that only replaces a kernel, as those of CPU vendors do. With STANDIN_WRONG, it is
// wrong.
#include <ATen/ops/mul.h>
#include <torch/library.h>

#include <cstdlib>

namespace {

at::Tensor negated(const at::Tensor& input) {
  return at::mul(input, std::getenv("STANDIN_WRONG") == nullptr ? -1 : -2);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, CPU, library) { library.impl("neg", negated); }
