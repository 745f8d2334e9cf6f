// Questions about the stack. Each is answered by a fresh process, under a deadline.
#pragma once

#include <string>

#include "harness/protocol/messages.h"
#include "harness/supervisor/process/process.h"
#include "reports/base/errors.h"

namespace assay {

/// A filter matches cases, but none at the chosen level.
class OnlyAtDeeperLevel : public BadInput {
 public:
  using BadInput::BadInput;
};

class WorkerClient {
 public:
  /// Waits until LibTorch has loaded. Throws Incomplete if it does not, or is another release
  /// than the worker was built for, and BadInput if a plug-in does not load.
  WorkerClient(const ForkServerClient& server, Seconds probe_deadline);

  [[nodiscard]] const Description& description() const { return description_; }

  /// Throws BadInput, with the nearest match, unless `name` is `auto` or a backend.
  void check_backend_name(const std::string& name) const;

  /// The same for the name of a fault, which may be empty.
  void check_fault_name(const std::string& name) const;

  /// Every real backend, and `also` if it is a simulated one. A probe that hangs or crashes twice
  /// makes its backend unusable, with that as the reason. A `passive` one runs no kernel.
  [[nodiscard]] std::vector<BackendInfo> probe_backends(const std::string& also,
                                                        bool passive = false) const;

  /// Throws BadInput, or OnlyAtDeeperLevel, if a filter matches nothing.
  [[nodiscard]] Catalog select(const Selection& selection) const;

  [[nodiscard]] std::vector<OperatorInfo> operators() const;

  /// Which Python the suites would use on this backend, and what it lacks. It imports no torch. One
  /// that hangs or crashes is one that is lacking.
  [[nodiscard]] PythonInfo find_python(const BackendInfo& backend) const;

  /// A fork server that has imported torch in that Python. If there can be none, it gives null and
  /// adds the reason to what `python` lacks.
  const ForkServerClient* start_python(const BackendInfo& backend, Preload preload,
                                       PythonInfo& python) const;

 private:
  const ForkServerClient& server_;
  Seconds probe_deadline_;
  Description description_;
};

}  // namespace assay
