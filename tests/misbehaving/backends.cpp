// A backend whose driver does what MISBEHAVE_DRIVER says: hang, crash, throw, or sit on the bus
// unusable.
#include <unistd.h>

#include <cstdlib>

#include "harness/backends/backend.h"
#include "harness/probe/environment.h"

namespace assay {
namespace {

int misbehaving_scan(const std::string& /*sysfs*/) {
  const auto how = value_of(current_environment(), "MISBEHAVE_DRIVER");
  if (how == "crash") std::abort();
  TORCH_CHECK(how != "throw", "the driver is confused");
  if (how == "hang") pause();
  return how == "unusable" ? 8 : 0;
}

const BackendRegistration kWedged("wedged",
                                  std::make_unique<AbsentBackend>(at::kXPU, "its driver is missing",
                                                                  misbehaving_scan));

}  // namespace
}  // namespace assay
