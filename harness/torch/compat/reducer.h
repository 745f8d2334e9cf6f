// c10d::Reducer, whose constructor differs between LibTorch releases.
#pragma once

#include <torch/csrc/distributed/c10d/reducer.hpp>

#include <memory>

namespace assay {

struct ReducerArguments {
  std::vector<at::Tensor> parameters;
  std::vector<std::vector<size_t>> buckets;
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  int64_t bucket_bytes = 0;
  int64_t first_bucket_bytes = 0;
  bool find_unused_parameters = false;
  bool gradient_as_bucket_view = false;
  std::unordered_map<size_t, std::string> names;
};

inline std::shared_ptr<c10d::Reducer> make_reducer(const ReducerArguments& given) {
  // Asking the compiler also serves the nightly builds between two releases.
  const auto make = []<class... Arguments>(const Arguments&... arguments) {
    if constexpr (std::is_constructible_v<c10d::Reducer, Arguments...>) {
      return std::make_shared<c10d::Reducer>(arguments...);
    } else {
      return std::make_shared<c10d::Reducer>(arguments...,
                                             /*bucket_bytes_cap_list=*/std::vector<int64_t>());
    }
  };
  return make(given.parameters, given.buckets, given.group,
              /*expect_sparse_gradients=*/std::vector<bool>(given.parameters.size()),
              given.bucket_bytes, given.find_unused_parameters, given.gradient_as_bucket_view,
              given.names, given.first_bucket_bytes, /*skip_all_reduce_unused_params=*/false,
              /*use_python_reducer=*/false);
}

}  // namespace assay
