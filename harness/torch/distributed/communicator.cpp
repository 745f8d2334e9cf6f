#include "harness/torch/distributed/communicator.h"

#include <array>

#include "harness/torch/dispatch/recording.h"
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

std::string in_python(Reduction reduction) {
  constexpr std::array kNames = {"SUM", "PRODUCT", "MIN", "MAX", "AVG", "BAND", "BOR", "BXOR"};
  return std::string("dist.ReduceOp.") + kNames.at(static_cast<size_t>(reduction));
}

/// A collective that is about to begin, as stack traces and recordings are told of it.
class Entry {
 public:
  /// `call` is Python, without its last parenthesis: a function of `dist`, or else a method of the
  /// group.
  template <class... Values>
  Entry(const Communicator& group, const char* collective, const std::string& call,
        const Values&... values) {
    current_collective = collective;
    auto* recording = Recording::active();
    if (recording == nullptr) return;
    static int count = 0;
    work_ = fmt::format("work_{}", ++count);
    const auto& name = group.name_in_python();
    const auto whole = !call.starts_with("dist.")
                           ? name + "." + call
                           : fmt::format("{}{}group={}{}", call, call.ends_with('(') ? "" : ", ",
                                         name, call.starts_with("dist.i") ? "" : ", async_op=True");
    recording->add_call(work_ + " = " + whole + ")", {c10::IValue(values)...});
  }

  [[nodiscard]] Pending pending(const c10::intrusive_ptr<c10d::Work>& work) const {
    return Pending([work, name = work_] {
      if (auto* recording = Recording::active()) recording->add_call(name + ".wait()", {});
      const Recording::Inside inside;
      if (work) work->wait();
      leave_collective();
    });
  }

 private:
  std::string work_;
};

}  // namespace

int Communicator::rank() const { return group_->group->getRank(); }

int Communicator::size() const { return group_->group->getSize(); }

Pending Communicator::all_reduce(const at::Tensor& tensor, Reduction reduction) const {
  Tensors tensors = {tensor};
  const Entry entry(*this, "all_reduce", "dist.all_reduce({}, op=" + in_python(reduction), tensor);
  return entry.pending(
      group_->group->allreduce(tensors, reducing<c10d::AllreduceOptions>(reduction)));
}

Pending Communicator::broadcast(const at::Tensor& tensor, int root) const {
  Tensors tensors = {tensor};
  const Entry entry(*this, "broadcast", "dist.broadcast({}, group_src={}", tensor, root);
  return entry.pending(group_->group->broadcast(tensors, rooted<c10d::BroadcastOptions>(root)));
}

Pending Communicator::all_gather(const Tensors& outputs, const at::Tensor& input) const {
  std::vector<Tensors> lists = {outputs};
  Tensors inputs = {input};
  const Entry entry(*this, "all_gather", "dist.all_gather({}, {}", outputs, input);
  return entry.pending(group_->group->allgather(lists, inputs));
}

Pending Communicator::all_reduce_coalesced(Tensors tensors, Reduction reduction) const {
  const Entry entry(*this, "all_reduce_coalesced",
                    "dist.all_reduce_coalesced({}, op=" + in_python(reduction), tensors);
  return entry.pending(group_->group->allreduce_coalesced(
      tensors, reducing<c10d::AllreduceCoalescedOptions>(reduction)));
}

Pending Communicator::reduce(const at::Tensor& tensor, Reduction reduction, int root) const {
  Tensors tensors = {tensor};
  const Entry entry(*this, "reduce", "dist.reduce({}, group_dst={}, op=" + in_python(reduction),
                    tensor, root);
  return entry.pending(
      group_->group->reduce(tensors, rooted(root, reducing<c10d::ReduceOptions>(reduction))));
}

Pending Communicator::reduce_scatter(const at::Tensor& output, const Tensors& inputs,
                                     Reduction reduction) const {
  Tensors outputs = {output};
  std::vector<Tensors> lists = {inputs};
  const Entry entry(*this, "reduce_scatter",
                    "dist.reduce_scatter({}, {}, op=" + in_python(reduction), output, inputs);
  return entry.pending(group_->group->reduce_scatter(
      outputs, lists, reducing<c10d::ReduceScatterOptions>(reduction)));
}

// Newer releases have new names for the next five, and keep the old ones, which every release has.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

Pending Communicator::reduce_scatter_tensor(at::Tensor output, at::Tensor input,
                                            Reduction reduction) const {
  const Entry entry(*this, "reduce_scatter_tensor",
                    "dist.reduce_scatter_tensor({}, {}, op=" + in_python(reduction), output, input);
  return entry.pending(group_->group->_reduce_scatter_base(
      output, input, reducing<c10d::ReduceScatterOptions>(reduction)));
}

Pending Communicator::reduce_scatter_coalesced(Tensors outputs, Tensors inputs,
                                               Reduction reduction) const {
  if (auto* recording = Recording::active())
    recording->add_setting("options = dist.ReduceScatterOptions(); options.reduceOp = " +
                           in_python(reduction));
  const Entry entry(*this, "reduce_scatter_coalesced",
                    "reduce_scatter_tensor_coalesced({}, {}, options", outputs, inputs);
  return entry.pending(group_->group->reduce_scatter_tensor_coalesced(
      outputs, inputs, reducing<c10d::ReduceScatterOptions>(reduction)));
}

Pending Communicator::all_gather_tensor(at::Tensor output, at::Tensor input) const {
  const Entry entry(*this, "all_gather_tensor", "dist.all_gather_into_tensor({}, {}", output,
                    input);
  return entry.pending(group_->group->_allgather_base(output, input));
}

Pending Communicator::all_gather_coalesced(Tensors outputs, Tensors inputs) const {
  const Entry entry(*this, "all_gather_coalesced", "allgather_into_tensor_coalesced({}, {}",
                    outputs, inputs);
  return entry.pending(group_->group->allgather_into_tensor_coalesced(outputs, inputs));
}

Pending Communicator::all_to_all_tensor(at::Tensor output, at::Tensor input,
                                        std::vector<int64_t> output_rows,
                                        std::vector<int64_t> input_rows) const {
  const Entry entry(*this, "all_to_all_tensor", "dist.all_to_all_single({}, {}, {}, {}", output,
                    input, output_rows, input_rows);
  return entry.pending(group_->group->alltoall_base(output, input, output_rows, input_rows));
}

#pragma GCC diagnostic pop

Pending Communicator::gather(const Tensors& outputs, const at::Tensor& input, int root) const {
  std::vector<Tensors> lists(outputs.empty() ? 0 : 1, outputs);
  Tensors inputs = {input};
  const Entry entry(*this, "gather", "dist.gather({}, {} or None, group_dst={}", input, outputs,
                    root);
  return entry.pending(group_->group->gather(lists, inputs, rooted<c10d::GatherOptions>(root)));
}

Pending Communicator::scatter(const at::Tensor& output, const Tensors& inputs, int root) const {
  Tensors outputs = {output};
  std::vector<Tensors> lists(inputs.empty() ? 0 : 1, inputs);
  const Entry entry(*this, "scatter", "dist.scatter({}, {} or None, group_src={}", output, inputs,
                    root);
  return entry.pending(group_->group->scatter(outputs, lists, rooted<c10d::ScatterOptions>(root)));
}

Pending Communicator::all_to_all(Tensors outputs, Tensors inputs) const {
  const Entry entry(*this, "all_to_all", "dist.all_to_all({}, {}", outputs, inputs);
  return entry.pending(group_->group->alltoall(outputs, inputs));
}

Pending Communicator::send(const at::Tensor& tensor, int destination) const {
  Tensors tensors = {tensor};
  const Entry entry(*this, "send", "dist.isend({}, group_dst={}", tensor, destination);
  return entry.pending(group_->group->send(tensors, destination, /*tag=*/0));
}

Pending Communicator::receive(const at::Tensor& tensor, int source) const {
  Tensors tensors = {tensor};
  const Entry entry(*this, "receive", "dist.irecv({}, group_src={}", tensor, source);
  return entry.pending(group_->group->recv(tensors, source, /*tag=*/0));
}

Pending Communicator::barrier() const {
  // Without a device, LibTorch looks for the group's CPU backend.
  c10d::BarrierOptions options;
  options.device = group_->device;
  if (group_->device.has_index()) options.device_ids = {group_->device.index()};
  const Entry entry(*this, "barrier", "dist.barrier(");
  return entry.pending(group_->group->barrier(options));
}

at::Tensor Communicator::stack(const at::Tensor& tensor) const {
  const auto input = tensor.detach().contiguous();
  Tensors outputs;
  for (int peer = 0; peer < size(); ++peer) outputs.push_back(at::empty_like(input));
  all_gather(outputs, input).wait();
  return at::stack(outputs);
}

}  // namespace assay
