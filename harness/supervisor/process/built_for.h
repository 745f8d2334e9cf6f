// This release of assay, and the LibTorch that its worker was built for.
#pragma once

namespace assay {

extern const char* const kAssayVersion;
extern const char* const kTorchVersion;
extern const char* const kTorchRoot;
extern const bool kTorchHasCuda;

}  // namespace assay
