// Named tensors in the format of torch.save.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "harness/torch/compat/aten.h"

namespace assay {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;
using StateDict = std::map<std::string, at::Tensor>;

/// Copies `state` into the tensors of the same names. Throws, having changed nothing, if one is
/// missing or has another shape.
void load_tensors(const NamedTensors& destination, const StateDict& state);

/// A dict of host tensors that `torch.load` reads.
std::string pickle_tensors(const NamedTensors& tensors);
StateDict unpickle_tensors(const std::string& bytes);

/// Replaces the file atomically.
void save_tensor_file(const std::filesystem::path& path, const NamedTensors& tensors);

/// Throws, naming the file, if it is missing or damaged.
StateDict load_tensor_file(const std::filesystem::path& path);

}  // namespace assay
