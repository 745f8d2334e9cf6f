// The `assay` command. It links no LibTorch and touches no driver.
#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include "harness/cli/commands.h"
#include "harness/runner/interrupt.h"
#include "reports/errors.h"
#include "reports/text.h"

namespace {

/// Schedulers start scripts with closed standard streams. A socket must not take their numbers.
void occupy_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

int complain(const std::exception& error, int code) {
  std::cerr << "assay: " << assay::printable(error.what()) << '\n';
  return code;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    occupy_standard_streams();
    assay::catch_interrupts();
    const auto command = assay::parse_command_line(argc, argv, assay::current_environment());
    return command ? assay::execute(*command) : assay::kExitPass;
  } catch (const assay::BadInput& error) {
    return complain(error, assay::kExitBadInput);
  } catch (const std::exception& error) {
    return complain(error, assay::kExitIncomplete);
  }
}
