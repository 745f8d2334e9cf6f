#include "harness/supervisor/process/fork_server_client.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "harness/protocol/children.h"
#include "harness/supervisor/process/c_strings.h"
#include "harness/supervisor/process/libtorch.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// The worker beside this program, or the one that ASSAY_WORKER names.
fs::path worker_program(const Environment& environment) {
  const auto beside = fs::read_symlink("/proc/self/exe").replace_filename("assay-worker");
  return value_of(environment, "ASSAY_WORKER", beside.string());
}

Environment worker_environment(const WorkerOptions& options) {
  auto environment = with_libtorch(options.environment, worker_program(options.environment));
  // cuBLAS only repeats its results with a workspace per stream.
  if (options.bitwise_repeatable) environment.emplace("CUBLAS_WORKSPACE_CONFIG", ":4096:8");
  // Google's libraries would otherwise filter, shard, shuffle or repeat the cases behind our back.
  std::erase_if(environment, [](const auto& variable) {
    const auto& name = variable.first;
    return name.starts_with("GTEST_") || name.starts_with("BENCHMARK_") ||
           name.starts_with("TESTBRIDGE_") || name == "TEST_PREMATURE_EXIT_FILE" ||
           name == "XML_OUTPUT_FILE";
  });
  // Threads that spin while they wait would starve the other groups.
  environment.emplace("OMP_WAIT_POLICY", "PASSIVE");
  // A library that starts its thread pool while it loads does not survive the fork.
  environment["OPENBLAS_NUM_THREADS"] = "1";
  return environment;
}

CStrings with_plugins(std::vector<std::string> arguments, const WorkerOptions& options) {
  arguments.insert(arguments.end(), options.plugins.begin(), options.plugins.end());
  return CStrings(std::move(arguments));
}

[[noreturn]] void throw_cannot_start(const fs::path& program) {
  throw Incomplete(
      fmt::format("cannot start {}: {}", program.string(), std::generic_category().message(errno)));
}

bool reaped_within(pid_t pid, std::chrono::milliseconds timeout) {
  for (auto waited = 0ms; waited < timeout; ++waited) {
    if (waitpid(pid, nullptr, WNOHANG) != 0) return true;
    std::this_thread::sleep_for(1ms);
  }
  return false;
}

}  // namespace

void exec_worker(const WorkerOptions& options, const std::string& mode,
                 const std::string& argument) {
  const auto program = worker_program(options.environment);
  execve(program.c_str(), with_plugins({program, mode, argument}, options).get(),
         CStrings(worker_environment(options)).get());
  throw_cannot_start(program);
}

ForkServerClient::ForkServerClient(const WorkerOptions& options, std::optional<Preload> preload)
    : options_(options), program_(worker_program(options.environment)) {
  if (access(program_.c_str(), X_OK) != 0) throw_cannot_start(program_);
  const auto arguments =
      preload ? with_plugins({program_, "--serve-python", std::string(name_of(*preload)),
                              folder_.emplace().path()},
                             options)
              : with_plugins({program_, "--serve"}, options);
  const CStrings entries(worker_environment(options));
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  socket_ = std::move(ours);

  pid_ = fork_tied();
  if (pid_ > 0) return;
  // Its own session keeps the terminal's Ctrl-C for the supervisor, which ends the run in order.
  setsid();
  const int socket = fcntl(theirs.get(), F_DUPFD_CLOEXEC, kServeFd + 1);
  dup2(output_.get(), STDOUT_FILENO);
  dup2(output_.get(), STDERR_FILENO);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(socket, kServeFd);
  execve(program_.c_str(), arguments.get(), entries.get());
  perror("exec");
  _exit(1);
}

ForkServerClient::~ForkServerClient() {
  // The worker then kills its forks and their descendants, unless it is stuck loading.
  socket_.reset();
  if (!reaped_within(pid_, 500ms)) {
    kill(pid_, SIGKILL);
    reaped_within(pid_, 2s);
  }
}

const ForkServerClient& ForkServerClient::with_python(const std::string& program,
                                                      Preload preload) const {
  auto& server = with_python_[preload];
  auto options = options_;
  options.environment["ASSAY_PYTHON"] = program;
  if (!server) server = std::make_unique<ForkServerClient>(options, preload);
  return *server;
}

void ForkServerClient::fork_process(const ProcessFds& fds) const { send_fds(socket_.get(), fds); }

std::string ForkServerClient::describe_exit() const {
  constexpr size_t kLongest = 1000;
  const auto output = read_file(output_.path()).value_or("");
  const auto last = trimmed(output).substr(0, kLongest);
  return fmt::format("{} ended unexpectedly{}{}", program_.string(), last.empty() ? "" : ": ",
                     last);
}

}  // namespace assay
