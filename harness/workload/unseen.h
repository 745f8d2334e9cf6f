// What a recording may lack. These are the keys of `unseen` in a workload file.
#pragma once

namespace assay::workload::unseen {

constexpr const char* kCompiled = "compiled_regions";
constexpr const char* kCustomOperators = "custom_operators";
constexpr const char* kCustomFunctions = "custom_functions";
constexpr const char* kUnsupported = "unsupported_calls";
constexpr const char* kOnHost = "host_calls";
constexpr const char* kOverLimit = "calls_over_the_limit";
constexpr const char* kValuesOverLimit = "values_over_the_limit";

}  // namespace assay::workload::unseen
