// metrics.prom, for the textfile collector of Prometheus' node exporter.
#pragma once

#include <string>

#include "reports/analysis/verdict.h"

namespace assay {

std::string to_prometheus(const Report& report, const Summary& summary);

}  // namespace assay
