#include "tests/rehearsal/devices.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <iostream>
#include <memory>
#include <mutex>
#include <sstream>
#include <thread>

#include "tests/standins/standin.h"

namespace rehearsal {
namespace {

constexpr size_t kMostDevices = 16;
constexpr size_t kAddressesPerDevice = size_t{1} << 40U;
constexpr size_t kAlignment = size_t{2} << 20U;
constexpr ptrdiff_t kContextBytes = ptrdiff_t{400} << 20U;

struct Context {
  std::mutex making;
  std::atomic<bool> made = false;
  std::atomic<size_t> reserved = 0;
  std::atomic<ptrdiff_t> committed = 0;
};

Context& context_of(int device) {
  static std::array<Context, kMostDevices> contexts;
  return contexts.at(static_cast<size_t>(device));
}

char* map_addresses(int protection) {
  void* start = mmap(nullptr, (kMostDevices * kAddressesPerDevice) + kAlignment, protection,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  size_t room = kAlignment;
  return static_cast<char*>(std::align(kAlignment, 1, start, room));
}

char* device_addresses() {
  static char* const kStart = map_addresses(PROT_NONE);
  return kStart;
}

std::string& failure() {
  static std::string text;
  return text;
}

/// As drivers do since R570, it shows every slice of a card in MIG mode.
std::vector<Gpu> enumerate() {
  const auto cards = standin::cards();
  std::vector<Gpu> all;
  for (unsigned card = 0; card < cards.size(); ++card) {
    if (cards[card] == 'g') all.push_back({card, standin::uuid(card)});
    for (unsigned slot = 0; cards[card] == 'm' && slot < standin::kSlices; ++slot)
      all.push_back({card, standin::uuid(standin::slice_number(card, slot))});
  }
  // Such a GPU is in NVML's list and not in CUDA's.
  std::erase_if(all, [](const Gpu& gpu) {
    return std::to_string(gpu.card) == standin::setting("REHEARSAL_MISSING_CARD", "");
  });
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return all;
  std::vector<Gpu> named;
  std::istringstream entries(visible);
  for (std::string entry; std::getline(entries, entry, ',');) {
    const auto found = std::ranges::find_if(all, [&](const Gpu& gpu) {
      return entry == std::to_string(gpu.card) || (entry.size() > 4 && gpu.uuid.starts_with(entry));
    });
    if (found == all.end()) break;
    named.push_back(*found);
  }
  return named;
}

std::string in_folder(const std::string& name) {
  return standin::setting("REHEARSAL_FOLDER", ".") + "/" + name;
}

/// The lock lasts as long as the process.
bool is_free_for_this_process(int device) {
  if (setting("REHEARSAL_COMPUTE_MODE") == double{cudaComputeModeDefault}) return true;
  const auto file = in_folder(visible_gpus().at(static_cast<size_t>(device)).uuid);
  return setting("REHEARSAL_COMPUTE_MODE") == double{cudaComputeModeExclusiveProcess} &&
         flock(open(file.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600), LOCK_EX | LOCK_NB) == 0;
}

void load_kernels() {
  static const bool kLoaded = dlopen(standin::setting("REHEARSAL_KERNELS", "").c_str(), RTLD_NOW);
  if (!kLoaded) fail_for_good(std::string("no kernels: ") + dlerror());
}

}  // namespace

const std::vector<Gpu>& visible_gpus() {
  static const auto kGpus = enumerate();
  return kGpus;
}

double setting(const char* name) { return std::stod(standin::setting(name, "0")); }

size_t total_memory() { return static_cast<size_t>(setting("REHEARSAL_MEMORY_MIB")) << 20U; }

size_t free_memory(int device) {
  return total_memory() - static_cast<size_t>(context_of(device).committed);
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

cudaError_t initialize() {
  static const pid_t kFirstUser = getpid();
  if (kFirstUser != getpid()) return note(cudaErrorInitializationError);
  load_kernels();
  return note(visible_gpus().empty() ? cudaErrorNoDevice : cudaSuccess);
}

cudaError_t use_context(int device) {
  if (const auto error = initialize()) return error;
  if (device < 0 || device >= std::ssize(visible_gpus())) return note(cudaErrorInvalidDevice);
  auto& context = context_of(device);
  if (!context.made) {
    const std::scoped_lock lock(context.making);
    if (!context.made) {
      if (!is_free_for_this_process(device)) return note(cudaErrorDevicesUnavailable);
      charge("context", "REHEARSAL_CONTEXT_SECONDS");
      commit(device, kContextBytes);
      context.made = true;
    }
  }
  return note(failure().empty() ? cudaSuccess : cudaErrorLaunchFailure);
}

bool has_context(int device) { return context_of(device).made; }

void charge(const char* what, const char* seconds_setting) {
  const std::chrono::duration<double> start = std::chrono::steady_clock::now().time_since_epoch();
  const double seconds = setting(seconds_setting);
  std::ofstream(in_folder("starts"), std::ios::app)
      << what << std::fixed << ' ' << start.count() << ' ' << seconds << '\n';
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

cudaError_t note(cudaError_t error) {
  if (error != cudaSuccess) last_error() = error;
  return error;
}

void fail_for_good(const std::string& why) {
  static std::once_flag first;
  std::call_once(first, [&] {
    failure() = "rehearsal: " + why;
    std::cerr << failure() << '\n';
  });
}

const std::string& lasting_failure() { return failure(); }

void* reserve(int device, size_t bytes) {
  const size_t offset =
      context_of(device).reserved.fetch_add(((bytes / kAlignment) + 1) * kAlignment);
  if (offset + bytes > kAddressesPerDevice) fail_for_good("the device's addresses are used up");
  return device_addresses() + (static_cast<size_t>(device) * kAddressesPerDevice) + offset;
}

bool commit(int device, ptrdiff_t bytes) {
  if (bytes > static_cast<ptrdiff_t>(free_memory(device))) return false;
  context_of(device).committed += bytes;
  return true;
}

void discard(void* address, size_t bytes) { madvise(host_address(address), bytes, MADV_DONTNEED); }

int device_of(const void* address) {
  const auto offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(device_addresses());
  return offset < kMostDevices * kAddressesPerDevice
             ? static_cast<int>(offset / kAddressesPerDevice)
             : -1;
}

char* host_address(const void* address) {
  static char* const kBytes = map_addresses(PROT_READ | PROT_WRITE);
  const auto* byte = static_cast<const char*>(address);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): sources and targets both pass here
  return device_of(address) < 0 ? const_cast<char*>(byte) : kBytes + (byte - device_addresses());
}

}  // namespace rehearsal
