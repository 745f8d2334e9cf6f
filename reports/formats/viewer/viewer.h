// The style sheet and the scripts of this folder, as the build embeds them.
#pragma once

namespace assay {

extern const char* const kViewerStyle;
extern const char* const kViewerScript;

}  // namespace assay
