#include "harness/worker/server/roles.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <climits>
#include <cstdio>

#include "harness/protocol/children.h"
#include "harness/torch/backends/backend.h"
#include "harness/torch/backends/plugin/generic_backend.h"
#include "harness/torch/compat/torch_info.h"
#include "harness/torch/dispatch/operator_trace.h"
#include "harness/torch/distributed/relay.h"
#include "harness/torch/python/python.h"
#include "harness/worker/api/faults.h"
#include "harness/worker/api/shared_values.h"
#include "harness/worker/server/catalog.h"
#include "harness/worker/server/execute.h"
#include "harness/worker/server/fork_server.h"
#include "harness/worker/server/huge_pages.h"
#include "harness/worker/server/plugins.h"
#include "harness/worker/server/python_server.h"
#include "harness/worker/server/stack_trace.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/temporary_folder.h"
#include "reports/base/text.h"
#include "reports/base/version.h"

namespace assay {
namespace {

/// LibTorch loads its BLAS kernels, and generates others, on first use. Every fork would do so
/// again. On one thread, this starts no thread pool.
void load_host_kernels() {
  at::set_num_threads(1);
  for (const auto dtype : {at::kFloat, at::kDouble}) {
    const auto square = at::ones({32, 32}, dtype);
    square.mm(square).exp();
  }
  // oneDNN has other kernels for tiny images.
  for (const auto& [inputs, side] : {std::pair(2, 6), std::pair(4, 2)}) {
    const std::vector<int64_t> outputs = {inputs + 2};
    const auto images = at::ones({5, inputs, side, side});
    const auto filters = at::ones({outputs.front(), inputs, 3, 3});
    at::convolution_backward(at::conv2d(images, filters, at::ones(outputs), 1, 1), images, filters,
                             outputs, {1, 1}, {1, 1}, {1, 1}, false, {0, 0}, 1, {true, true, true});
  }
}

Description describe_worker(const std::vector<std::string>& plugins, const OnLoading& on_loading) {
  Description description{loaded_torch(), compiled_torch_version()};
  try {
    auto [replaced, backend] = inspect_plugins(plugins, on_loading);
    description.replaced_operators = std::move(replaced);
    description.plugin_backend = std::move(backend);
  } catch (const BadInput& error) {
    description.plugin_error = error.what();
  }
  description.torch.libraries = loaded_libraries();
  description.backends = backend_names(false);
  description.simulated_backends = backend_names(true);
  description.known_defects = built_in_defects();
  description.faults = faults();
  return description;
}

void load_workload(const std::optional<WorkloadFile>& file) {
  if (file && workload_loader()) workload_loader()(*file);
}

Catalog catalog_of(const Selection& selection) try {
  load_workload(selection.workload);
  return select_cases(families(), selection);
} catch (const BadInput& error) {
  return {.error = fmt::format("{}: {}", selection.workload.value_or(WorkloadFile()).path,
                               error.what())};
}

void serve_request(const ProcessFds& fds, const std::vector<std::string>& plugins) {
  dup2(fds.output.get(), STDOUT_FILENO);
  dup2(fds.output.get(), STDERR_FILENO);
  // What a case printed just before it crashed is the most telling.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  write_stack_traces_to(fds.trace.get());
  python::after_fork();

  LineBuffer inbox;
  const auto listen = [&] {
    auto line = inbox.read_line(fds.control.get());
    if (!line) _exit(0);
    return *line;
  };
  const auto answer = [&](const auto& message) {
    write_all(fds.control.get(), encode_message(message) + '\n');
  };

  const auto request = decode_message<Request>(listen());
  const auto on_loading = [&](const std::string& plugin) {
    write_all(fds.control.get(), kLoading + one_line(plugin, PATH_MAX) + '\n');
  };
  if ((request.run || request.probe || request.select) && !request.without_plugins)
    load_plugins(plugins, on_loading);
  if (request.run) {
    load_workload(request.run->workload);
    execute_cases(*request.run, fds.store.path(),
                  {[&] { return decode_message<Assignment>(listen()); },
                   [&](const std::string& /*id*/, const Outcome& outcome) { answer(outcome); }});
  } else if (request.relay) {
    return serve_relay(*request.relay, fds.control.get(), inbox);
  } else if (request.probe) {
    answer(probe_backend(*request.probe, request.passive));
  } else if (request.python) {
    answer(describe_python(*request.python));
  } else if (request.operators) {
    answer(aten_operators());
  } else if (request.select) {
    answer(catalog_of(*request.select));
  } else {
    answer(describe_worker(plugins, on_loading));
  }
  // Only the supervisor ends a process, so that any other ending is a crash.
  listen();
}

/// This process is rank 0. Any others are forked from it, and die with it.
int run_in_process(GroupConfig config, const std::vector<std::string>& plugins) {
  const auto store = memory_file("assay store");
  std::optional<TemporaryFolder> caches;
  if (config.python) import_in_python(Preload::kTorch, caches.emplace().path());
  std::vector<pid_t> peers;
  for (int rank = 1; rank < config.ranks && config.rank == 0; ++rank) {
    peers.push_back(fork_tied());
    if (peers.back() != 0) continue;
    config.rank = rank;
    python::after_fork();
  }
  load_device_libraries();
  load_plugins(plugins, [](const std::string& /*plugin*/) {});
  load_workload(config.workload);
  int code = kExitPass;
  const auto report = [&](const std::string& id, const Outcome& outcome) {
    fmt::print("{} {} (rank {}, {})\n{}", name_of(outcome.status), id, config.rank,
               counted(static_cast<size_t>(outcome.checks), "check"),
               outcome.message.empty() ? "" : indented(printable(outcome.message), "  "));
    std::fflush(stdout);
    if (outcome.status == Status::kSkip && code == kExitPass) code = kExitIncomplete;
    if (is_failure(outcome.status)) code = kExitFail;
    if (!outcome.needs_restart) return;
    if (config.rank == 0) caches.reset();
    _exit(code);
  };
  // A case that calls exit(0) has not passed.
  on_exit([](int /*status*/, void* /*argument*/) { _exit(kExitFail); }, nullptr);
  auto next = config.ids.begin();
  execute_cases(config, store.path(), {[&] { return Assignment{*next++}; }, report});
  // The caches are rank 0's to remove.
  if (config.rank > 0) _exit(code);
  for (const pid_t peer : peers) {
    int status = 0;
    if (waitpid(peer, &status, 0) != peer || (status != 0 && code == kExitPass)) code = kExitFail;
  }
  return code;
}

void prepare_to_serve() {
  load_device_libraries();
  // With another release, any call may crash, and the supervisor is about to say so.
  if (Version(loaded_torch().version) == Version(compiled_torch_version())) load_host_kernels();
  open_shared_values();
}

/// Whether it returns in a fork.
bool serve(const std::vector<std::string>& plugins) {
  move_into_huge_pages();
  const auto fds = serve_forks(UniqueFd(kServeFd));
  if (fds) serve_request(*fds, plugins);
  return fds.has_value();
}

}  // namespace

int worker_main(const std::vector<std::string>& arguments) {
  if (!arguments.empty() && arguments[0] == "--serve") {
    prepare_to_serve();
    serve({arguments.begin() + 1, arguments.end()});
    return kExitPass;
  }
  if (arguments.size() >= 3 && arguments[0] == "--serve-python") {
    prepare_to_serve();
    import_in_python(json::decode<Preload>(arguments[1]), arguments[2]);
    // A supervisor that was killed cannot remove the folder.
    if (!serve({arguments.begin() + 3, arguments.end()})) std::filesystem::remove_all(arguments[2]);
    return kExitPass;
  }
  if (arguments.size() >= 2 && arguments[0] == "--in-process") {
    if (const auto config = decode_message<Request>(arguments[1]).run)
      return run_in_process(*config, {arguments.begin() + 2, arguments.end()});
  }
  fmt::print(stderr, "assay-worker is started by `assay`; run that instead.\n");
  return kExitBadInput;
}

}  // namespace assay
