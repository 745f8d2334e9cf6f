// Tells a bad device from a bad stack, by comparing like devices.
#pragma once

#include "reports/model/report.h"

namespace assay {

/// For each failure whose cause is still unknown, looks at the same case on other devices of the
/// same model. It is the `stack` if they all fail alike. It is the `device` if they pass or most
/// fail otherwise, provided that it recurred in a fresh process. A `known` result that like devices
/// do not share becomes a failure again.
void assign_causes(Report& report);

}  // namespace assay
