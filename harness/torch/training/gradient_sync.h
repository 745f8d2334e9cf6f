// Drives the real c10d::Reducer, as DistributedDataParallel does.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "harness/torch/distributed/communicator.h"
#include "harness/torch/training/module.h"

namespace assay {

struct DdpOptions {
  std::optional<double> bucket_cap_mb;  ///< Unset: 25, and 1 for the first bucket.
  bool gradient_as_bucket_view = false;
  bool static_graph = false;
  bool find_unused_parameters = false;
};

/// Averages the gradients of a module over the ranks, during backward.
class GradientSync {
 public:
  /// Checks that all ranks have the same shapes, and gives them rank 0's values.
  GradientSync(const Module& module, const Communicator& communicator, const DdpOptions& options);
  GradientSync(const GradientSync&) = delete;
  GradientSync& operator=(const GradientSync&) = delete;
  ~GradientSync();

  /// Wraps the module's forward. With `sync` off, the backward that follows only accumulates.
  at::Tensor forward(const std::function<at::Tensor()>& run_module, bool sync);

  /// The reducer's own buffers, one per bucket.
  [[nodiscard]] Tensors buckets() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace assay
