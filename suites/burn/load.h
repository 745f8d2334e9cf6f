// What every load of the burn-in does with its slice of time.
#pragma once

#include <functional>
#include <string>

#include "harness/worker/api/context.h"

namespace assay {

/// It lasts from one slice to the next. Making it computes and verifies its first results.
class Load {
 public:
  virtual ~Load() = default;

  virtual void step() = 0;
  /// Compares the latest step's results with the first ones. Empty if all bits are the same.
  [[nodiscard]] virtual std::string difference() = 0;

  double work = 0;  ///< Of one step, in the numerator of `unit`.
  std::string unit;
  bool in_lockstep = false;  ///< All ranks must take the same number of steps.
  std::optional<Fingerprint> fingerprint;
};

/// Makes the case's load on the first call, and then steps and checks until the slice is over.
void sustain(Context& ctx, const std::function<std::shared_ptr<Load>()>& make);

}  // namespace assay
