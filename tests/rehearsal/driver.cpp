// The functions of libcuda.so.1 that LibTorch calls: for contexts, for kernels that it compiles at
// run time, and for expandable segments.
#include <cuda.h>

#include <memory>

#include "tests/rehearsal/devices.h"
#include "tests/rehearsal/ordering.h"

using namespace rehearsal;  // NOLINT(google-build-using-namespace): the functions must be global

namespace {

struct Allocation {
  int device;
  ptrdiff_t bytes;
};

/// The driver's codes are the runtime's.
CUresult result_of(cudaError_t error) { return static_cast<CUresult>(error); }

template <class Handle>
CUresult make_handle(Handle* handle, int device = current_device()) {
  static char nothing = 0;
  *handle = reinterpret_cast<Handle>(&nothing);
  return result_of(use_context(device));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter,performance-no-int-to-ptr,google-runtime-int)
extern "C" {

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice* device, int index) {
  *device = index;
  return result_of(initialize());
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return result_of(cudaDeviceGetAttribute(value, static_cast<cudaDeviceAttr>(attribute), device));
}
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  *flags = 0;
  *active = has_context(device) ? 1 : 0;
  return result_of(initialize());
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return make_handle(context, device);
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = nullptr;
  return has_context(current_device()) ? make_handle(context) : CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule* module, const void*) { return make_handle(module); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  return make_handle(function);
}
CUresult cuLaunchKernel(CUfunction, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned,
                        CUstream stream, void**, void**) {
  return result_of(launch(stream, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}));
}

CUresult cuMemAddressReserve(CUdeviceptr* start, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long) {
  *start = reinterpret_cast<CUdeviceptr>(reserve(current_device(), bytes));
  return result_of(use_context());
}
CUresult cuMemAddressFree(CUdeviceptr, size_t) { return CUDA_SUCCESS; }
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long) {
  const Allocation allocation{properties->location.id, static_cast<ptrdiff_t>(bytes)};
  if (!commit(allocation.device, allocation.bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = reinterpret_cast<CUmemGenericAllocationHandle>(new Allocation(allocation));
  return CUDA_SUCCESS;
}
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  const std::unique_ptr<Allocation> allocation(reinterpret_cast<Allocation*>(handle));
  commit(allocation->device, -allocation->bytes);
  return CUDA_SUCCESS;
}
CUresult cuMemMap(CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long) {
  return CUDA_SUCCESS;
}
CUresult cuMemSetAccess(CUdeviceptr, size_t, const CUmemAccessDesc*, size_t) {
  return CUDA_SUCCESS;
}
CUresult cuMemUnmap(CUdeviceptr start, size_t bytes) {
  discard(reinterpret_cast<void*>(start), bytes);
  return CUDA_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter,performance-no-int-to-ptr,google-runtime-int)
