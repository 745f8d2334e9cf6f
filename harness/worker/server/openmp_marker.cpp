// LLVM's and Intel's OpenMP make a file in /dev/shm for each process, to detect a second copy of
// themselves, and remove it on an orderly exit, which no worker has. The files pile up, and an
// empty one, of a process that was killed as it started, crashes the next process that gets its id.
// So a worker gives them a file that has no name.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" int shm_open(const char* name, int flags, mode_t mode) {
  if (!std::string_view(name).starts_with("/__KMP_REGISTERED_LIB_")) {
    static auto* const real = reinterpret_cast<decltype(&shm_open)>(dlsym(RTLD_NEXT, "shm_open"));
    return real(name, flags, mode);
  }
  if ((static_cast<unsigned>(flags) & unsigned{O_CREAT}) != 0)
    return memfd_create("OpenMP marker", MFD_CLOEXEC);
  errno = ENOENT;
  return -1;
}
