// The two ways in which a command refuses to go on, and the exit codes.
#pragma once

#include <stdexcept>

namespace assay {

constexpr int kExitPass = 0;
constexpr int kExitFail = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitIncomplete = 3;

/// A bad command line or input file. Nothing was run.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The work cannot be done on this machine, so there is no answer.
class Incomplete : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace assay
