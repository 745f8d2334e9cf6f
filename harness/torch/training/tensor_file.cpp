#include "harness/torch/training/tensor_file.h"

#include <fmt/format.h>
#include <torch/csrc/jit/serialization/pickle.h>

#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {

void load_tensors(const NamedTensors& destination, const StateDict& state) {
  for (const auto& [name, tensor] : destination) {
    const auto found = state.find(name);
    TORCH_CHECK(found != state.end(), "the state has no ", name);
    TORCH_CHECK(found->second.sizes() == tensor.sizes(), name, " has shape ", tensor.sizes(),
                ", but the state's has ", found->second.sizes());
  }
  const at::NoGradGuard no_grad;
  for (const auto& [name, tensor] : destination) tensor.copy_(state.at(name));
}

std::string pickle_tensors(const NamedTensors& tensors) {
  c10::Dict<std::string, at::Tensor> dict;
  for (const auto& [name, tensor] : tensors) dict.insert_or_assign(name, tensor.detach().cpu());
  // pickle_save would tag the dict with its type, which torch.load refuses by default.
  std::string pickle;
  torch::jit::Pickler pickler([&](const char* data, size_t size) { pickle.append(data, size); },
                              nullptr, nullptr, nullptr, nullptr, /*tag_aggregates=*/false);
  pickler.protocol();
  pickler.pushIValue(dict);
  pickler.stop();

  std::string bytes;
  caffe2::serialize::PyTorchStreamWriter archive([&](const void* data, size_t size) {
    bytes.append(static_cast<const char*>(data), size);
    return size;
  });
  archive.writeRecord("data.pkl", pickle.data(), pickle.size());
  for (size_t index = 0; const auto& tensor : pickler.tensorData()) {
    archive.writeRecord(fmt::format("data/{}", index++), tensor.storage().data(),
                        tensor.storage().nbytes());
  }
  archive.writeEndOfFile();
  return bytes;
}

StateDict unpickle_tensors(const std::string& bytes) {
  StateDict tensors;
  const auto dict =
      torch::jit::pickle_load(std::vector<char>(bytes.begin(), bytes.end())).toGenericDict();
  for (const auto& entry : dict) tensors[entry.key().toStringRef()] = entry.value().toTensor();
  return tensors;
}

void save_tensor_file(const std::filesystem::path& path, const NamedTensors& tensors) {
  replace_file(path, pickle_tensors(tensors));
}

StateDict load_tensor_file(const std::filesystem::path& path) {
  const auto bytes = read_file(path);
  if (!bytes) throw std::runtime_error(fmt::format("cannot read {}", path.string()));
  try {
    return unpickle_tensors(*bytes);
  } catch (const c10::Error& error) {
    throw std::runtime_error(fmt::format("{} is damaged, or is no dict of tensors: {}",
                                         path.string(), first_line(error.what())));
  }
}

}  // namespace assay
