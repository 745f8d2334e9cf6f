// Environment variables as a value, so that a test can supply its own.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace assay {

using Environment = std::map<std::string, std::string>;

Environment current_environment();

/// The value, or `fallback` if the variable is unset.
std::string value_of(const Environment& environment, const std::string& name,
                     std::string_view fallback = "");

/// The variables that may enter a report. They are listed by full name, because a prefix would
/// let secrets such as SLURM_JWT through.
Environment reportable(const Environment& environment);

}  // namespace assay
