// Brings the reports of earlier releases up to date as they are read.
#pragma once

#include "reports/model/report.h"

namespace assay {

void migrate(Report& report);

}  // namespace assay
