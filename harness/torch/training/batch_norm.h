// Batch normalisation, alone and across ranks.
#pragma once

#include <optional>

#include "harness/torch/distributed/communicator.h"
#include "harness/torch/training/module.h"

namespace assay {

struct BatchNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;  ///< Unset: the running statistics are a plain average.
  bool affine = true;
};

/// For inputs of any number of dimensions, with the channels in dimension 1.
class BatchNorm : public Module {
 public:
  explicit BatchNorm(int64_t channels, const BatchNormOptions& options = {});

 protected:
  at::Tensor forward(const at::Tensor& input) override;
  [[nodiscard]] ModulePtr shallow_copy() const override {
    return std::make_shared<BatchNorm>(*this);
  }

  /// Counts a training batch, and returns its weight in the running statistics.
  [[nodiscard]] double count_batch() const;
  [[nodiscard]] double eps() const { return options_.eps; }

 private:
  BatchNormOptions options_;
};

/// In training, it normalises with the statistics of all ranks' batches. A rank whose batch is
/// empty must still call it, and run its backward.
class SyncBatchNorm final : public BatchNorm {
 public:
  /// Shares the layer's parameters and statistics.
  SyncBatchNorm(const BatchNorm& layer, Communicator communicator)
      : BatchNorm(layer), communicator_(std::move(communicator)) {}

 protected:
  at::Tensor forward(const at::Tensor& input) override;
  [[nodiscard]] ModulePtr shallow_copy() const override {
    return std::make_shared<SyncBatchNorm>(*this);
  }

 private:
  Communicator communicator_;
};

/// The module, with every BatchNorm in it replaced by a SyncBatchNorm.
ModulePtr convert_sync_batchnorm(ModulePtr module, const Communicator& communicator);

}  // namespace assay
