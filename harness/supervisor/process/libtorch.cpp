#include "harness/supervisor/process/libtorch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/text.h"
#include "reports/base/version.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// `prefix` may be a LibTorch itself, a Python environment or a folder of packages.
void add_libtorches(const fs::path& prefix, Paths& roots) {
  for (const char* pattern : {"lib/libtorch_cpu.so", "torch/lib/libtorch_cpu.so",
                              "lib*/python3*/*-packages/torch/lib/libtorch_cpu.so"}) {
    for (const auto& library : matching(prefix, pattern)) {
      const auto root = library.parent_path().parent_path().lexically_normal();
      if (!contains(roots, root)) roots.push_back(root);
    }
  }
}

/// Python is never run: it may be slow, or hang on a network file system.
Paths candidates(const Environment& environment) {
  Paths roots;
  const auto each = [&](const char* variable, const fs::path& to_prefix) {
    for (const auto& entry : split(value_of(environment, variable), ':')) {
      if (!entry.empty()) add_libtorches((entry / to_prefix).lexically_normal(), roots);
    }
  };
  each("ASSAY_PYTHON", "../..");
  each("LD_LIBRARY_PATH", "..");
  each("PYTHONPATH", ".");
  each("VIRTUAL_ENV", ".");
  each("CONDA_PREFIX", ".");
  each("PATH", "..");
  each("HOME", ".local");
  for (const char* prefix : {"/usr/local", "/usr", "/opt/conda", "/opt/libtorch", kTorchRoot})
    add_libtorches(prefix, roots);
  return roots;
}

/// Empty if its files do not say.
std::string release_at(const fs::path& root) {
  const std::array<std::pair<const char*, std::string_view>, 3> stamps = {
      {{"version.py", "__version__ = '"},
       {"include/caffe2/core/macros.h", R"("TORCH_VERSION", ")"},
       {"build-version", ""}}};
  for (const auto& [file, before] : stamps) {
    const auto text = read_file(root / file).value_or("");
    if (const size_t start = text.find(before); start != std::string::npos && !text.empty()) {
      const auto rest = text.substr(start + before.size());
      return rest.substr(0, rest.find_first_not_of("0123456789."));
    }
  }
  return "";
}

/// Why the worker cannot use it; empty if it can.
std::string unfitness(const fs::path& root) {
  const auto release = release_at(root);
  if (!release.empty() && !VersionRange(kTorchVersion).admits(release)) return "is " + release;
  const bool lacks_cuda = kTorchHasCuda && !exists(root / "lib/libtorch_cuda.so");
  return lacks_cuda ? "has no CUDA" : "";
}

fs::path choose(const Paths& roots, const std::string& named) {
  std::vector<std::string> others;
  for (const auto& root : roots) {
    const auto why = unfitness(root);
    if (why.empty()) return root;
    others.push_back(fmt::format("{} {}", root.string(), why));
  }
  if (others.empty())
    others.push_back(named.empty() ? "none was found" : "ASSAY_LIBTORCH=" + named + " holds none");
  throw Incomplete(fmt::format(
      "this assay needs LibTorch {}{}, but {}. Activate the Python environment that has it, or set "
      "ASSAY_LIBTORCH to that environment or to the folder with lib/libtorch_cpu.so",
      kTorchVersion, kTorchHasCuda ? " with CUDA" : "", some_of(others, 3)));
}

/// Links are not followed: a virtual environment's Python is one.
fs::path active_python(const Environment& environment) {
  auto name = value_of(environment, "ASSAY_PYTHON");
  if (name.find('/') != std::string::npos) return fs::absolute(name);
  if (const fs::path prefix = value_of(environment, "VIRTUAL_ENV"); name.empty() && !prefix.empty())
    return prefix / "bin/python3";
  if (name.empty()) name = "python3";
  for (const fs::path folder : split(value_of(environment, "PATH"), ':')) {
    if (folder.is_absolute() && access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  return {};
}

/// The folders of the packages named torch, in the order in which that Python would try them.
Paths importable_torches(const Environment& environment) {
  Paths found;
  const auto look_in = [&](const fs::path& folder, const std::string& packages) {
    if (folder.empty()) return;
    for (const auto& file : matching(folder, packages + "torch/version.py"))
      found.push_back(file.parent_path());
  };
  for (const auto& folder : split(value_of(environment, "PYTHONPATH"), ':')) look_in(folder, "");
  const auto python = active_python(environment);
  if (python.empty()) return found;
  std::error_code absent;
  const auto prefix = fs::weakly_canonical(python.parent_path(), absent).parent_path();
  const auto program = fs::canonical(python, absent).filename().string();
  const auto packages =
      fmt::format("lib*/{}/*-packages/", program.starts_with("python3.") ? program : "python3*");
  if (!exists(prefix / "pyvenv.cfg", absent)) {
    look_in(value_of(environment, "HOME"), ".local/" + packages);
    look_in(prefix / "local", packages);
  }
  look_in(prefix, packages);
  look_in(prefix, "lib/python3/dist-packages/");
  return found;
}

}  // namespace

std::optional<OtherTorch> other_active_torch(const Environment& environment,
                                             const TorchInfo& checked) {
  constexpr const char* kLibrary = "lib/libtorch_cpu.so";
  const auto torches = importable_torches(environment);
  std::error_code absent;
  if (torches.empty() ||
      equivalent(torches.front() / kLibrary, fs::path(checked.root) / kLibrary, absent))
    return std::nullopt;
  const auto release = release_at(torches.front());
  return OtherTorch{checked.version, release.empty() ? "unknown" : release, torches.front()};
}

Environment with_libtorch(Environment environment, const fs::path& worker) {
  // The wheel's command has compared the wheel with its Python's torch.
  if (const auto advice = value_of(environment, "ASSAY_WHEEL_MISMATCH"); !advice.empty())
    throw Incomplete(advice);
  const auto named = value_of(environment, "ASSAY_LIBTORCH");
  const bool installed = exists(worker.parent_path() / "../share/assay");
  if (named.empty() && !installed) return environment;
  Paths roots;
  if (named.empty()) {
    roots = candidates(environment);
  } else {
    add_libtorches(fs::absolute(named), roots);
  }
  const auto root = choose(roots, named);
  std::vector<std::string> folders = {root / "lib"};
  // A wheel's CUDA and ROCm libraries are packages beside it, and Intel's lie in its environment.
  for (const char* pattern : {"nvidia/*/lib", "_rocm_sdk_*/lib", "_rocm_sdk_*/lib/*/lib"}) {
    for (const auto& folder : matching(root.parent_path(), pattern)) folders.push_back(folder);
  }
  if (exists(root / "lib/libtorch_xpu.so"))
    folders.push_back((root / "../../..").lexically_normal());
  if (const auto own = value_of(environment, "LD_LIBRARY_PATH"); !own.empty())
    folders.push_back(own);
  environment["LD_LIBRARY_PATH"] = joined(folders, ":");
  return environment;
}

}  // namespace assay
