// `assay-worker`: the only program that loads LibTorch.
#include <unistd.h>

#include <cstdio>
#include <exception>
#include <iostream>

#include "harness/worker/roles.h"
#include "reports/errors.h"

int main(int argc, char** argv) {
  int code = assay::kExitIncomplete;
  try {
    code = assay::worker_main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  // LibTorch's static destructors take long, and can wait for ever on a device or a peer.
  std::fflush(nullptr);
  _exit(code);
}
