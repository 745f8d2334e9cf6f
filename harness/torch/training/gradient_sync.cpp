#include "harness/torch/training/gradient_sync.h"

#include <torch/csrc/autograd/engine.h>
#include <torch/csrc/distributed/c10d/logger.hpp>

#include <algorithm>
#include <limits>

#include "harness/torch/compat/reducer.h"
#include "harness/torch/distributed/activity.h"
#include "harness/torch/distributed/native_group.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr size_t kBroadcastChunkBytes = size_t{250} << 20U;

Tensors detached(const NamedTensors& named) {
  return transformed(named, [](const auto& entry) { return entry.second.detach(); });
}

ReducerArguments reducer_arguments(const Module& module, const Communicator& communicator,
                                   const DdpOptions& options) {
  ReducerArguments arguments{.group = communicator.native().group,
                             .bucket_bytes = c10d::kDefaultBucketBytesCap,
                             .first_bucket_bytes = c10d::kDefaultFirstBucketBytes,
                             .find_unused_parameters = options.find_unused_parameters,
                             .gradient_as_bucket_view = options.gradient_as_bucket_view};
  for (const auto& [name, parameter] : module.named_parameters()) {
    if (!parameter.requires_grad()) continue;
    arguments.names[arguments.parameters.size()] = name;
    arguments.parameters.push_back(parameter);
  }
  if (options.bucket_cap_mb) {
    arguments.bucket_bytes = arguments.first_bucket_bytes =
        static_cast<int64_t>(*options.bucket_cap_mb * (1U << 20U));
  }
  // The reducer rebuilds its buckets once it has seen the order of the gradients. When it searches
  // for unused parameters it never does, so they get their sizes now.
  std::vector<size_t> limits = {std::numeric_limits<int64_t>::max()};
  if (options.find_unused_parameters && !options.static_graph) {
    limits = {static_cast<size_t>(arguments.first_bucket_bytes),
              static_cast<size_t>(arguments.bucket_bytes)};
  }
  arguments.buckets =
      std::get<0>(c10d::compute_bucket_assignment_by_size(arguments.parameters, limits));
  std::ranges::reverse(arguments.buckets);
  return arguments;
}

}  // namespace

struct GradientSync::State {
  DdpOptions options;
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  Tensors buffers;
  std::shared_ptr<c10d::Reducer> reducer;
  std::shared_ptr<c10d::Logger> logger;  ///< The reducer holds it only weakly.
  bool buffers_due = true;
  bool first_reduction_due = true;
};

GradientSync::GradientSync(const Module& module, const Communicator& communicator,
                           const DdpOptions& options)
    : state_(std::make_unique<State>(
          State{options, communicator.native().group, detached(module.named_buffers())})) {
  const auto arguments = reducer_arguments(module, communicator, options);
  c10d::verify_params_across_processes(state_->group, arguments.parameters, std::nullopt);
  c10d::broadcast_coalesced(state_->group, detached(module.state_dict()), kBroadcastChunkBytes);
  state_->reducer = make_reducer(arguments);
  state_->logger = std::make_shared<c10d::Logger>(state_->reducer);
  state_->reducer->set_logger(state_->logger);
  if (options.static_graph) state_->reducer->set_static_graph();
}

GradientSync::~GradientSync() = default;

at::Tensor GradientSync::forward(const std::function<at::Tensor()>& run_module, bool sync) {
  auto& [options, group, buffers, reducer, logger, buffers_due, first_reduction_due] = *state_;
  const bool training = at::GradMode::is_enabled();
  // A static graph is learnt in the first backward, and the reducer asserts if that one does not
  // reduce. Averaging early changes no sum: the average of equal gradients is themselves.
  const bool learning_graph = training && options.static_graph && first_reduction_due;
  const bool reducing = training && (sync || learning_graph);
  if (reducing) reducer->prepare_for_forward();
  if (training) reducer->rebuild_buckets();
  if (buffers_due && !buffers.empty())
    c10d::broadcast_coalesced(group, buffers, kBroadcastChunkBytes);
  buffers_due = reducing;

  auto output = run_module();

  const bool searching = options.find_unused_parameters && !options.static_graph;
  if (reducing) reducer->prepare_for_backward(searching ? Tensors{output} : Tensors{});
  if (reducing) current_collective = "the backward with its all_reduce of gradients";
  if (learning_graph) {
    first_reduction_due = false;
    // In that backward the reducer's hooks only count, and the reduction must follow at its end.
    output.register_hook([weak = std::weak_ptr(reducer)](const at::Tensor& /*gradient*/) {
      torch::autograd::Engine::get_default_engine().queue_callback([weak] {
        if (const auto alive = weak.lock()) alive->delay_all_reduce();
      });
    });
  }
  return output;
}

Tensors GradientSync::buckets() const {
  return transformed(state_->reducer->get_grad_buckets(/*return_zero_tensors=*/false),
                     &c10d::GradBucket::getBuffer);
}

}  // namespace assay
