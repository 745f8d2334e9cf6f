// Child processes: how one starts, and words for how it ended.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <string>

#include "reports/base/unique_fd.h"

namespace assay {

/// `SIGSEGV`; empty if the process exited by itself.
inline std::string killing_signal(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return "";
  static const std::map<int, std::string> kNames = {
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},  {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},
      {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},  {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"},
      {SIGSEGV, "SIGSEGV"}, {SIGSYS, "SIGSYS"},  {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  const auto found = kNames.find(WTERMSIG(wait_status));
  return found == kNames.end() ? "signal " + std::to_string(WTERMSIG(wait_status)) : found->second;
}

/// The signal, or `exit`.
inline std::string crash_signature(int wait_status) {
  return WIFSIGNALED(wait_status) ? killing_signal(wait_status) : "exit";
}

/// `was killed by SIGSEGV` or `exited with status 0`.
inline std::string describe_ending(int wait_status) {
  if (WIFSIGNALED(wait_status)) return "was killed by " + killing_signal(wait_status);
  return "exited with status " + std::to_string(WEXITSTATUS(wait_status));
}

/// fork(), with a child that the kernel kills when the calling thread ends.
inline pid_t fork_tied() {
  const pid_t parent = getpid();
  const pid_t pid = checked(fork(), "fork");
  if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return pid;
}

}  // namespace assay
