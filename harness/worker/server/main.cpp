// `assay-worker`: the only program that loads LibTorch.
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <exception>
#include <iostream>

#include "harness/worker/server/roles.h"
#include "reports/base/errors.h"

int main(int argc, char** argv) {
  // Cases allocate and free the same few megabytes over and over. Handing them back to the kernel
  // each time costs a sixth of a run in page faults.
  constexpr int kKeptBytes = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kKeptBytes);
  mallopt(M_TRIM_THRESHOLD, 8 * kKeptBytes);
  // The store of a job has a socket for every task and rank, and so has each rank of Gloo.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  int code = assay::kExitIncomplete;
  try {
    code = assay::worker_main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    // LibTorch appends a stack trace.
    const std::string_view message = error.what();
    std::cerr << message.substr(0, message.find("\nException raised from")) << '\n';
  }
  // LibTorch's static destructors take long, and can wait for ever on a device or a peer.
  std::fflush(nullptr);
  _exit(code);
}
