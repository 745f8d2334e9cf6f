#include "harness/platform/limits.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <vector>

#include "harness/platform/host.h"
#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

/// As the shell's `ulimit` sets and shows it.
struct UserLimit {
  char flag;
  int resource;
  rlim_t unit;
};

constexpr UserLimit kProcessLimit = {'u', RLIMIT_NPROC, 1};
constexpr UserLimit kAddressLimit = {'v', RLIMIT_AS, 1024};

struct Resource {
  const char* name;
  std::vector<std::string_view> signs;  ///< In lower case.
  std::vector<UserLimit> user_limits;
  std::vector<std::string> cgroup_files;
};

std::vector<Resource> resources() {
  return {
      {"memory",
       {"cannot allocate memory", "can't allocate memory", "bad_alloc", "failed to map segment"},
       {kAddressLimit, {'d', RLIMIT_DATA, 1024}, {'l', RLIMIT_MEMLOCK, 1024}},
       {"memory.max", "memory.limit_in_bytes"}},
      // A thread's stack takes address space, and the error is the same without that.
      {"processes or threads",
       {"resource temporarily unavailable", "can't start new thread"},
       {kProcessLimit, kAddressLimit},
       {"pids.max"}},
      {"open files", {"too many open files"}, {{'n', RLIMIT_NOFILE, 1}}},
      {"disk space",
       {"no space left on device", "disk quota exceeded", "file too large"},
       {{'f', RLIMIT_FSIZE, 1024}}}};
}

std::vector<std::string> limits_on(const Resource& resource, const fs::path& root) {
  // The first hierarchy's way of saying "max" is a number of 19 digits.
  constexpr size_t kLongestLimit = 18;
  std::vector<std::string> limits;
  for (const auto& [flag, which, unit] : resource.user_limits) {
    if (rlimit limit{}; getrlimit(which, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
      limits.push_back(fmt::format("ulimit -{} {}", flag, limit.rlim_cur / unit));
  }
  for (const auto& file : resource.cgroup_files) {
    for (const auto& folder : cgroup_folders(file.substr(0, file.find('.')), root)) {
      const std::string value(trimmed(read_file(folder / file).value_or("max")));
      if (value != "max" && value.size() <= kLongestLimit)
        add_new(limits, {fmt::format("the cgroup's {} {}", file, value)});
    }
  }
  return limits;
}

}  // namespace

std::string shortage_in(std::string_view error, const fs::path& root) {
  const auto text = lowercase(error);
  for (const auto& resource : resources()) {
    const auto is_there = [&](std::string_view sign) {
      return text.find(sign) != std::string::npos;
    };
    if (std::ranges::none_of(resource.signs, is_there)) continue;
    const auto limits = limits_on(resource, root);
    return fmt::format("the host ran out of {}{}", resource.name,
                       limits.empty() ? "" : " (limits: " + some_of(limits) + ")");
  }
  return "";
}

std::string with_shortage(const std::string& error) {
  const auto shortage = shortage_in(error);
  return shortage.empty() || error.find(shortage) != std::string::npos ? error
                                                                       : error + "; " + shortage;
}

std::string shortage_of_memory() { return shortage_in(std::bad_alloc().what()); }

std::string shortage_of_threads() try {
  constexpr int kThreadsOfAGroup = 24;
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::scoped_lock closed(gate);
  while (std::ssize(threads) < kThreadsOfAGroup)
    threads.emplace_back([&] { const std::scoped_lock opened(gate); });
  return "";
} catch (const std::system_error& error) {
  return shortage_in(error.what());
}

bool is_address_space_spent() {
  // What the C library reserves for the heap of a new thread.
  constexpr size_t kRoom = size_t{64} << 20U;
  void* room = mmap(nullptr, kRoom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return room == MAP_FAILED || munmap(room, kRoom) != 0;
}

}  // namespace assay
