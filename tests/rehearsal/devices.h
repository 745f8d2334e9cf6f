// The rehearsed GPUs of this process: their contexts, their memory and their errors.
// docs/rehearsal.md describes the whole.
#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <vector>

namespace rehearsal {

struct Gpu {
  unsigned card = 0;  ///< As the stand-in for NVML numbers it.
  std::string uuid;
};

/// What CUDA_VISIBLE_DEVICES leaves of the cards.
const std::vector<Gpu>& visible_gpus();

/// A number that rehearse.py has set, such as REHEARSAL_MEMORY_MIB.
double setting(const char* name);

size_t total_memory();
size_t free_memory(int device);

/// The calling thread's.
int& current_device();

/// Begins every call. A fork of a process that has called it gets an error.
cudaError_t initialize();
/// The same, and makes the device's context if there is none.
cudaError_t use_context(int device = current_device());
bool has_context(int device);

/// Takes the time of a start-up, and logs it.
void charge(const char* what, const char* seconds_setting);

/// Keeps an error for cudaGetLastError, and returns it.
cudaError_t note(cudaError_t error);
cudaError_t& last_error();
/// Fails every later call, as an illegal access does.
void fail_for_good(const std::string& why);
const std::string& lasting_failure();

/// Addresses that the host can neither read nor write. They take no memory until it is committed.
void* reserve(int device, size_t bytes);
/// False if the device has no room. A negative count gives memory back.
bool commit(int device, ptrdiff_t bytes);
void discard(void* address, size_t bytes);
/// -1 for the host's memory.
int device_of(const void* address);
/// Where the bytes at an address really are.
char* host_address(const void* address);

}  // namespace rehearsal
