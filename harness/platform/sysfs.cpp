#include "harness/platform/sysfs.h"

#include <fcntl.h>

#include "reports/base/files.h"
#include "reports/base/text.h"
#include "reports/base/unique_fd.h"

namespace assay {

std::filesystem::path system_root(const Environment& environment) {
  return value_of(environment, "ASSAY_SYSTEM_ROOT", "/");
}

std::string read_attribute(const std::filesystem::path& path) {
  return std::string(trimmed(read_file(path).value_or("")));
}

bool is_granted_file(const std::filesystem::path& device_file, int mode) {
  const UniqueFd opened(open(device_file.c_str(), mode | O_CLOEXEC));
  return opened || (errno != ENOENT && errno != EPERM && errno != EACCES);
}

}  // namespace assay
