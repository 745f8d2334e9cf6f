#include "harness/torch/dispatch/operator_trace.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <mutex>
#include <set>

namespace assay {
namespace {

struct Trace {
  std::mutex mutex;
  std::set<std::string> operators;
};

Trace& trace() {
  static Trace instance;
  return instance;
}

std::unique_ptr<at::ObserverContext> note_operator(const at::RecordFunction& call) {
  if (const auto name = call.operator_name()) {
    const std::scoped_lock lock(trace().mutex);
    trace().operators.insert(toString(*name));
  }
  return nullptr;
}

}  // namespace

std::vector<OperatorInfo> aten_operators() {
  auto& dispatcher = c10::Dispatcher::singleton();
  std::vector<OperatorInfo> all;
  for (const auto& name : dispatcher.getAllOpNames()) {
    const auto handle = dispatcher.findSchema(name);
    if (handle && name.name.starts_with("aten::"))
      all.push_back({toString(name), handle->hasTag(at::Tag::core)});
  }
  std::ranges::sort(all, {}, &OperatorInfo::name);
  return all;
}

void trace_operators() {
  at::addGlobalCallback(
      at::RecordFunctionCallback(note_operator).scopes({at::RecordScope::FUNCTION}));
}

std::vector<std::string> take_traced_operators() {
  const std::scoped_lock lock(trace().mutex);
  const auto operators = std::exchange(trace().operators, {});
  return {operators.begin(), operators.end()};
}

}  // namespace assay
