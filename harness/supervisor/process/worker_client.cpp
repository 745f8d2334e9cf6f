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

constexpr size_t kLongestReason = 400;
constexpr const char* kChoosePython =
    "; repair it, or set ASSAY_PYTHON to a Python that has this torch";

/// By default, as long as LibTorch gets.
Seconds plugin_deadline(Seconds probe_deadline) { return 5 * probe_deadline; }

class NoAnswer : public Incomplete {
 public:
  NoAnswer(const std::string& message, bool has_hung) : Incomplete(message), hung(has_hung) {}
  bool hung;
};

/// Each plug-in gets `loading` to load, on top of `timeout`.
template <class Reply>
Reply ask(const ForkServerClient& server, const Request& request, Seconds timeout, Seconds loading,
          std::string_view what) {
  Process process(server, memory_file("unused"));
  process.send(encode_message(request));
  std::string plugin;
  for (auto deadline = after(timeout);;) {
    const bool in_time = Process::wait({&process, 1}, deadline);
    if (const auto line = process.take_message()) return decode_message<Reply>(*line);
    const bool has_moved_on = std::exchange(plugin, process.loading()) != process.loading();
    const auto allowed = plugin.empty() ? timeout : loading;
    if (has_moved_on) deadline = after(allowed);
    if (!process.ended() && (in_time || has_moved_on)) continue;

    const auto output = process.take_output();
    const auto fate = process.ended()
                          ? describe_ending(process.wait_status())
                          : fmt::format("hung: no answer within {:g} s", allowed.count());
    const auto words = output.empty() ? "" : fmt::format(": {}", trimmed(output));
    if (plugin.empty())
      throw NoAnswer(fmt::format("{} {}{}", what, fate, process.ended() ? words : ""),
                     !process.ended());
    throw BadInput(fmt::format("--plugin {}: as it loaded, the process {}{}", plugin, fate, words));
  }
}

/// A probe that gives no answer can get a node drained, so it has a second try.
BackendInfo probe_twice(const ForkServerClient& server, const Request& request,
                        Seconds timeout) try {
  return ask<BackendInfo>(server, request, timeout, plugin_deadline(timeout), "its probe");
} catch (const NoAnswer&) {
  return ask<BackendInfo>(server, request, timeout, plugin_deadline(timeout), "its probe");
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
      description_(ask<Description>(server, {}, kLoadingDeadline, plugin_deadline(probe_deadline),
                                    "loading LibTorch")) {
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

std::vector<BackendInfo> WorkerClient::probe_backends(const std::string& also, bool passive) const {
  auto names = description_.backends;
  const bool simulated = contains(description_.simulated_backends, also);
  if (simulated) names.push_back(also);
  std::vector<BackendInfo> backends;
  for (const auto& name : names) {
    // A vendor's package takes seconds to load, and is of no concern to the other backends.
    const auto& added = description_.plugin_backend;
    const Request request{.probe = name,
                          .without_plugins = !added.empty() && name != added && name != also,
                          .passive = passive};
    try {
      backends.push_back(probe_twice(server_, request, probe_deadline_));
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
  auto catalog = ask<Catalog>(server_, {.select = selection}, kLoadingDeadline,
                              plugin_deadline(probe_deadline_), "listing the cases");
  if (catalog.only_at_deeper_level) throw OnlyAtDeeperLevel(catalog.error);
  if (!catalog.error.empty()) throw BadInput(catalog.error);
  return catalog;
}

PythonInfo WorkerClient::find_python(const BackendInfo& backend) const try {
  if (backend.simulated && !backend.rehearsed)
    return {.lacks = {{kPython, "Python's torch has no simulated devices; use --backend cpu"}}};
  // Gaudi's bridge is a package too.
  const bool for_vendor = server_.options().imports_python() || backend.device_type == "hpu";
  const PythonQuery query{backend.device_type, for_vendor};
  auto python = ask<PythonInfo>(server_, {.python = query}, probe_deadline_, {}, "looking for it");
  if (backend.rehearsed && !python.program.empty())
    python.lacks[kInductor] = "rehearsed devices cannot run the kernels that it generates";
  return python;
} catch (const NoAnswer& error) {
  return {.lacks = {{kPython, one_line(error.what(), kLongestReason) + kChoosePython}}};
}

const ForkServerClient* WorkerClient::start_python(const BackendInfo& backend, Preload preload,
                                                   PythonInfo& python) const {
  std::string failure;
  try {
    const auto& server = server_.with_python(python.program, preload);
    auto found = ask<PythonInfo>(server, {.python = PythonQuery{backend.device_type}},
                                 plugin_deadline(probe_deadline_), {}, "importing torch");
    if (!found.lacks.contains(kPython)) return &server;
    failure = found.lacks[kPython];
  } catch (const Incomplete& error) {
    failure = error.what();
  } catch (const std::system_error& error) {
    python.lacks[kPython] =
        fmt::format("its caches have no folder: {}; set TMPDIR", error.code().message());
    return nullptr;
  }
  // What one module of the suites does wrong as it loads costs only the cases that need it.
  if (preload == Preload::kWithLightning) {
    const auto* server = start_python(backend, Preload::kSuites, python);
    if (server != nullptr && server == &server_.with_python(python.program, Preload::kSuites))
      python.lacks[kLightning] = fmt::format("it cannot be imported: {}; install it again",
                                             one_line(failure, kLongestReason));
    return server;
  }
  if (preload == Preload::kSuites) return start_python(backend, Preload::kTorch, python);
  python.lacks[kPython] =
      fmt::format("{}: {}{}", python.program, one_line(failure, kLongestReason), kChoosePython);
  return nullptr;
}

std::vector<OperatorInfo> WorkerClient::operators() const {
  return ask<std::vector<OperatorInfo>>(server_, {.operators = true}, kLoadingDeadline,
                                        plugin_deadline(probe_deadline_), "listing the operators");
}

}  // namespace assay
