#include "harness/torch/dispatch/recording.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/torch/dispatch/python_text.h"
#include "reports/base/text.h"

namespace assay {
namespace {

Recording*& recording_of_thread() {
  thread_local Recording* recording = nullptr;
  return recording;
}

/// One that only answers a question, such as for an element's value, needs no statement.
bool has_effect(const c10::FunctionSchema& schema) {
  return schema.is_mutable() || std::ranges::any_of(schema.returns(), [](const auto& result) {
           return result.type()->str().starts_with("Tensor");
         });
}

/// Each `{}` gives way to the next text.
std::string filled(std::string pattern, const std::vector<std::string>& texts) {
  for (size_t at = 0; const auto& text : texts) {
    at = pattern.find("{}", at);
    pattern.replace(at, 2, text);
    at += text.size();
  }
  return pattern;
}

}  // namespace

Recording::Recording(const std::filesystem::path& file)
    : file_(file),
      callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(on_enter, on_leave)
                                               .needsInputs(true)
                                               .needsOutputs(true)
                                               .scopes({at::RecordScope::FUNCTION}))) {
  file_.exceptions(std::ios::failbit | std::ios::badbit);
  recording_of_thread() = this;
}

Recording::~Recording() {
  recording_of_thread() = nullptr;
  at::removeCallback(callback_);
}

Recording* Recording::active() { return recording_of_thread(); }

int& Recording::depth() {
  thread_local int open_calls = 0;
  return open_calls;
}

std::unique_ptr<at::ObserverContext> Recording::on_enter(const at::RecordFunction& call) {
  auto* self = active();
  if (++depth() > 1 || self == nullptr) return nullptr;
  const auto schema = call.operator_schema();
  if (!schema || !schema->name().starts_with("aten::") || !has_effect(*schema)) return nullptr;
  ScriptLine line;
  line.text = python_text::call(*schema, {call.inputs().data(), call.inputs().size()},
                                [&](const at::Tensor& tensor) { return self->use(tensor, line); });
  self->open_call_ = self->add(std::move(line));
  return nullptr;
}

void Recording::on_leave(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  auto* self = active();
  if (depth() == 1 && self != nullptr && self->open_call_ >= 0)
    self->add_results(std::exchange(self->open_call_, -1), call.outputs());
  --depth();
}

Recording::Variable& Recording::entry_of(const at::Tensor& tensor) {
  return variables_.try_emplace(tensor.unsafeGetTensorImpl(), Variable{tensor, "t"}).first->second;
}

void Recording::name(const at::Tensor& tensor, const std::string& name) {
  auto& offered = entry_of(tensor).offered_name = name;
  std::ranges::replace_if(offered, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
}

std::string Recording::define(const at::Tensor& tensor, ScriptLine& line) {
  auto& variable = entry_of(tensor);
  // With a number, it is none of Python's names or of the script's.
  variable.name = fmt::format("{}_{}", variable.offered_name, ++names_[variable.offered_name]);
  const void* storage = tensor.has_storage() ? tensor.storage().unsafeGetStorageImpl() : nullptr;
  variable.memory =
      storages_.try_emplace(storage == nullptr ? &variable : storage, std::ssize(storages_))
          .first->second;
  line.memory.push_back(variable.memory);
  return variable.name;
}

std::string Recording::use(const at::Tensor& tensor, ScriptLine& line) {
  auto& variable = entry_of(tensor);
  if (variable.name.empty()) write_out(tensor);
  line.memory.push_back(variable.memory);
  if (tensor.requires_grad() && tensor.is_leaf() && !std::exchange(variable.requires_grad, true))
    add({.text = variable.name + ".requires_grad_()", .memory = {variable.memory}});
  return variable.name;
}

void Recording::write_out(const at::Tensor& tensor) {
  constexpr size_t kLongestInline = 60;
  const Inside inside;
  ScriptLine line;
  const auto name = define(tensor, line);
  auto values = python_text::elements(tensor);
  if (values.size() > kLongestInline) {
    line.data = fmt::format("{:?}: {}", name, values);
    values = fmt::format("data[{:?}]", name);
  }
  line.text = fmt::format("{} = torch.tensor({}, dtype={}).to({}){}", name, values,
                          python_text::dtype(tensor.scalar_type()),
                          python_text::value(tensor.device(), nullptr),
                          tensor.dim() == 1 ? "" : fmt::format(".view({})", tensor.sizes().vec()));
  add(std::move(line));
}

void Recording::add_setting(const std::string& text) {
  add({.kind = Statement::kSetting, .text = text});
}

int Recording::add_call(const std::string& pattern, const Values& values) {
  const Inside inside;
  ScriptLine line;
  line.text = filled(pattern, transformed(values, [&](const c10::IValue& value) {
                       return python_text::value(
                           value, [&](const at::Tensor& tensor) { return use(tensor, line); });
                     }));
  return add(std::move(line));
}

std::string Recording::targets(const c10::IValue& result, ScriptLine& line, bool& defines) {
  if (result.isList()) {
    const auto members = transformed(result.toListRef(), [&](const c10::IValue& member) {
      return targets(member, line, defines);
    });
    return "[" + joined(members, ", ") + "]";
  }
  if (!result.isTensor() || !result.toTensor().defined()) return "_";
  if (!entry_of(result.toTensor()).name.empty()) return "_";
  defines = true;
  return define(result.toTensor(), line);
}

void Recording::add_results(int statement, const Values& results, bool as_sequence) {
  auto line = lines_.at(static_cast<size_t>(statement));
  bool defines = false;
  auto names = joined(
      transformed(results, [&](const c10::IValue& value) { return targets(value, line, defines); }),
      ", ");
  if (!defines) return;
  line.text = (as_sequence ? "[" + names + "]" : names) + " = " + line.text;
  write(line);
}

void Recording::add_check(const std::string& check, const at::Tensor& tensor, const Array& actual,
                          const Expected& expected, NonFinite non_finite) {
  constexpr size_t kMostElements = 4;
  if (actual.shape != expected.shape)
    return add_check(check, tensor, fmt::format("list({{}}.shape) == {}", expected.shape), false);
  if (!tensor.defined() || entry_of(tensor).name.empty() || actual.size() == 0) return;
  const auto worst = worst_elements(actual, expected, non_finite, kMostElements);
  const auto cells = transformed(worst, [&](int64_t i) {
    return fmt::format("({}, {}, {})", position_of(i, actual.shape),
                       python_text::number(expected[i].value),
                       python_text::number(expected[i].error));
  });
  const bool holds = compare(actual, expected, non_finite).mismatch.empty();
  ScriptLine line{.kind = holds ? Statement::kPassedCheck : Statement::kFailedCheck};
  line.text = fmt::format("expect({:?}, {}, [{}])", check, use(tensor, line), joined(cells, ", "));
  add(std::move(line));
}

void Recording::add_check(const std::string& check, const at::Tensor& tensor,
                          const std::string& condition, bool holds) {
  if (!tensor.defined() || entry_of(tensor).name.empty()) return;
  ScriptLine line{.kind = holds ? Statement::kPassedCheck : Statement::kFailedCheck};
  line.text = fmt::format("require({:?}, {})", check, filled(condition, {use(tensor, line)}));
  add(std::move(line));
}

int Recording::add(ScriptLine line) {
  line.number = static_cast<int>(lines_.size());
  write(line);
  line.data.clear();
  return lines_.emplace_back(std::move(line)).number;
}

void Recording::write(const ScriptLine& line) {
  file_ << encode_message(line) << '\n' << std::flush;
}

}  // namespace assay
