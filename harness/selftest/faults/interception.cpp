#include "harness/selftest/faults/interception.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <algorithm>
#include <span>

#include "harness/torch/dispatch/boxed_tensors.h"
#include "harness/worker/api/faults.h"
#include "reports/base/text.h"

namespace assay::injection {
namespace {

class BoxedCall final : public Call {
 public:
  BoxedCall(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack& stack)
      : op_(op),
        keys_(keys),
        stack_(stack),
        first_(stack.size() - op.schema().arguments().size()),
        arguments_(stack.begin() + static_cast<ptrdiff_t>(first_), stack.end()) {}

  [[nodiscard]] std::vector<at::Tensor> tensors(const std::string& name) const override {
    return tensors_in({&arguments_[index_of(name)], 1});
  }
  [[nodiscard]] std::vector<at::Tensor> all_tensors() const { return tensors_in(arguments_); }
  [[nodiscard]] double number(const std::string& name) const override {
    return arguments_[index_of(name)].toScalar().toDouble();
  }

  void set(const std::string& name, double value) override {
    auto& argument = arguments_[index_of(name)];
    if (argument.isBool()) {
      argument = value != 0;
    } else {
      argument = argument.isInt() ? c10::IValue(static_cast<int64_t>(value)) : c10::IValue(value);
    }
  }
  void drop(const std::string& name) override { arguments_[index_of(name)] = c10::IValue(); }
  void replace(const std::string& name,
               const std::function<at::Tensor(const at::Tensor&)>& function) override {
    auto& argument = arguments_[index_of(name)];
    argument = map_tensors(argument, function);
  }

  std::vector<at::Tensor> run() override {
    if (!std::exchange(ran_, true)) {
      std::ranges::copy(arguments_, stack_.begin() + static_cast<ptrdiff_t>(first_));
      op_.redispatchBoxed(keys_ & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER,
                                                      c10::DispatchKey::BackendSelect),
                          &stack_);
    }
    return tensors_in(std::span(stack_).subspan(first_));
  }

 private:
  static std::vector<at::Tensor> tensors_in(std::span<const c10::IValue> values) {
    std::vector<at::Tensor> found;
    for (const auto& value : values) collect_tensors(value, found);
    return found;
  }

  [[nodiscard]] size_t index_of(const std::string& name) const {
    const auto index = op_.schema().argumentIndexWithName(name);
    TORCH_CHECK(index, "the injected fault names the argument ", name, ", which is not in ",
                op_.schema());
    return static_cast<size_t>(index.value_or(0));
  }

  const c10::OperatorHandle& op_;
  c10::DispatchKeySet keys_;
  torch::jit::Stack& stack_;
  size_t first_;
  std::vector<c10::IValue> arguments_;
  bool ran_ = false;
};

class Interceptor final : public c10::OperatorKernel {
 public:
  Interceptor(const Fault& fault, at::DeviceType type)
      : action_(fault.action), type_(type), in_fp64_(fault.in_fp64) {
    if (fault.bad_device != nullptr) index_ = parse_int(split(fault.bad_device, ':').back());
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) const {
    // The action calls operators too, and they must be sound.
    thread_local bool inside = false;
    BoxedCall call(op, keys, *stack);
    if (!inside && strikes(call.all_tensors())) {
      inside = true;
      const auto leave = c10::make_scope_exit([] { inside = false; });
      const at::NoGradGuard no_grad;
      action_(call);
      // Only now: a case that fails because the action itself threw has caught nothing.
      note_fault_fired();
    }
    call.run();
  }

 private:
  [[nodiscard]] bool strikes(const std::vector<at::Tensor>& tensors) const {
    if (tensors.empty()) return false;
    const auto& first = tensors.front();
    return first.numel() > 0 && (first.scalar_type() == at::kDouble) == in_fp64_ &&
           first.device().type() == type_ && (!index_ || index_ == first.device().index());
  }

  FaultAction action_;
  at::DeviceType type_;
  bool in_fp64_;
  std::optional<int> index_;
};

void install(const Fault& fault, at::DeviceType type) {
  const auto space = split(fault.operation, ':').front();
  // Every call passes this key on its way to the backend, and these operators have no kernel there.
  static torch::Library library(torch::Library::IMPL, space, c10::DispatchKey::BackendSelect,
                                __FILE__, __LINE__);
  for (const auto& operation : split(fault.operation, ' ')) {
    library.impl(operation.c_str(), torch::CppFunction::makeFromBoxedFunctor(
                                        std::make_unique<Interceptor>(fault, type)));
  }
}

}  // namespace

FaultRegistration::FaultRegistration(const std::vector<Fault>& faults) {
  for (const auto& fault : faults) {
    const auto cases =
        fault.cases == nullptr ? std::string(suite_of(fault.name)) + ".*" : fault.cases;
    register_fault(
        {fault.name, cases, fault.bad_device == nullptr ? "" : fault.bad_device, fault.min_ranks},
        [fault](at::DeviceType type) { install(fault, type); });
  }
}

}  // namespace assay::injection
