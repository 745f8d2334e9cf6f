#include "harness/worker/server/fork_server.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <vector>

#include "harness/protocol/children.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"

namespace assay {
namespace {

/// Each fork leads a process group, so that one signal reaches all that it has started. Only this
/// server sends them, and only before it reaps the fork, so a reused id is never hit.
class ForkServer {
 public:
  explicit ForkServer(UniqueFd socket) : socket_(std::move(socket)) {
    sigemptyset(&child_signal_);
    sigaddset(&child_signal_, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child_signal_, nullptr);
    endings_ =
        UniqueFd(checked(signalfd(-1, &child_signal_, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
    // From here on the socket tells when the supervisor is gone, in time to clean up.
    prctl(PR_SET_PDEATHSIG, 0);
  }

  std::optional<ProcessFds> serve() {
    while (true) {
      std::vector<pollfd> fds = {{socket_.get(), POLLIN, 0}, {endings_.get(), POLLIN, 0}};
      for (const auto& [pid, lifecycle] : lifecycles_) fds.push_back({lifecycle.get(), POLLIN, 0});
      poll(fds.data(), fds.size(), -1);
      relay_signals();
      report_endings();
      if (fds.front().revents == 0) continue;
      auto request = receive_fds(socket_.get());
      if (!request) break;
      if (fork_for(*request)) return request;
    }
    for (const auto& [pid, lifecycle] : lifecycles_) kill(-pid, SIGKILL);
    for (const auto& [pid, lifecycle] : lifecycles_) waitpid(pid, nullptr, 0);
    return std::nullopt;
  }

 private:
  /// True in the fork.
  bool fork_for(ProcessFds& request) {
    pid_t pid = 0;
    try {
      pid = fork_tied();
    } catch (const std::system_error& error) {
      // To the supervisor it is a process that said why it could not start. The next one may.
      write_all(request.output.get(), error.what());
      const int status = W_EXITCODE(kExitIncomplete, 0);
      send(request.lifecycle.get(), &status, sizeof status, MSG_NOSIGNAL);
      return false;
    }
    // Both sides set the group, so that it exists whichever runs first.
    setpgid(pid, pid);
    if (pid > 0) {
      lifecycles_[pid] = std::move(request.lifecycle);
      return false;
    }
    request.lifecycle.reset();
    sigprocmask(SIG_UNBLOCK, &child_signal_, nullptr);
    return true;
  }

  void relay_signals() {
    for (auto& [pid, lifecycle] : lifecycles_) {
      if (!lifecycle) continue;
      char signal = 0;
      const ssize_t size = recv(lifecycle.get(), &signal, 1, MSG_DONTWAIT);
      if (size < 0 && errno == EAGAIN) continue;
      kill(-pid, size == 1 ? signal : SIGKILL);
      if (size != 1) lifecycle.reset();
    }
  }

  void report_endings() {
    signalfd_siginfo notice{};
    if (read(endings_.get(), &notice, sizeof notice) <= 0) return;
    while (true) {
      siginfo_t ended{};
      if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0) return;
      kill(-ended.si_pid, SIGKILL);
      int status = 0;
      waitpid(ended.si_pid, &status, 0);
      send(lifecycles_[ended.si_pid].get(), &status, sizeof status, MSG_NOSIGNAL);
      lifecycles_.erase(ended.si_pid);
    }
  }

  UniqueFd socket_;
  sigset_t child_signal_{};
  UniqueFd endings_;
  std::map<pid_t, UniqueFd> lifecycles_;
};

}  // namespace

std::optional<ProcessFds> serve_forks(UniqueFd socket) {
  return ForkServer(std::move(socket)).serve();
}

}  // namespace assay
