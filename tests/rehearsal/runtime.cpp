// The CUDA runtime's functions. One that is not here reaches the real library, and fails there.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "tests/rehearsal/devices.h"
#include "tests/rehearsal/ordering.h"
#include "tests/standins/standin.h"

using namespace rehearsal;  // NOLINT(google-build-using-namespace): the functions must be global

namespace {

/// The sizes of blocks, by their addresses.
class Blocks {
 public:
  void add(void* start, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    sizes_[static_cast<char*>(start)] = bytes;
  }
  size_t remove(void* start) {
    const std::scoped_lock lock(mutex_);
    const auto node = sizes_.extract(static_cast<char*>(start));
    return node ? node.mapped() : 0;
  }
  bool holds(const void* address) {
    const std::scoped_lock lock(mutex_);
    const auto next = sizes_.upper_bound(static_cast<const char*>(address));
    if (next == sizes_.begin()) {
      return false;
    }
    const auto& [start, size] = *std::prev(next);
    return start + size > address;
  }

 private:
  std::mutex mutex_;
  std::map<const char*, size_t> sizes_;
};

Blocks& blocks() {
  static auto* const kBlocks = new Blocks;
  return *kBlocks;
}

struct PoolBytes {
  size_t used = 0;
  size_t peak = 0;
};

PoolBytes& pool() {
  static PoolBytes bytes;
  return bytes;
}

int capability() { return static_cast<int>(setting("REHEARSAL_CAPABILITY")); }

cudaDeviceProp properties_of(const Gpu& gpu) {
  cudaDeviceProp p{};
  (standin::setting("REHEARSAL_NAME", "") + " (rehearsed)").copy(p.name, sizeof p.name - 1);
  auto digits = gpu.uuid.substr(4);
  std::erase(digits, '-');
  for (size_t i = 0; char& byte : p.uuid.bytes)
    byte = static_cast<char>(std::stoi(digits.substr(2 * i++, 2), nullptr, 16));
  p.pciBusID = static_cast<int>(standin::kFirstBus + gpu.card);
  p.totalGlobalMem = total_memory();
  p.major = capability() / 10;
  p.minor = capability() % 10;
  p.multiProcessorCount = static_cast<int>(setting("REHEARSAL_MULTIPROCESSORS"));
  p.warpSize = 32;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.maxThreadsPerMultiProcessor = p.minor == 0 ? 2048 : 1024;
  p.maxBlocksPerMultiProcessor = p.minor == 0 ? 32 : 16;
  p.maxGridSize[0] = INT32_MAX;
  p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.regsPerBlock = p.regsPerMultiprocessor = 65536;
  p.sharedMemPerBlock = size_t{48} << 10U;
  p.sharedMemPerBlockOptin = p.sharedMemPerMultiprocessor = (p.major >= 9         ? size_t{227}
                                                             : capability() == 80 ? 163
                                                                                  : 96)
                                                            << 10U;
  p.l2CacheSize = 40 << 20;
  p.ECCEnabled = p.unifiedAddressing = p.cooperativeLaunch = 1;
  return p;
}

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

Configuration& configuration() {
  thread_local Configuration pushed;
  return pushed;
}

cudaError_t write_bytes(void* to, const void* from, int value, size_t bytes, cudaStream_t stream) {
  if (const auto error = use_context(resolve(stream)->device)) return error;
  const auto work = enqueue(stream);
  if (DryRun::active() != nullptr) {
    // Host code that reads a count back gets 0, and not what a block held before.
    if (device_of(to) < 0) std::memset(to, 0, bytes);
    return cudaSuccess;
  }
  access(work, from, bytes, false);
  access(work, to, bytes, true);
  from == nullptr ? std::memset(host_address(to), value, bytes)
                  : std::memmove(host_address(to), host_address(from), bytes);
  return cudaSuccess;
}

template <class T>
cudaError_t answer(T* place, T value, cudaError_t error = initialize()) {
  if (error == cudaSuccess) *place = value;
  return error;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter,bugprone-reserved-identifier)
extern "C" {

// --- Devices.

cudaError_t cudaDriverGetVersion(int* version) {
  return answer(version, CUDART_VERSION, cudaSuccess);
}
cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }
cudaError_t cudaGetDeviceCount(int* count) {
  *count = 0;
  return answer(count, static_cast<int>(visible_gpus().size()));
}
cudaError_t cudaGetDevice(int* device) { return answer(device, current_device()); }
cudaError_t cudaSetDevice(int device) {
  return answer(&current_device(), device, use_context(device));
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return answer(properties, properties_of(visible_gpus().at(static_cast<size_t>(device))));
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const auto p = properties_of(visible_gpus().at(static_cast<size_t>(device)));
  const std::map<cudaDeviceAttr, int> known = {
      {cudaDevAttrComputeMode, static_cast<int>(setting("REHEARSAL_COMPUTE_MODE"))},
      {cudaDevAttrComputeCapabilityMajor, p.major},
      {cudaDevAttrComputeCapabilityMinor, p.minor},
      {cudaDevAttrMultiProcessorCount, p.multiProcessorCount},
      {cudaDevAttrMaxGridDimX, p.maxGridSize[0]},
      {cudaDevAttrMaxThreadsPerBlock, p.maxThreadsPerBlock},
      {cudaDevAttrWarpSize, p.warpSize},
      {cudaDevAttrMaxThreadsPerMultiProcessor, p.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, static_cast<int>(p.sharedMemPerBlock)},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, static_cast<int>(p.sharedMemPerBlockOptin)},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, static_cast<int>(p.sharedMemPerBlockOptin)}};
  return answer(value, known.contains(attribute) ? known.at(attribute) : 0);
}
cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
  standin::write(text, static_cast<unsigned>(size),
                 fmt::format("0000:1{}:00.0", visible_gpus().at(static_cast<size_t>(device)).card));
  return initialize();
}
cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return answer(can, device != peer && setting("REHEARSAL_PEERS") != 0 ? 1 : 0);
}
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) { return use_context(peer); }
cudaError_t cudaDeviceSynchronize() {
  wait_for_device(current_device());
  return use_context();
}
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long,  // NOLINT(google-runtime-int)
                                             cudaDriverEntryPointQueryResult* result) {
  // LibTorch insists on some that no case calls.
  *function = dlsym(RTLD_DEFAULT, name);
  if (*function == nullptr)
    *function = reinterpret_cast<void*>(+[] { return int{cudaErrorNotSupported}; });
  return answer(result, cudaDriverEntryPointSuccess);
}

// --- Errors.

cudaError_t cudaPeekAtLastError() {
  return lasting_failure().empty() ? last_error() : cudaErrorLaunchFailure;
}
cudaError_t cudaGetLastError() {
  const auto error = cudaPeekAtLastError();
  last_error() = cudaSuccess;
  return error;
}
const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorLaunchFailure) return lasting_failure().c_str();
  return reinterpret_cast<decltype(&cudaGetErrorString)>(
      standin::real("libcudart.so.13", "cudaGetErrorString"))(error);
}

// --- Memory.

cudaError_t cudaMalloc(void** block, size_t bytes) {
  if (const auto error = use_context()) return error;
  if (!commit(current_device(), static_cast<ptrdiff_t>(bytes)))
    return note(cudaErrorMemoryAllocation);
  blocks().add(*block = reserve(current_device(), bytes), bytes);
  return cudaSuccess;
}
cudaError_t cudaFree(void* block) {
  if (block == nullptr) return use_context();
  const size_t bytes = blocks().remove(block);
  wait_for_device(device_of(block));
  discard(block, bytes);
  commit(device_of(block), -static_cast<ptrdiff_t>(bytes));
  return cudaSuccess;
}
// A pool that holds nothing back, for PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync.
cudaError_t cudaMallocAsync(void** block, size_t bytes, cudaStream_t) {
  pool().peak = std::max(pool().peak, pool().used += bytes);
  return cudaMalloc(block, bytes);
}
cudaError_t cudaFreeAsync(void* block, cudaStream_t) {
  const size_t before = free_memory(device_of(block));
  const auto error = cudaFree(block);
  pool().used -= free_memory(device_of(block)) - before;
  return error;
}
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t*, int) { return initialize(); }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t, cudaMemPoolAttr attribute, void* bytes) {
  const bool peak =
      attribute == cudaMemPoolAttrUsedMemHigh || attribute == cudaMemPoolAttrReservedMemHigh;
  return answer(static_cast<size_t*>(bytes), peak ? pool().peak : pool().used);
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const auto error = use_context();
  // Cases size themselves by this, and the host has to hold and compute what they make.
  const size_t offered = static_cast<size_t>(setting("REHEARSAL_OFFERED_MIB")) << 20U;
  *total = total_memory();
  return answer(free, std::min(free_memory(current_device()), offered), error);
}
cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned) {
  blocks().add(*block = ::operator new(bytes, std::align_val_t{256}), bytes);
  return use_context();
}
cudaError_t cudaFreeHost(void* block) {
  blocks().remove(block);
  ::operator delete(block, std::align_val_t{256});
  return cudaSuccess;
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const int device = device_of(address);
  const auto on_host = blocks().holds(address) ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered;
  return answer(attributes, {device < 0 ? on_host : cudaMemoryTypeDevice, device});
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  return write_bytes(to, from, 0, bytes, stream);
}
cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t bytes,
                                cudaStream_t stream) {
  return write_bytes(to, from, 0, bytes, stream);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return write_bytes(to, nullptr, value, bytes, stream);
}

// --- Streams and events.

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return answer(greatest, -5);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return answer(stream, new CUstream_st{current_device()}, use_context());
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  CUevent_st now;
  record(&now, stream);
  wait_on_host(now.clock);
  return use_context(resolve(stream)->device);
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  wait_in_stream(stream, event);
  return use_context(resolve(stream)->device);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return answer(status, cudaStreamCaptureStatusNone);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long*,  // NOLINT(google-runtime-int)
                                     cudaGraph_t*, const cudaGraphNode_t**,
                                     const cudaGraphEdgeData**, size_t*) {
  return cudaStreamIsCapturing(stream, status);
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return answer(event, new CUevent_st{current_device()}, use_context());
}
cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (event->device != resolve(stream)->device) return note(cudaErrorInvalidResourceHandle);
  record(event, stream);
  return use_context(event->device);
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  wait_on_host(event->clock);
  return use_context(event->device);
}
cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return answer(milliseconds, static_cast<float>(end->recorded - start->recorded));
}

// --- Kernels.

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t bytes, cudaStream_t stream) {
  configuration() = {grid, block, bytes, stream};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* bytes,
                                       cudaStream_t* stream) {
  *grid = configuration().grid;
  *block = configuration().block;
  *bytes = configuration().shared_bytes;
  return answer(stream, configuration().stream);
}
cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  return answer(kernel, function);
}
cudaError_t __cudaLaunchKernel(const void*, dim3 grid, dim3 block, void**, size_t,
                               cudaStream_t stream) {
  return launch(stream, grid, block);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void*, void**) {
  return launch(config->stream, config->gridDim, config->blockDim);
}
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return use_context(); }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  return answer(attributes,
                {.maxThreadsPerBlock = 1024,
                 .numRegs = 32,
                 .ptxVersion = capability(),
                 .binaryVersion = capability()},
                use_context());
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* count, const void*, int,
                                                                   size_t, unsigned) {
  return answer(count, 2, use_context());
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter,bugprone-reserved-identifier)
