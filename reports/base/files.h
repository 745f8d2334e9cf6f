// Whole files in and out.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// Replaces `path` so that readers see the old content or all of the new. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Nothing if the file cannot be read.
std::optional<std::string> read_file(const std::filesystem::path& path);

/// A file that a person typed, as UTF-8: it may have a byte-order mark, and with one be UTF-16.
/// Throws BadInput with the cause if it cannot be read, or is larger than `limit` bytes.
std::string read_config_file(const std::filesystem::path& path, size_t limit);

/// The same as a stream, which holds a regular file in UTF-8 only a part at a time.
std::unique_ptr<std::istream> open_input(const std::filesystem::path& path, size_t limit);

/// What the glob `pattern` matches below `folder`, whose own name is no pattern.
std::vector<std::filesystem::path> matching(const std::filesystem::path& folder,
                                            const std::string& pattern);

/// Writes all of `bytes`. Throws std::system_error.
void write_all(int fd, std::string_view bytes);

}  // namespace assay
