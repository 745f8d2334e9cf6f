// Drops LibTorch's warnings on this thread, for as long as it lives.
#pragma once

#include <c10/util/Exception.h>

namespace assay {

class QuietWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}

  c10::WarningUtils::WarningHandlerGuard guard_{this};
};

}  // namespace assay
