#include "harness/supervisor/process/user_job.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "harness/supervisor/process/c_strings.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"

namespace assay {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

pid_t spawn(const std::vector<std::string>& command, const Environment& environment,
            const sigset_t& mask) {
  // assay ignores these for its own sake.
  const auto restored = set_of({SIGPIPE, SIGXFSZ});
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, command.front().c_str(), nullptr, &attributes,
                                 CStrings(command).get(), CStrings(environment).get());
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return pid;
  throw BadInput(
      fmt::format("cannot run {}: {}", command.front(), std::generic_category().message(error)));
}

/// Parents go first, so that none goes on to its next command or starts a worker again.
void kill_with_descendants(pid_t pid) {
  kill(pid, SIGSTOP);
  std::vector<pid_t> children;
  for (const auto& file : matching(fmt::format("/proc/{}/task", pid), "*/children")) {
    std::ifstream list(file);
    for (pid_t child = 0; list >> child;) children.push_back(child);
  }
  kill(pid, SIGKILL);
  std::ranges::for_each(children, kill_with_descendants);
}

}  // namespace

int run_user_job(const std::vector<std::string>& command, const Environment& environment,
                 const std::function<bool()>& is_done) {
  constexpr timespec kPause = {0, 100'000'000};
  // They stay blocked, so that one that comes late does not lose the recording.
  const auto awaited = set_of({SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2});
  sigset_t original;
  sigprocmask(SIG_BLOCK, &awaited, &original);
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t pid = spawn(command, environment, original);

  int status = 0;
  while (waitpid(pid, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = sigtimedwait(&awaited, &info, &kPause);
    // What the terminal sends, the job has got too.
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) kill(pid, signal);
    if (is_done()) kill_with_descendants(pid);
  }
  return status;
}

int end_as(int wait_status) {
  constexpr int kSignalled = 128;
  if (!WIFSIGNALED(wait_status)) return WEXITSTATUS(wait_status);
  const int signal = WTERMSIG(wait_status);
  // A core of this process would only replace the job's.
  constexpr rlimit kNoCore{};
  setrlimit(RLIMIT_CORE, &kNoCore);
  std::signal(signal, SIG_DFL);
  const auto own = set_of({signal});
  sigprocmask(SIG_UNBLOCK, &own, nullptr);
  raise(signal);
  return kSignalled + signal;
}

}  // namespace assay
