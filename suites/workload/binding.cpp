#include "suites/workload/binding.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "harness/torch/dispatch/boxed_tensors.h"
#include "harness/torch/dispatch/dtype_names.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay::replay {
namespace {

using Kind = c10::TypeKind;

class Binder {
 public:
  Binder(const TensorOf& tensor_of, at::Device device) : tensor_of_(tensor_of), device_(device) {}

  [[nodiscard]] c10::IValue of_argument(const workload::Argument& given,
                                        const c10::Argument& declared) const {
    const auto list = plain(declared.real_type())->cast<c10::ListType>();
    if (!given.integers && !given.list) return of_value(given, declared.real_type(), declared);
    TORCH_CHECK_TYPE(list, "the argument ", declared.name(), " is no list");
    const auto boxed = plain(declared.type())->expect<c10::ListType>()->getElementType();
    c10::impl::GenericList members(boxed);
    const auto add = [&](const workload::Value& member) {
      members.push_back(of_value(member, list->getElementType(), declared));
    };
    for (const int64_t number : given.integers.value_or(std::vector<int64_t>()))
      add({.integer = number});
    if (given.list) std::ranges::for_each(*given.list, add);
    return members;
  }

 private:
  static c10::TypePtr plain(const c10::TypePtr& type) {
    const auto optional = type->cast<c10::OptionalType>();
    return optional ? optional->getElementType() : type;
  }

  static c10::IValue of_number(const workload::Value& value) {
    if (value.integer) return *value.integer;
    if (value.flag) return *value.flag;
    const auto number = number_in(value);
    return number ? c10::IValue(*number) : c10::IValue();
  }

  /// None if the value is not of that kind.
  [[nodiscard]] c10::IValue of_kind(const workload::Value& value, Kind kind,
                                    const c10::Argument& declared) const {
    const auto word = value.word.value_or("");
    auto number = of_number(value);
    switch (kind) {
      case Kind::TensorType:
        if (value.tensor) return tensor_of_(*value.tensor);
        return number.isNone() ? number : at::native::wrapped_scalar_tensor(number.toScalar());
      case Kind::NumberType:
        return number;
      case Kind::FloatType:
        return number.isNone() ? number : number.toScalar().toDouble();
      case Kind::IntType:
      case Kind::SymIntType:
        return number.isInt() ? number : c10::IValue();
      case Kind::BoolType:
        return number.isBool() ? number : c10::IValue();
      case Kind::ScalarTypeType:
        return dtype_named(word);
      case Kind::DeviceObjType:
        return word == workload::kHost ? at::Device(at::kCPU) : device_;
      case Kind::MemoryFormatType: {
        const auto* found = std::ranges::find(kMemoryFormatNames, word);
        return found == kMemoryFormatNames.end() ? c10::IValue()
                                                 : found - kMemoryFormatNames.begin();
      }
      case Kind::StringType:
        return value.word && workload::takes_a_word(declared.name()) ? word : c10::IValue();
      default:
        return {};
    }
  }

  [[nodiscard]] c10::IValue of_value(const workload::Value& value, const c10::TypePtr& type,
                                     const c10::Argument& declared) const {
    const auto kind = plain(type)->kind();
    if (!value.tensor && !value.integer && !value.real && !value.flag && !value.word) {
      if (type->kind() == Kind::OptionalType) return {};
      if (kind == Kind::TensorType) return at::Tensor();
    }
    auto bound = of_kind(value, kind, declared);
    TORCH_CHECK_TYPE(!bound.isNone(), "the argument ", declared.name(), " must be ", type->str());
    return bound;
  }

  const TensorOf& tensor_of_;
  at::Device device_;
};

c10::OperatorHandle handle_of(const c10::OperatorName& name) {
  const auto found = c10::Dispatcher::singleton().findSchema(name);
  TORCH_CHECK_NOT_IMPLEMENTED(found, "this LibTorch has no '", name, "'");
  return *found;
}

}  // namespace

const c10::FunctionSchema& schema_of(const workload::Call& call) {
  const auto parts = split(call.operation, '.');
  const auto& schema = handle_of({parts.front(), parts.size() > 1 ? parts.back() : ""}).schema();
  for (const auto& argument : call.arguments) {
    TORCH_CHECK_NOT_IMPLEMENTED(
        schema.argumentIndexWithName(argument.name) ||
            (call.backward &&
             (argument.name == workload::kGradient || argument.name == workload::kMaskGradient)),
        "this LibTorch has no '", call.operation, "' with the argument ", argument.name);
  }
  return schema;
}

std::optional<double> number_in(const workload::Value& value) {
  if (value.real) return value.real;
  if (value.integer) return static_cast<double>(*value.integer);
  if (value.flag) return *value.flag ? 1 : 0;
  if (value.word == "inf" || value.word == "-inf")
    return value.word == "inf" ? HUGE_VAL : -HUGE_VAL;
  return value.word == "nan" ? std::optional<double>(NAN) : std::nullopt;
}

std::vector<c10::IValue> bind(const workload::Call& call, const c10::FunctionSchema& schema,
                              const TensorOf& tensor_of, at::Device device) {
  const Binder binder(tensor_of, device);
  return transformed(schema.arguments(), [&](const c10::Argument& declared) {
    const auto* given = call.find(declared.name());
    // The host has no pinned memory without an accelerator, and no kernel depends on it.
    if (declared.name() == "pin_memory") given = nullptr;
    if (given != nullptr) return binder.of_argument(*given, declared);
    // A factory that names no device made its tensor where the job computed.
    if (declared.name() == "device" && call.tensors().empty()) return c10::IValue(device);
    const auto& usual = declared.default_value();
    return usual ? *usual : binder.of_argument({}, declared);
  });
}

void check_types(const workload::Call& call) try {
  if (!call.group)
    bind(call, schema_of(call), [](const auto& /*spec*/) { return at::Tensor(); }, at::kCPU);
} catch (const c10::NotImplementedError&) {
  // Its case says so.
  return;
} catch (const c10::Error& error) {
  throw BadInput(fmt::format("{}: {}", id_of(call), error.what_without_backtrace()));
}

std::function<std::vector<at::Tensor>(std::vector<c10::IValue>)> caller_of(
    const c10::FunctionSchema& schema) {
  return [op = handle_of(schema.operator_name())](std::vector<c10::IValue> stack) {
    op.callBoxed(stack);
    std::vector<at::Tensor> results;
    for (const auto& result : stack) {
      // The place of each result is fixed, whether or not it was asked for.
      result.isTensor() ? results.push_back(result.toTensor()) : collect_tensors(result, results);
    }
    return results;
  };
}

}  // namespace assay::replay
