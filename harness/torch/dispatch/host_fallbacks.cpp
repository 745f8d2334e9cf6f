#include "harness/torch/dispatch/host_fallbacks.h"

#include <ATen/record_function.h>

#include <array>
#include <memory>
#include <mutex>
#include <set>

#include "reports/base/lists.h"

namespace assay {
namespace {

struct Fallbacks {
  std::mutex mutex;
  std::set<std::string> operators;
};

Fallbacks& fallbacks() {
  static Fallbacks instance;
  return instance;
}

/// The operators that this thread is inside of.
std::vector<const char*>& open_calls() {
  thread_local std::vector<const char*> calls;
  return calls;
}

std::unique_ptr<at::ObserverContext> on_enter(const at::RecordFunction& call) {
  // Nothing but the fallback, and backends that are lazy throughout, fetch arguments this way.
  if (std::string_view(call.name()) == "aten::_to_cpu" && !open_calls().empty()) {
    // These compute nothing: one reads a number, and the other chooses a kernel.
    constexpr std::array<std::string_view, 2> kQueries = {"aten::_local_scalar_dense",
                                                          "aten::_fused_sdp_choice"};
    // A vendor's own autograd node goes by the name of its class.
    const std::string_view caller = open_calls().back();
    const std::scoped_lock lock(fallbacks().mutex);
    if (!contains(kQueries, caller))
      fallbacks().operators.emplace(caller.substr(caller.rfind(' ') + 1));
  }
  open_calls().push_back(call.name());
  return nullptr;
}

void on_leave(const at::RecordFunction& /*call*/, at::ObserverContext* /*context*/) {
  if (!open_calls().empty()) open_calls().pop_back();
}

}  // namespace

void track_host_fallbacks() {
  at::addGlobalCallback(
      at::RecordFunctionCallback(on_enter, on_leave).scopes({at::RecordScope::FUNCTION}));
}

std::vector<std::string> take_host_fallbacks() {
  const std::scoped_lock lock(fallbacks().mutex);
  const auto operators = std::exchange(fallbacks().operators, {});
  return {operators.begin(), operators.end()};
}

}  // namespace assay
