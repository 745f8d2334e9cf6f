// Wraps every CUDA kernel of ATen. The real one runs first, with launches that do nothing, so its
// checks, refusals, dtypes and strides are CUDA's own. The values then come from the CPU's kernel,
// on contiguous fp32 or fp64 copies, which keeps the CPU's own defects out.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <set>

#include "harness/torch/compat/quiet_warnings.h"
#include "harness/torch/dispatch/boxed_tensors.h"
#include "tests/rehearsal/devices.h"
#include "tests/rehearsal/formulas.h"
#include "tests/rehearsal/ordering.h"

namespace rehearsal {
namespace {

using at::Tensor;
using Names = std::set<std::string_view>;
using torch::jit::Stack;

/// They launch nothing, and the stand-in for the runtime does all that they need, or they run on
/// the host.
const Names kLeftAlone = {"aten::empty",
                          "aten::empty_strided",
                          "aten::resize_",
                          "aten::set_",
                          "aten::is_set_to",
                          "aten::record_stream",
                          "aten::_fused_sdp_choice",
                          "aten::_linalg_eigh",
                          "aten::_use_cudnn_ctc_loss",
                          "aten::_use_miopen_ctc_loss",
                          "aten::_local_scalar_dense",
                          "aten::_efficientzerotensor"};
/// They have a generic kernel, which launches CUDA's without the dispatcher.
const Names kGeneric = {"aten::copy_", "aten::convolution", "aten::convolution_backward"};
/// Their results depend on the exact dtype.
const Names kNeverWidened = {"aten::uniform_", "aten::random_"};
/// The CPU's kernels for fp32 fail at the end of its range.
const Names kInFp64 = {"aten::gelu", "aten::fmod", "aten::remainder"};
const Names kProducts = {"aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm"};

std::vector<Tensor> tensors_in(const c10::IValue& value) {
  std::vector<Tensor> found;
  assay::collect_tensors(value, found);
  return found;
}

/// The same memory, as the host can reach it.
Tensor on_host(const Tensor& tensor) {
  if (!tensor.is_cuda()) return tensor;
  const auto options = at::TensorOptions(tensor.scalar_type());
  if (tensor.numel() == 0) return at::empty(tensor.sizes(), options);
  auto memory = at::from_blob(host_address(tensor.const_data_ptr()), tensor.sizes(),
                              tensor.strides(), options);
  memory._set_conj(tensor.is_conj());
  memory._set_neg(tensor.is_neg());
  return memory;
}

void note_access(const std::optional<Work>& work, const Tensor& tensor, bool writes) {
  if (!work || !tensor.is_cuda() || tensor.numel() == 0) return;
  access(*work, tensor.const_data_ptr(),
         at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize()),
         writes);
}

/// Host code that reads a size back from the device has got it wrong.
void store(const Tensor& target, const Tensor& values) {
  if (!target.defined() || !values.defined()) return;
  if (target.numel() != values.numel()) target.resize_(values.sizes());
  const auto memory = on_host(target);
  if (memory.const_data_ptr() != values.const_data_ptr())
    memory.copy_(values.reshape(target.sizes()));
}

bool is_narrow(at::ScalarType dtype) { return dtype == at::kHalf || dtype == at::kBFloat16; }

/// What tensor cores read of an fp32 factor. NaN stays, since its leading bit is set.
Tensor as_tf32(const Tensor& factor) {
  return factor.scalar_type() == at::kFloat ? (factor.view(at::kInt) & ~0x1fff).view(at::kFloat)
                                            : factor;
}

class Kernel final : public c10::OperatorKernel {
 public:
  explicit Kernel(const c10::OperatorHandle& op)
      : real_(op.getComputedKernelForDispatchKey(c10::DispatchKey::CUDA)),
        name_(op.schema().name()),
        formula_(op.schema().overload_name().empty() ? formula_for(name_) : nullptr) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) const {
    const auto& schema = op.schema().arguments();
    const auto first = stack->size() - schema.size();
    const Stack arguments(stack->begin() + static_cast<ptrdiff_t>(first), stack->end());
    // The operator that asks for the positions in a mask goes on with their number.
    const bool is_inner = DryRun::active() != nullptr && name_ != "aten::nonzero";
    if (is_inner || is_plain_copy(arguments)) return real_.callBoxed(op, keys, stack);
    std::optional<Work> work;
    {
      const DryRun dry_run;
      real_.callBoxed(op, keys, stack);
      work = dry_run.last;
    }
    for (size_t i = 0; i < schema.size(); ++i) {
      for (const auto& tensor : tensors_in(arguments[i]))
        note_access(work, tensor, is_written(schema[i]));
    }
    if (name_ == "aten::copy_") {
      on_host(arguments[0].toTensor()).copy_(on_host(arguments[1].toTensor()));
      return;
    }
    const auto values = compute(op, arguments);
    for (size_t i = 0; i < values.size(); ++i) {
      auto& result = stack->at(first + i);
      if (op.schema().returns()[i].alias_info() != nullptr) continue;
      if (!result.isTensor() && !result.isList()) result = values[i];
      store_all(result, values[i]);
      for (const auto& tensor : tensors_in(result)) note_access(work, tensor, true);
    }
  }

 private:
  /// The real kernel makes it one memcpy.
  [[nodiscard]] bool is_plain_copy(const Stack& arguments) const {
    if (name_ != "aten::copy_") return false;
    const auto& to = arguments[0].toTensor();
    const auto& from = arguments[1].toTensor();
    return to.dtype() == from.dtype() && to.sizes() == from.sizes() && to.is_contiguous() &&
           from.is_contiguous() && to.is_conj() == from.is_conj() && to.is_neg() == from.is_neg();
  }

  [[nodiscard]] bool is_written(const c10::Argument& argument) const {
    const auto* alias = argument.alias_info();
    return (alias != nullptr && alias->isWrite()) ||
           (argument.name().starts_with("running_") && !name_.ends_with("_backward"));
  }

  [[nodiscard]] bool uses_tf32(const std::string& argument) const {
    static const bool kHasTf32 = setting("REHEARSAL_CAPABILITY") >= 80;
    if (name_.starts_with("aten::convolution"))
      return kHasTf32 && (argument == "input" || argument == "weight") &&
             at::globalContext().allowTF32CuDNN();
    if (!kHasTf32 || !kProducts.contains(name_) || argument == "out") return false;
    const bool is_addend = argument == "self" && name_.find("add") != std::string::npos;
    return !is_addend && at::globalContext().allowTF32CuBLAS();
  }

  [[nodiscard]] c10::IValue host_argument(const c10::Argument& argument,
                                          const c10::IValue& value) const {
    if (value.isDevice()) return at::Device(at::kCPU);
    if (argument.name() == "half_to_float") return false;
    if (value.isInt() && argument.name().ends_with("dtype") && is_narrow(value.toScalarType()))
      return at::kFloat;
    return assay::map_tensors(value, [&](const Tensor& tensor) {
      if (!tensor.defined() || !tensor.is_cuda()) return tensor;
      const bool widens = is_narrow(tensor.scalar_type()) && !kNeverWidened.contains(name_);
      auto copy = on_host(tensor).contiguous();
      if (uses_tf32(argument.name())) copy = as_tf32(copy);
      return widens ? copy.to(kInFp64.contains(name_) ? at::kDouble : at::kFloat) : copy;
    });
  }

  static void store_all(const c10::IValue& targets, const c10::IValue& values) {
    if (targets.isTensor() && values.isTensor())
      return store(targets.toTensor(), values.toTensor());
    for (size_t i = 0; targets.isList() && i < targets.toListRef().size(); ++i)
      store_all(targets.toListRef()[i], values.toListRef()[i]);
  }

  /// Also writes the arguments that the operator changes.
  [[nodiscard]] Stack compute(const c10::OperatorHandle& op, const Stack& arguments) const {
    const auto& schema = op.schema().arguments();
    Stack copies;
    for (size_t i = 0; i < schema.size(); ++i)
      copies.push_back(host_argument(schema[i], arguments[i]));
    if (op.hasTag(at::Tag::nondeterministic_seeded)) follow_the_devices_generator();
    Stack values;
    if (formula_ == nullptr) {
      values = copies;
      op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &values);
    } else {
      Arguments named;
      for (size_t i = 0; i < schema.size(); ++i) named[schema[i].name()] = copies[i];
      std::ranges::copy(formula_(named), std::back_inserter(values));
    }
    for (size_t i = 0; i < schema.size(); ++i) {
      if (is_written(schema[i])) store_all(arguments[i], copies[i]);
    }
    return values;
  }

  static void follow_the_devices_generator() {
    const auto& device = at::globalContext().defaultGenerator(
        at::Device(at::kCUDA, static_cast<at::DeviceIndex>(current_device())));
    auto host = at::detail::getDefaultCPUGenerator();
    host.set_current_seed(device.current_seed() + (0x9e3779b9U * device.get_offset()));
  }

  c10::SafeKernelFunction real_;
  std::string name_;
  Formula formula_;
};

bool wrap_kernels() {
  // LibTorch warns of each kernel that is replaced.
  const assay::QuietWarnings quiet;
  auto* library =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const auto& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::") || kLeftAlone.contains(name.name)) continue;
    const auto& results = op->schema().returns();
    const bool is_view = !results.empty() && results[0].alias_info() != nullptr &&
                         !results[0].alias_info()->isWrite();
    const bool is_generic = kGeneric.contains(name.name) && name.overload_name.empty();
    if (!is_generic && (is_view || !op->hasKernelForDispatchKey(c10::DispatchKey::CUDA))) continue;
    library->impl(c10::toString(name).c_str(),
                  torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(*op)));
  }
  return true;
}

const bool kWrapped = wrap_kernels();

}  // namespace
}  // namespace rehearsal
