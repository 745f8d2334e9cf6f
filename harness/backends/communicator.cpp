#include "harness/backends/communicator.h"

#include <array>

#include "harness/backends/native_group.h"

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
  });
}

}  // namespace

int Communicator::rank() const { return group_->group->getRank(); }

int Communicator::size() const { return group_->group->getSize(); }

Pending Communicator::all_reduce(const at::Tensor& tensor, Reduction reduction) const {
  Tensors tensors = {tensor};
  return pending(group_->group->allreduce(tensors, reducing<c10d::AllreduceOptions>(reduction)));
}

Pending Communicator::broadcast(const at::Tensor& tensor, int root) const {
  Tensors tensors = {tensor};
  return pending(group_->group->broadcast(tensors, rooted<c10d::BroadcastOptions>(root)));
}

Pending Communicator::all_gather(const Tensors& outputs, const at::Tensor& input) const {
  std::vector<Tensors> lists = {outputs};
  Tensors inputs = {input};
  return pending(group_->group->allgather(lists, inputs));
}

at::Tensor Communicator::stack(const at::Tensor& tensor) const {
  const auto input = tensor.detach().contiguous();
  Tensors outputs;
  for (int peer = 0; peer < size(); ++peer) outputs.push_back(at::empty_like(input));
  all_gather(outputs, input).wait();
  return at::stack(outputs);
}

}  // namespace assay
