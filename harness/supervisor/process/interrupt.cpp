#include "harness/supervisor/process/interrupt.h"

#include <sys/eventfd.h>

#include <atomic>
#include <csignal>

#include "reports/base/unique_fd.h"

namespace assay {
namespace {

// A signal handler can reach nothing but globals.
std::atomic<int> received_signal = 0;
std::atomic<int> wake_fd = -1;

extern "C" void on_interrupt(int signal) {
  const int saved = errno;
  received_signal = signal;
  eventfd_write(wake_fd, 1);
  errno = saved;
}

}  // namespace

const char* Interrupted::what() const noexcept {
  if (received_signal == SIGINT) return "interrupted by SIGINT";
  return received_signal == SIGHUP ? "interrupted by SIGHUP" : "interrupted by SIGTERM";
}

void catch_interrupts() {
  wake_fd = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_interrupt);
  // nohup asks for a hang-up to be ignored.
  if (std::signal(SIGHUP, on_interrupt) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);

  std::signal(SIGCHLD, SIG_DFL);
}

int interrupt_fd() { return wake_fd; }

void throw_if_interrupted() {
  if (received_signal != 0) throw Interrupted();
}

}  // namespace assay
