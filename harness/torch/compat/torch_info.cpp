#include "harness/torch/compat/torch_info.h"

#include <ATen/Version.h>
#include <caffe2/core/common.h>
#include <link.h>
#include <torch/version.h>

#include <array>
#include <filesystem>
#include <vector>

#include "reports/base/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::array kBuildOptions = {"BLAS_INFO",     "BUILD_TYPE",   "COMMIT_SHA", "CUDA_VERSION",
                                      "CUDNN_VERSION", "ROCM_VERSION", "USE_CUDA",   "USE_GLOO",
                                      "USE_MKLDNN",    "USE_MPI",      "USE_NCCL",   "USE_OPENMP"};

std::vector<fs::path> loaded_paths() {
  std::vector<fs::path> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* result) {
        static_cast<std::vector<fs::path>*>(result)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

fs::path loaded_root() {
  for (const auto& path : loaded_paths()) {
    if (path.filename() == "libtorch_cpu.so")
      return absolute(path).lexically_normal().parent_path().parent_path();
  }
  return {};
}

/// Only the packaging knows suffixes such as `+cu130`.
std::string with_suffix(const std::string& version, const fs::path& root) {
  for (const char* file : {"version.py", "build-version"}) {
    const auto text = read_file(root / file).value_or("");
    const size_t start = text.find(version);
    if (start != std::string::npos)
      return text.substr(start, text.find_first_of("'\"\n", start) - start);
  }
  return version;
}

}  // namespace

TorchInfo loaded_torch() {
  const auto& options = caffe2::GetBuildOptions();
  const auto root = loaded_root();
  TorchInfo torch{with_suffix(options.at("TORCH_VERSION"), root), root.string(),
                  at::get_cpu_capability()};
  for (const char* name : kBuildOptions) {
    const auto found = options.find(name);
    if (found != options.end() && !found->second.empty()) torch.build.insert(*found);
  }
  return torch;
}

std::map<std::string, std::string> loaded_libraries() {
  std::map<std::string, std::string> libraries;
  for (const auto& path : loaded_paths()) {
    std::error_code no_file;
    const auto file = canonical(path, no_file);
    if (!no_file && path.filename().string().starts_with("lib")) libraries[path.filename()] = file;
  }
  return libraries;
}

bool peer_copy_makes_all_contexts(c10::DeviceType type) {
  constexpr bool kFillsEventPools = TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR == 11;
  return kFillsEventPools && type == c10::kCUDA;
}

std::string compiled_torch_version() { return TORCH_VERSION; }

}  // namespace assay
