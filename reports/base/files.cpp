#include "reports/base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <glob.h>

#include <array>
#include <cstring>
#include <fstream>
#include <span>
#include <sstream>

#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/base/unique_fd.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
constexpr mode_t kMode = 0666;

void fill(const UniqueFd& file, std::string_view content) {
  write_all(file.get(), content);
  // Network file systems report a full disk only here.
  checked(fsync(file.get()), "fsync");
}

/// A file that gets its name only once it is whole leaves nothing behind if the process is killed.
bool write_unnamed(const fs::path& path, std::string_view content) {
  const UniqueFd file(open(path.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kMode));
  if (!file) return false;
  fill(file, content);
  return linkat(AT_FDCWD, file.path().c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

/// Stops once it has more than `limit` bytes. Throws std::system_error.
std::string read_up_to(const fs::path& path, size_t limit) {
  const UniqueFd file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open"));
  std::string content;
  std::array<char, 65536> block{};
  while (content.size() <= limit) {
    const ssize_t size = checked(read(file.get(), block.data(), block.size()), "read");
    if (size == 0) break;
    content.append(block.data(), static_cast<size_t>(size));
  }
  return content;
}

std::string read_input(const fs::path& path, size_t limit) try {
  if (!fs::is_regular_file(path) || fs::file_size(path) <= limit) {
    if (auto content = read_up_to(path, limit); content.size() <= limit) return content;
  }
  throw BadInput(fmt::format("{}: larger than the limit of {} MiB", path.string(), limit >> 20U));
} catch (const std::system_error& error) {
  throw BadInput(fmt::format("cannot read {}: {}", path.string(), error.code().message()));
}

/// `bytes` begin with a byte-order mark. A path is the standard library's one converter that is not
/// deprecated; it throws std::system_error for an unpaired surrogate.
std::string from_utf16(const std::string& bytes) {
  if (bytes.size() % 2 != 0) throw std::system_error(EILSEQ, std::generic_category());
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), bytes.size());
  if (units.front() != u'\uFEFF') swab(bytes.data(), units.data(), std::ssize(bytes));
  return fs::path(units).string();
}

}  // namespace

std::vector<std::filesystem::path> matching(const std::filesystem::path& folder,
                                            const std::string& pattern) {
  const auto escaped = backslashed(folder.string(), kWildcards);
  glob_t found{};
  std::vector<std::filesystem::path> paths;
  if (glob((escaped + "/" + pattern).c_str(), 0, nullptr, &found) == 0) {
    for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) paths.emplace_back(path);
  }
  globfree(&found);
  return paths;
}

void write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    bytes.remove_prefix(static_cast<size_t>(checked(written, "write")));
  }
}

void replace_file(const fs::path& path, std::string_view content) {
  const auto temporary =
      fs::absolute(path).replace_filename("." + path.filename().string() + ".new");
  unlink(temporary.c_str());
  try {
    if (!write_unnamed(temporary, content)) {
      constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
      fill(UniqueFd(checked(open(temporary.c_str(), kFlags, kMode), "open")), content);
    }
    checked(rename(temporary.c_str(), path.c_str()), "rename");
  } catch (const std::system_error&) {
    unlink(temporary.c_str());
    throw;
  }
}

std::optional<std::string> read_file(const fs::path& path) try {
  return read_up_to(path, std::string::npos);
} catch (const std::system_error&) {
  return std::nullopt;
}

std::string read_config_file(const fs::path& path, size_t limit) {
  auto text = read_input(path, limit);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    try {
      text = from_utf16(text);
    } catch (const std::system_error&) {
      throw BadInput(path.string() + ": not valid UTF-16");
    }
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos)
    throw BadInput(path.string() +
                   ": not text; save it as UTF-8, or as UTF-16 with a byte-order mark");
  return text;
}

std::unique_ptr<std::istream> open_input(const fs::path& path, size_t limit) {
  // Both of UTF-16's byte-order marks begin with a byte that UTF-8 never has.
  constexpr int kLeastOfUtf16 = 0xFE;
  if (std::error_code absent;
      fs::is_regular_file(path, absent) && fs::file_size(path, absent) <= limit) {
    auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
    if (*file && file->peek() < kLeastOfUtf16) return file;
  }
  return std::make_unique<std::istringstream>(read_config_file(path, limit));
}

}  // namespace assay
