// Whole files in and out.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace assay {

/// Replaces `path` so that readers see the old content or all of the new. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Nothing if the file cannot be read.
std::optional<std::string> read_file(const std::filesystem::path& path);

/// Writes all of `bytes`. Throws std::system_error.
void write_all(int fd, std::string_view bytes);

}  // namespace assay
