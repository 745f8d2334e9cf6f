// The `assay` command. It links no LibTorch and touches no driver.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>
#include <new>

#include "harness/platform/limits.h"
#include "harness/supervisor/commands/commands.h"
#include "harness/supervisor/commands/output.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace {

/// Schedulers start scripts with closed standard streams. A socket must not take their numbers.
void occupy_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

/// Unwinding is no way out: the JSON library allocates in its destructors, and would abort.
void end_when_memory_runs_out() {
  static const auto kMessage = "assay: " + assay::shortage_of_memory() + '\n';
  std::set_new_handler([] {
    std::fputs(kMessage.c_str(), stderr);
    _exit(assay::kExitIncomplete);
  });
}

int complain(const std::exception& error, int code) {
  std::cerr << "assay: " << assay::printable(assay::with_shortage(error.what())) << '\n';
  return code;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    occupy_standard_streams();
    assay::clear_earlier_decision({argv + 1, argv + argc});
    end_when_memory_runs_out();
    // Writes to a closed pipe or past a size limit become errors.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    return assay::run_command_line(argc, argv, assay::current_environment());
  } catch (const assay::BadInput& error) {
    return complain(error, assay::kExitBadInput);
  } catch (const std::exception& error) {
    return complain(error, assay::kExitIncomplete);
  }
}
