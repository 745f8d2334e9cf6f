// Intel Gaudi. Its presence is reported; computing on it needs the vendor's bridge.
#include "harness/backends/backend.h"
#include "harness/backends/hpu/gaudi_bus.h"

namespace assay {
namespace {

const BackendRegistration kHpu(
    "hpu", std::make_unique<AbsentBackend>(at::kHPU, "assay does not load the Gaudi bridge",
                                           count_gaudis));

}  // namespace
}  // namespace assay
