#include "harness/torch/distributed/communicator.h"

#include <array>

#include "harness/torch/distributed/activity.h"
#include "harness/torch/distributed/native_group.h"

namespace assay {
namespace {

template <class Options>
Options reducing(Reduction reduction) {
  using Op = c10d::ReduceOp;
  constexpr std::array kOps = {Op::SUM, Op::PRODUCT, Op::MIN, Op::MAX,
                               Op::AVG, Op::BAND,    Op::BOR, Op::BXOR};
  Options options;
  options.reduceOp = kOps.at(static_cast<size_t>(reduction));
  return options;
}

template <class Options>
Options rooted(int root, Options options = {}) {
  options.rootRank = root;
  return options;
}

Pending pending(const c10::intrusive_ptr<c10d::Work>& work) {
  return Pending([work] {
    if (work) work->wait();
    leave_collective();
  });
}

}  // namespace

NativeGroup& Communicator::entering(const char* collective) const {
  current_collective = collective;
  return *group_;
}

int Communicator::rank() const { return group_->group->getRank(); }

int Communicator::size() const { return group_->group->getSize(); }

Pending Communicator::all_reduce(const at::Tensor& tensor, Reduction reduction) const {
  Tensors tensors = {tensor};
  return pending(entering("all_reduce")
                     .group->allreduce(tensors, reducing<c10d::AllreduceOptions>(reduction)));
}

Pending Communicator::broadcast(const at::Tensor& tensor, int root) const {
  Tensors tensors = {tensor};
  return pending(
      entering("broadcast").group->broadcast(tensors, rooted<c10d::BroadcastOptions>(root)));
}

Pending Communicator::all_gather(const Tensors& outputs, const at::Tensor& input) const {
  std::vector<Tensors> lists = {outputs};
  Tensors inputs = {input};
  return pending(entering("all_gather").group->allgather(lists, inputs));
}

Pending Communicator::all_reduce_coalesced(Tensors tensors, Reduction reduction) const {
  return pending(entering("all_reduce_coalesced")
                     .group->allreduce_coalesced(
                         tensors, reducing<c10d::AllreduceCoalescedOptions>(reduction)));
}

Pending Communicator::reduce(const at::Tensor& tensor, Reduction reduction, int root) const {
  Tensors tensors = {tensor};
  return pending(entering("reduce").group->reduce(
      tensors, rooted(root, reducing<c10d::ReduceOptions>(reduction))));
}

Pending Communicator::reduce_scatter(const at::Tensor& output, const Tensors& inputs,
                                     Reduction reduction) const {
  Tensors outputs = {output};
  std::vector<Tensors> lists = {inputs};
  return pending(
      entering("reduce_scatter")
          .group->reduce_scatter(outputs, lists, reducing<c10d::ReduceScatterOptions>(reduction)));
}

// Newer releases have new names for the next five, and keep the old ones, which every release has.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

Pending Communicator::reduce_scatter_tensor(at::Tensor output, at::Tensor input,
                                            Reduction reduction) const {
  return pending(entering("reduce_scatter_tensor")
                     .group->_reduce_scatter_base(output, input,
                                                  reducing<c10d::ReduceScatterOptions>(reduction)));
}

Pending Communicator::reduce_scatter_coalesced(Tensors outputs, Tensors inputs,
                                               Reduction reduction) const {
  return pending(entering("reduce_scatter_coalesced")
                     .group->reduce_scatter_tensor_coalesced(
                         outputs, inputs, reducing<c10d::ReduceScatterOptions>(reduction)));
}

Pending Communicator::all_gather_tensor(at::Tensor output, at::Tensor input) const {
  return pending(entering("all_gather_tensor").group->_allgather_base(output, input));
}

Pending Communicator::all_gather_coalesced(Tensors outputs, Tensors inputs) const {
  return pending(
      entering("all_gather_coalesced").group->allgather_into_tensor_coalesced(outputs, inputs));
}

Pending Communicator::all_to_all_tensor(at::Tensor output, at::Tensor input,
                                        std::vector<int64_t> output_rows,
                                        std::vector<int64_t> input_rows) const {
  return pending(
      entering("all_to_all_tensor").group->alltoall_base(output, input, output_rows, input_rows));
}

#pragma GCC diagnostic pop

Pending Communicator::gather(const Tensors& outputs, const at::Tensor& input, int root) const {
  std::vector<Tensors> lists(outputs.empty() ? 0 : 1, outputs);
  Tensors inputs = {input};
  return pending(
      entering("gather").group->gather(lists, inputs, rooted<c10d::GatherOptions>(root)));
}

Pending Communicator::scatter(const at::Tensor& output, const Tensors& inputs, int root) const {
  Tensors outputs = {output};
  std::vector<Tensors> lists(inputs.empty() ? 0 : 1, inputs);
  return pending(
      entering("scatter").group->scatter(outputs, lists, rooted<c10d::ScatterOptions>(root)));
}

Pending Communicator::all_to_all(Tensors outputs, Tensors inputs) const {
  return pending(entering("all_to_all").group->alltoall(outputs, inputs));
}

Pending Communicator::send(const at::Tensor& tensor, int destination) const {
  Tensors tensors = {tensor};
  return pending(entering("send").group->send(tensors, destination, /*tag=*/0));
}

Pending Communicator::receive(const at::Tensor& tensor, int source) const {
  Tensors tensors = {tensor};
  return pending(entering("receive").group->recv(tensors, source, /*tag=*/0));
}

Pending Communicator::barrier() const {
  // Without a device, LibTorch looks for the group's CPU backend.
  c10d::BarrierOptions options;
  options.device = group_->device;
  if (group_->device.has_index()) options.device_ids = {group_->device.index()};
  return pending(entering("barrier").group->barrier(options));
}

at::Tensor Communicator::stack(const at::Tensor& tensor) const {
  const auto input = tensor.detach().contiguous();
  Tensors outputs;
  for (int peer = 0; peer < size(); ++peer) outputs.push_back(at::empty_like(input));
  all_gather(outputs, input).wait();
  return at::stack(outputs);
}

}  // namespace assay
