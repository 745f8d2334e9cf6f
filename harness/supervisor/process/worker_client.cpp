#include "harness/supervisor/process/worker_client.h"

#include <fmt/format.h>

#include "harness/platform/limits.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/base/version.h"

namespace assay {
namespace {

/// Loading several gigabytes of libraries from a cold network file system takes minutes.
constexpr Seconds kLoadingDeadline{300};

class NoAnswer : public Incomplete {
 public:
  NoAnswer(const std::string& message, bool has_hung) : Incomplete(message), hung(has_hung) {}
  bool hung;
};

template <class Reply>
Reply ask(const ForkServerClient& server, const Request& request, Seconds timeout,
          std::string_view what) {
  Process process(server, memory_file("unused"));
  process.send(encode_message(request));
  const auto deadline = after(timeout);
  while (true) {
    const bool in_time = Process::wait({&process, 1}, deadline);
    if (const auto line = process.take_message()) return decode_message<Reply>(*line);
    if (process.ended()) {
      const auto output = process.take_output();
      throw NoAnswer(fmt::format("{} {}{}{}", what, describe_ending(process.wait_status()),
                                 output.empty() ? "" : ": ", trimmed(output)),
                     /*has_hung=*/false);
    }
    if (!in_time)
      throw NoAnswer(fmt::format("{} hung: no answer within {:g} s", what, timeout.count()),
                     /*has_hung=*/true);
  }
}

/// A probe that gives no answer can get a node drained, so it has a second try.
BackendInfo probe_twice(const ForkServerClient& server, const std::string& name,
                        Seconds timeout) try {
  return ask<BackendInfo>(server, {.probe = name}, timeout, "its probe");
} catch (const NoAnswer&) {
  return ask<BackendInfo>(server, {.probe = name}, timeout, "its probe");
}

/// What a probe could not find for want of the host's resources is not lost.
void discount_shortage(BackendInfo& backend) {
  backend.reason = with_shortage(backend.reason);
  for (auto& finding : backend.findings) {
    if (shortage_in(finding).empty()) continue;
    finding = with_shortage(finding);
    (backend.misconfigured ? *backend.misconfigured : backend.misconfigured.emplace())
        .push_back(finding);
  }
}

}  // namespace

WorkerClient::WorkerClient(const ForkServerClient& server, Seconds probe_deadline)
    : server_(server),
      probe_deadline_(probe_deadline),
      description_(ask<Description>(server, {}, kLoadingDeadline, "loading LibTorch")) {
  if (Version(description_.torch.version) != Version(description_.built_for)) {
    throw Incomplete(
        fmt::format("assay was built for LibTorch {}, but {} was loaded from {}; rebuild it",
                    description_.built_for, description_.torch.version, description_.torch.root));
  }
  if (!description_.plugin_error.empty()) throw BadInput(description_.plugin_error);
}

void WorkerClient::check_backend_name(const std::string& name) const {
  std::vector<std::string> names = {"auto"};
  for (const auto* list : {&description_.backends, &description_.simulated_backends}) {
    names.insert(names.end(), list->begin(), list->end());
  }
  if (!contains(names, name)) throw BadInput(unknown_name("backend", name, names));
}

void WorkerClient::check_fault_name(const std::string& name) const {
  const auto names = transformed(description_.faults, &FaultInfo::name);
  if (!name.empty() && !contains(names, name)) throw BadInput(unknown_name("fault", name, names));
}

std::vector<BackendInfo> WorkerClient::probe_backends(const std::string& also) const {
  auto names = description_.backends;
  const bool simulated = contains(description_.simulated_backends, also);
  if (simulated) names.push_back(also);
  std::vector<BackendInfo> backends;
  for (const auto& name : names) {
    try {
      backends.push_back(probe_twice(server_, name, probe_deadline_));
    } catch (const NoAnswer& error) {
      backends.push_back({.name = name,
                          .reason = error.what(),
                          .probe_failed = true,
                          .probe_hung = error.hung,
                          .simulated = simulated && name == also});
    }
    discount_shortage(backends.back());
  }
  return backends;
}

Catalog WorkerClient::select(const Selection& selection) const {
  auto catalog =
      ask<Catalog>(server_, {.select = selection}, kLoadingDeadline, "listing the cases");
  if (catalog.only_at_deeper_level) throw OnlyAtDeeperLevel(catalog.error);
  if (!catalog.error.empty()) throw BadInput(catalog.error);
  return catalog;
}

}  // namespace assay
