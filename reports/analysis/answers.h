// What a report says of the hardware, and of the software, each by itself.
#pragma once

#include "reports/model/summary.h"

namespace assay {

/// A good answer needs a finished run in which every device computed, and no failure that could be
/// that part's. A waiver changes the verdict, and neither answer. `summary` has all but the
/// answers.
Answers find_answers(const Report& report, const Summary& summary);

}  // namespace assay
