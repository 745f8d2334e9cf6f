// What `assay probe` prints.
#pragma once

#include <string>

#include "reports/model/machine.h"

namespace assay {

std::string to_terminal(const Machine& machine);

}  // namespace assay
