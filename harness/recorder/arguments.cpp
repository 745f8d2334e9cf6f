#include "harness/recorder/arguments.h"

#include <c10/util/flat_hash_map.h>
#include <c10/util/hash.h>

#include <bit>
#include <cmath>

#include "harness/recorder/process_groups.h"
#include "harness/torch/dispatch/dtype_names.h"

namespace assay::recorder {
namespace {

/// Kernels are chosen by an address's alignment, up to this.
constexpr int64_t kAlignment = 64;
constexpr size_t kFewTensors = 8;

bool is_number(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->is_wrapped_number();
}

bool is_operand(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() && !is_number(value.toTensor());
}

/// Python's numbers come as tensors of 64 bits, or of bool. This calls no operator.
c10::IValue number_in(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kDouble) return *tensor.const_data_ptr<double>();
  if (tensor.scalar_type() == at::kLong) return *tensor.const_data_ptr<int64_t>();
  if (tensor.scalar_type() == at::kBool) return *tensor.const_data_ptr<bool>();
  return c10::complex<double>();
}

void mix(uint64_t& hash, uint64_t word) { hash = c10::twang_mix64(hash + word) + 1; }

std::string dtype_word(at::ScalarType dtype) {
  const auto name = name_of_dtype(dtype);
  if (!name) throw Unsupported();
  return std::string(*name);
}

c10::TypePtr without_optional(const c10::TypePtr& type) {
  const auto optional = type->cast<c10::OptionalType>();
  return optional ? optional->getElementType() : type;
}

workload::Value described_integer(int64_t number, const c10::TypePtr& type) {
  switch (without_optional(type)->kind()) {
    case c10::TypeKind::ScalarTypeType:
      return {.word = dtype_word(static_cast<at::ScalarType>(number))};
    case c10::TypeKind::MemoryFormatType:
      return {.word = std::string(kMemoryFormatNames.at(static_cast<size_t>(number)))};
    case c10::TypeKind::LayoutType:
      if (static_cast<at::Layout>(number) != at::kStrided) throw Unsupported();
      return {};
    default:
      return {.integer = number};
  }
}

workload::Value described_real(double number) {
  if (std::isfinite(number)) return {.real = number};
  return {.word = std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf"};
}

bool has_default(const c10::Argument& argument, const c10::IValue& value) {
  const auto& usual = argument.default_value();
  return usual && !value.isTensor() && usual->tagKind() == value.tagKind() && *usual == value;
}

}  // namespace

Arguments::Arguments(c10::ArrayRef<const c10::IValue> values) : values_(values) {
  for (const auto& value : values) take_in(value);
}

void Arguments::take_in(const c10::IValue& value) {
  if (value.isList()) {
    for (const auto& member : value.toListRef()) take_in(member);
  } else if (value.isDevice() && !value.toDevice().is_cpu()) {
    device_ = value.toDevice().type();
  } else if (is_operand(value)) {
    const auto& tensor = value.toTensor();
    tensors_.push_back(&tensor);
    keys_ = keys_ | tensor.key_set();
    if (tensor.key_set().has(c10::DispatchKey::Python)) return;
    are_plain_ = are_plain_ && tensor.layout() == at::kStrided && !tensor.is_nested() &&
                 !tensor.is_quantized();
    if (!tensor.is_cpu()) device_ = tensor.device().type();
  }
}

c10::SmallVector<Arguments::Place, 8> Arguments::places() const {
  using Key = std::pair<const void*, int>;
  thread_local ska::flat_hash_map<Key, int, c10::hash<Key>> numbers;
  c10::SmallVector<Place, 8> all;
  c10::SmallVector<int64_t, 8> starts;
  for (const auto* tensor : tensors_) {
    const auto* impl = tensor->unsafeGetTensorImpl();
    const void* memory = impl->unsafe_storage().unsafeGetStorageImpl();
    const Key key(memory == nullptr ? impl : memory, static_cast<int>(tensor->scalar_type()));
    const int number = numbers.emplace(key, static_cast<int>(starts.size())).first->second;
    const int64_t offset = tensor->storage_offset();
    const int64_t aligned = offset - (offset % (kAlignment / tensor->element_size()));
    starts.resize(numbers.size(), aligned);
    auto& start = starts[static_cast<size_t>(number)];
    start = std::min(start, aligned);
    all.push_back({number, offset});
  }
  // Clearing takes as long as the table is large, and one long list would slow all later calls.
  if (numbers.size() > kFewTensors) numbers = decltype(numbers)();
  numbers.clear();
  for (auto& place : all) place.offset -= starts[static_cast<size_t>(place.storage)];
  return all;
}

void Arguments::add_to_hash(const c10::IValue& value, uint64_t& hash) const {
  if (is_operand(value)) {
    const auto& tensor = value.toTensor();
    mix(hash, (static_cast<uint64_t>(tensor.scalar_type()) << 1U) + (tensor.is_cpu() ? 1 : 0));
    for (const int64_t size : tensor.sizes()) mix(hash, static_cast<uint64_t>(size));
    for (const int64_t stride : tensor.strides()) mix(hash, static_cast<uint64_t>(stride));
  } else if (value.isTensor() && value.toTensor().defined()) {
    add_to_hash(number_in(value.toTensor()), hash);
  } else if (value.isList()) {
    for (const auto& member : value.toListRef()) add_to_hash(member, hash);
  } else if (value.isInt()) {
    mix(hash, static_cast<uint64_t>(value.toInt()));
  } else if (value.isDouble()) {
    const double number = value.toDouble();
    const bool counts = workload::is_round(number) || !std::isfinite(number);
    mix(hash, counts ? ~std::bit_cast<uint64_t>(number) : 'd');
  } else if (value.isBool()) {
    mix(hash, value.toBool() ? 't' : 'f');
  } else if (value.isString()) {
    mix(hash, std::hash<std::string>()(value.toStringRef()));
  } else if (value.isDevice()) {
    mix(hash, static_cast<uint64_t>(value.toDevice().type()));
  } else if (value.isCustomClass()) {
    mix(hash, static_cast<uint64_t>(group_in(value).value_or(workload::ProcessGroup()).size));
    mix(hash, std::hash<std::string>()(reduction_in(value).value_or("")));
  }
  mix(hash, 0);
}

uint64_t Arguments::hash(const void* op) const {
  auto hash = std::bit_cast<uint64_t>(op);
  for (const auto& value : values_) add_to_hash(value, hash);
  for (const auto& [storage, offset] : places()) {
    mix(hash, static_cast<uint64_t>(storage));
    mix(hash, static_cast<uint64_t>(offset));
  }
  return hash;
}

workload::Value Arguments::describe(const c10::IValue& value, const c10::TypePtr& type,
                                    const Place*& next) const {
  if (is_operand(value)) {
    const auto& tensor = value.toTensor();
    const auto [storage, offset] = *next++;
    workload::TensorSpec spec{dtype_word(tensor.scalar_type()), tensor.sizes().vec(),
                              tensor.strides().vec(), storage, offset};
    if (tensor.is_cpu() && device_ != c10::kCPU) spec.on_host = true;
    return {.tensor = std::move(spec)};
  }
  if (value.isTensor() && value.toTensor().defined())
    return describe(number_in(value.toTensor()), type, next);
  if (value.isInt()) return described_integer(value.toInt(), type);
  if (value.isDouble()) return described_real(value.toDouble());
  if (value.isBool()) return {.flag = value.toBool()};
  if (value.isString()) return {.word = value.toStringRef()};
  if (value.isDevice()) {
    const bool is_host = value.toDevice().is_cpu() && device_ != c10::kCPU;
    return {.word = is_host ? workload::kHost : workload::kDevice};
  }
  if (value.isCustomClass()) return {.word = reduction_in(value)};
  if (value.isNone() || value.isTensor() || value.isGenerator()) return {};
  throw Unsupported();
}

workload::Call Arguments::describe(const c10::FunctionSchema& schema) const {
  workload::Call call{toString(schema.operator_name())};
  const auto all_places = places();
  const auto* next = all_places.data();
  for (size_t i = 0; i < values_.size(); ++i) {
    const auto& declared = schema.arguments().at(i);
    const auto& value = values_[i];
    if (value.isCustomClass() && group_in(value)) call.group = group_in(value);
    if (has_default(declared, value)) continue;
    if (value.isString() && !workload::takes_a_word(declared.name())) throw Unsupported();
    auto& argument = call.arguments.emplace_back(workload::Argument{{}, declared.name()});
    if (value.isIntList()) {
      argument.integers = value.toIntVector();
    } else if (value.isList()) {
      auto& members = argument.list.emplace();
      const std::function<void(const c10::IValue&)> add = [&](const c10::IValue& member) {
        if (!member.isList()) return members.push_back(describe(member, declared.type(), next));
        // Only collectives have lists of lists.
        std::ranges::for_each(member.toListRef(), add);
      };
      add(value);
    } else {
      static_cast<workload::Value&>(argument) = describe(value, declared.real_type(), next);
    }
  }
  return call;
}

std::vector<at::Tensor> Arguments::tensors_in(const c10::IValue& value) {
  const Arguments own(c10::ArrayRef<const c10::IValue>(&value, 1));
  std::vector<at::Tensor> all;
  all.reserve(own.tensors_.size());
  for (const auto* tensor : own.tensors_) all.push_back(*tensor);
  return all;
}

}  // namespace assay::recorder
