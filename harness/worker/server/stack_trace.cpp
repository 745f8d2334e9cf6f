#include "harness/worker/server/stack_trace.h"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "harness/platform/limits.h"
#include "harness/protocol/channel.h"
#include "harness/protocol/messages.h"
#include "harness/torch/distributed/activity.h"

namespace assay {
namespace {

// A signal handler can reach nothing but globals.
std::atomic<int> trace_fd = -1;

void write_stack() {
  if (is_address_space_spent())
    std::ignore = write(STDERR_FILENO, kAddressSpaceSpent.data(), kAddressSpaceSpent.size());
  std::array<void*, 64> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  // Ranks that a case has forked share the descriptor, and must take turns.
  if (lockf(trace_fd, F_LOCK, 0) != 0 && errno == EBADF) return;
  if (const char* collective = current_collective) {
    for (const std::string_view part :
         {kInCollective, std::string_view(collective), std::string_view("\n")}) {
      if (write(trace_fd, part.data(), part.size()) < 0) return;
    }
  }
  backtrace_symbols_fd(frames.data(), depth, trace_fd);
  constexpr std::string_view kEnd = "--\n";
  if (write(trace_fd, kEnd.data(), kEnd.size()) >= 0) close(trace_fd.exchange(-1));
}

extern "C" void on_fatal_signal(int signal) {
  write_stack();
  raise(signal);
}

extern "C" void on_stack_request(int /*signal*/) {
  write_stack();
  while (true) pause();
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_ONSTACK | SA_RESETHAND);
  sigaction(signal, &action, nullptr);
}

}  // namespace

void write_stack_traces_to(int fd) {
  trace_fd = fd;
  // The first call loads the unwinder, which a signal handler must not do.
  std::array<void*, 1> frame{};
  backtrace(frame.data(), frame.size());

  // A stack of its own lets the handler report a stack overflow.
  static std::array<char, 1U << 17U> memory;
  const stack_t stack{memory.data(), 0, memory.size()};
  sigaltstack(&stack, nullptr);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS})
    handle(signal, on_fatal_signal);
  handle(stack_request_signal(), on_stack_request);
  // The process must not wait in other exit handlers for threads that will never end.
  on_exit(
      [](int status, void* /*argument*/) {
        write_stack();
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
}

}  // namespace assay
