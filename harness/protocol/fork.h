// A child that cannot outlive its parent.
#pragma once

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "reports/base/unique_fd.h"

namespace assay {

/// fork(), with a child that the kernel kills when the calling thread ends.
inline pid_t fork_tied() {
  const pid_t parent = getpid();
  const pid_t pid = checked(fork(), "fork");
  if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return pid;
}

}  // namespace assay
