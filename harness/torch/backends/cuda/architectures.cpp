#include "harness/torch/backends/cuda/architectures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>

#include "reports/base/text.h"

namespace assay {

std::string missing_kernels(std::string_view nvcc_flags, int capability) {
  const std::regex target(R"(code=(sm|compute)_(\d{2,3})([af]?))");
  std::vector<std::string> built;
  for (std::cregex_iterator match(nvcc_flags.begin(), nvcc_flags.end(), target), end; match != end;
       ++match) {
    const int own = std::stoi((*match)[2]);
    // Machine code serves later GPUs of its generation, and PTX any later one. The suffix `a` ties
    // either to one GPU, and `f` to its generation.
    const bool for_any_later = (*match)[1] == "compute" && (*match)[3] == "";
    if ((*match)[3] == "a" ? own == capability
                           : own <= capability && (for_any_later || own / 10 == capability / 10))
      return "";
    add_new(built, {fmt::format("{}.{}", own / 10, own % 10)});
  }
  if (built.empty()) return "";
  return fmt::format(
      "this LibTorch has no kernels for compute capability {}.{}, only for {}; install a build "
      "that has them, or select other devices",
      capability / 10, capability % 10, fmt::join(built, ", "));
}

std::vector<std::string> fused_attention_kernels(int capability, bool has_cudnn) {
  std::vector<std::string> kernels;
  if (capability >= 80) kernels.emplace_back("flash");
  if (capability >= 50) kernels.emplace_back("efficient");
  if (capability >= 80 && has_cudnn) kernels.emplace_back("cudnn");
  return kernels;
}

}  // namespace assay
