// The names that dtypes have in a workload file.
#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace assay {

struct DtypeName {
  at::ScalarType dtype;
  std::string_view name;
};

constexpr std::array<DtypeName, 15> kDtypeNames = {{{at::kBool, "bool"},
                                                    {at::kByte, "uint8"},
                                                    {at::kChar, "int8"},
                                                    {at::kShort, "int16"},
                                                    {at::kInt, "int32"},
                                                    {at::kLong, "int64"},
                                                    {at::kUInt64, "uint64"},
                                                    {at::kHalf, "fp16"},
                                                    {at::kBFloat16, "bf16"},
                                                    {at::kFloat, "fp32"},
                                                    {at::kDouble, "fp64"},
                                                    {at::kFloat8_e4m3fn, "fp8_e4m3"},
                                                    {at::kFloat8_e5m2, "fp8_e5m2"},
                                                    {at::kComplexFloat, "complex64"},
                                                    {at::kComplexDouble, "complex128"}}};

/// In the order of their numbers.
constexpr std::array<std::string_view, 4> kMemoryFormatNames = {
    "contiguous", "preserve", "channels_last", "channels_last_3d"};

inline std::optional<std::string_view> name_of_dtype(at::ScalarType dtype) {
  const auto* found = std::ranges::find(kDtypeNames, dtype, &DtypeName::dtype);
  return found == kDtypeNames.end() ? std::nullopt : std::optional(found->name);
}

/// Throws for any other name.
inline at::ScalarType dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kDtypeNames, name, &DtypeName::name);
  TORCH_CHECK_VALUE(found != kDtypeNames.end(), name, " is no dtype");
  return found->dtype;
}

}  // namespace assay
