// Collectives of simulated tensors. As with a vendor's library, the group has no CPU backend.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "harness/selftest/sim/sim.h"
#include "harness/torch/distributed/native_group.h"

namespace assay::sim {
namespace {

/// c10d registers these for PrivateUse1 itself, and would hand Gloo the simulated tensors.
constexpr std::array kCollectives = {"allreduce_",
                                     "allreduce_coalesced_",
                                     "broadcast_",
                                     "reduce_",
                                     "allgather_",
                                     "_allgather_base_",
                                     "allgather_coalesced_",
                                     "allgather_into_tensor_coalesced_",
                                     "gather_",
                                     "scatter_",
                                     "reduce_scatter_",
                                     "_reduce_scatter_base_",
                                     "reduce_scatter_tensor_coalesced_",
                                     "alltoall_",
                                     "alltoall_base_",
                                     "send",
                                     "recv_",
                                     "barrier"};

class Collective final : public c10::OperatorKernel {
 public:
  explicit Collective(at::DeviceType type) : type_(type) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const auto argument = [&](const char* name) -> c10::IValue* {
      const auto index = op.schema().argumentIndexWithName(name);
      return index ? &*(stack->end() - std::ssize(op.schema().arguments()) + *index) : nullptr;
    };
    if (const auto* reduction = argument("reduce_op"); reduction != nullptr && type_ == at::kHPU) {
      // backend/helpers/collective_utils.cpp
      using Op = c10d::ReduceOp;
      const auto kind = reduction->toCustomClass<Op>()->op_;
      TORCH_CHECK(kind == Op::SUM || kind == Op::PRODUCT || kind == Op::MIN || kind == Op::MAX,
                  "Unsupported ReduceOp for HCCL process group");
    }
    auto& given = *argument("process_group");
    const auto group = given.toCustomClass<c10d::ProcessGroup>();
    given = wrap_backend(/*store=*/{}, at::kCPU, c10d::ProcessGroup::GLOO, group->getBackend(type_))
                .native()
                .group;
    run_on_host(op, stack);
  }

 private:
  at::DeviceType type_;
};

}  // namespace

void install_collectives(at::DeviceType type) {
  static torch::Library library(torch::Library::IMPL, "c10d",
                                c10::computeDispatchKey(at::kFloat, at::kStrided, at::Device(type)),
                                __FILE__, __LINE__);
  for (const char* name : kCollectives)
    library.impl(name,
                 torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Collective>(type)));
}

}  // namespace assay::sim
