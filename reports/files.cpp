#include "reports/files.h"

#include <fcntl.h>

#include <array>

#include "reports/unique_fd.h"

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

}  // namespace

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

std::optional<std::string> read_file(const fs::path& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string content;
  std::array<char, 65536> block{};
  while (true) {
    const ssize_t size = read(file.get(), block.data(), block.size());
    if (size == 0) return content;
    if (size < 0) return std::nullopt;
    content.append(block.data(), static_cast<size_t>(size));
  }
}

}  // namespace assay
