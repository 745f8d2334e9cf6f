#include "harness/torch/dispatch/python_text.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/oracle/grid.h"
#include "reports/base/lists.h"
#include "reports/base/text.h"

namespace assay::python_text {
namespace {

/// With no more digits than it takes to get the element back.
std::string element(double x, at::ScalarType type) {
  if (!at::isFloatingType(type)) return fmt::format("{:.0f}", x);
  if (x == 0 && std::signbit(x)) return "-0.0";
  if (type == at::kDouble) return fmt::format("{}", x);
  return type == at::kFloat ? fmt::format("{}", static_cast<float>(x)) : fmt::format("{:.5g}", x);
}

/// A boxed argument holds these as plain numbers.
std::optional<std::string> enumerator(const c10::Argument& argument, const c10::IValue& given) {
  if (!given.isInt()) return std::nullopt;
  auto type = argument.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  constexpr std::array kFormats = {"contiguous_format", "preserve_format", "channels_last",
                                   "channels_last_3d"};
  switch (type->kind()) {
    case c10::TypeKind::ScalarTypeType:
      return python_text::dtype(given.toScalarType());
    case c10::TypeKind::LayoutType:
      return "torch.strided";
    case c10::TypeKind::MemoryFormatType:
      return fmt::format("torch.{}", kFormats.at(static_cast<size_t>(given.toInt())));
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string number(double value) {
  const auto text = fmt::format("{}", value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string dtype(at::ScalarType type) {
  return fmt::format("torch.{}", c10::getDtypeNames(type).first);
}

std::string value(const c10::IValue& given, const Variables& variables) {
  if (given.isTensor()) {
    const auto& tensor = given.toTensor();
    if (!tensor.defined()) return "None";
    const bool is_number = tensor.unsafeGetTensorImpl()->is_wrapped_number();
    return is_number ? value(tensor.item(), variables) : variables(tensor);
  }
  if (given.isList()) {
    const auto members = transformed(
        given.toListRef(), [&](const c10::IValue& member) { return value(member, variables); });
    return "[" + joined(members, ", ") + "]";
  }
  if (given.isBool()) return given.toBool() ? "True" : "False";
  if (given.isInt()) return std::to_string(given.toInt());
  if (given.isDouble()) return number(given.toDouble());
  if (given.isComplexDouble()) {
    const auto z = given.toComplexDouble();
    return fmt::format("complex({}, {})", number(z.real()), number(z.imag()));
  }
  if (given.isString()) return fmt::format("{:?}", given.toStringRef());
  if (given.isDevice()) return given.toDevice().is_cpu() ? "\"cpu\"" : "device";
  return "None";
}

std::string elements(const at::Tensor& tensor) {
  constexpr ptrdiff_t kShortestRun = 8;
  const auto all = transformed(to_array(tensor).values,
                               [&](double x) { return element(x, tensor.scalar_type()); });
  std::vector<std::string> lists;
  auto pending = all.begin();
  const auto list_up_to = [&](auto end) {
    if (pending != end) lists.push_back(fmt::format("[{}]", fmt::join(pending, end, ", ")));
  };
  for (auto run = all.begin(); run != all.end();) {
    const auto end = std::find_if(run, all.end(), [&](const auto& text) { return text != *run; });
    if (end - run >= kShortestRun) {
      list_up_to(run);
      lists.push_back(fmt::format("[{}] * {}", *run, end - run));
      pending = end;
    }
    run = end;
  }
  list_up_to(all.end());
  // Python compiles a long chain of additions by recursion, and runs out of depth.
  constexpr size_t kLongestChain = 9;
  if (lists.size() > kLongestChain) return "[*" + joined(lists, ", *") + "]";
  return lists.empty() ? "[]" : joined(lists, " + ");
}

std::string call(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments,
                 const Variables& variables) {
  std::vector<std::string> given;
  bool by_name = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& argument = schema.arguments().at(i);
    const auto text = enumerator(argument, arguments[i]).value_or(value(arguments[i], variables));
    const auto& usual = argument.default_value();
    const bool is_usual = usual && value(*usual, variables) == text;
    // `from` is a word of Python's.
    by_name = by_name || argument.kwarg_only() || (usual && argument.name() != "from");
    if (!is_usual || !by_name) given.push_back(by_name ? argument.name() + "=" + text : text);
  }
  // The arguments choose the overload, as they do for a number in place of a tensor.
  return fmt::format("aten.{}({})", split(schema.name(), ':').back(), joined(given, ", "));
}

}  // namespace assay::python_text
