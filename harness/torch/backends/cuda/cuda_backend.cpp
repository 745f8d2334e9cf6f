// NVIDIA GPUs, through the CUDA runtime and NCCL.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "harness/platform/pci.h"
#include "harness/protocol/channel.h"
#include "harness/torch/backends/backend.h"
#include "harness/torch/backends/cuda/architectures.h"
#include "harness/torch/backends/cuda/nccl_log.h"
#include "harness/torch/backends/cuda/nvidia_inventory.h"
#include "harness/torch/backends/cuda/nvml.h"
#include "harness/torch/compat/nccl_group.h"
#include "harness/torch/distributed/native_group.h"
#include "harness/torch/python/python_group.h"
#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {
namespace {

std::string cuda_release(int number) {
  return fmt::format("{}.{}", number / 1000, number % 1000 / 10);
}

/// Its UUID is as nvidia-smi prints it.
DeviceInfo describe_device(int index) {
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
  const int capability = (10 * properties.major) + properties.minor;
  return {
      .index = index,
      .name = std::data(properties.name),
      .uuid = "GPU-" + uuid_text(std::bit_cast<std::array<uint8_t, 16>>(properties.uuid)),
      .bus_id = pci_address(properties.pciDomainID, properties.pciBusID, properties.pciDeviceID),
      .memory_bytes = static_cast<int64_t>(properties.totalGlobalMem),
      .fp16 = capability >= 53 ? Support::kNative : Support::kEmulated,
      .bf16 = capability >= 80 ? Support::kNative : Support::kEmulated,
      .fp64 = Support::kNative,
      .tf32 = capability >= 80 ? Support::kNative : Support::kNone,
      .details = {{"compute_capability", fmt::format("{}.{}", properties.major, properties.minor)},
                  {"multiprocessors", std::to_string(properties.multiProcessorCount)},
                  {"ecc", properties.ECCEnabled == 0 ? "off" : "on"}}};
}

/// Adds what the build and the driver's compute mode allow on the device.
void add_limits(DeviceInfo& device, BackendInfo& info, const std::string& build) {
  // A context and NCCL's buffers take up to 1 GiB, and most of the memory must stay for the cases.
  constexpr int64_t kBytesPerProcess = int64_t{3} << 30U;
  constexpr int kMostProcesses = 16;
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    C10_CUDA_CHECK(cudaDeviceGetAttribute(&value, which, device.index));
    return value;
  };
  const int capability = (10 * attribute(cudaDevAttrComputeCapabilityMajor)) +
                         attribute(cudaDevAttrComputeCapabilityMinor);
  device.attention_kernels = fused_attention_kernels(capability, info.versions.contains("cudnn"));
  if (capability < 89)
    device.unsupported.emplace().emplace("operators.scaled_mm",
                                         "fp8 products need compute capability 8.9");
  if (auto why = missing_kernels(build, capability); !why.empty()) device.unusable = why;

  const int mode = attribute(cudaDevAttrComputeMode);
  if (mode == cudaComputeModeProhibited)
    device.unusable = "its compute mode admits no process; set another with nvidia-smi -c";
  if (mode == cudaComputeModeExclusiveProcess) info.exclusive = true;
  const auto fitting =
      info.exclusive ? 1 : static_cast<int>(device.memory_bytes / kBytesPerProcess);
  info.processes_per_device =
      std::clamp(fitting, 1, info.processes_per_device.value_or(kMostProcesses));
}

std::vector<int> peers_of(int index, int count) {
  std::vector<int> peers;
  for (int other = 0; other < count; ++other) {
    int reachable = 0;
    if (other != index) C10_CUDA_CHECK(cudaDeviceCanAccessPeer(&reachable, index, other));
    if (reachable != 0) peers.push_back(other);
  }
  return peers;
}

std::map<std::string, std::string> versions() {
  std::map<std::string, std::string> found;
  int number = 0;
  if (cudaDriverGetVersion(&number) == cudaSuccess && number > 0)
    found["driver_cuda"] = cuda_release(number);
  found["cuda"] =
      cuda_release(cudaRuntimeGetVersion(&number) == cudaSuccess ? number : CUDART_VERSION);
  // The libraries that were loaded, which need not be the ones that LibTorch was built with.
  if (const auto cudnn_version =
          reinterpret_cast<size_t (*)()>(dlsym(RTLD_DEFAULT, "cudnnGetVersion"))) {
    const size_t cudnn = cudnn_version();
    found["cudnn"] = fmt::format("{}.{}.{}", cudnn / 10000, cudnn % 10000 / 100, cudnn % 100);
  }
  found["nccl"] = c10d::getNcclVersion();
  return found;
}

/// ProcessGroupNCCL holds NCCL's structures by value, so an older nccl.h would make it too small.
bool nccl_header_is_too_old() {
  // Major, minor and patch, in 16 bits each.
  return torch::cuda::nccl::version() >> 16U > (uint64_t{NCCL_MAJOR} << 16U) + NCCL_MINOR;
}

class CudaBackend final : public Backend {
 public:
  [[nodiscard]] at::DeviceType device_type() const override { return at::kCUDA; }

  BackendInfo probe() override {
    BackendInfo info{.amp = true, .streams = true, .collectives = {"nccl"}, .versions = versions()};
    int count = 0;
    const auto status = cudaGetDeviceCount(&count);
    if (nccl_header_is_too_old()) {
      info.reason = fmt::format(
          "assay was built with the nccl.h of {}.{}, which is older than LibTorch's; rebuild it "
          "with that one",
          NCCL_MAJOR, NCCL_MINOR);
    } else if (!info.versions.contains("driver_cuda")) {
      info.reason =
          "no NVIDIA driver was found (libcuda.so.1); install it, or give the container its GPUs";
    } else if (status == cudaErrorInsufficientDriver) {
      info.reason = fmt::format(
          "the NVIDIA driver serves CUDA {}, but this LibTorch needs {}; upgrade the driver, or "
          "take a LibTorch for an older CUDA",
          info.versions["driver_cuda"], info.versions["cuda"]);
    } else if (status != cudaSuccess) {
      info.reason = fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
    } else {
      const auto build = at::detail::getCUDAHooks().showConfig();
      for (int index = 0; index < count; ++index) {
        auto& device = info.devices.emplace_back(describe_device(index));
        device.peers = peers_of(index, count);
        add_limits(device, info, build);
      }
    }
    return with_nvidia_inventory(info, read_nvml(), current_environment());
  }

  void claim(const BackendInfo& probed, int index) override {
    is_slice_ = probed.device(index).details.contains("mig_parent");
  }

  /// CUDA numbers the GPUs that answer, so the loss of one moves the others up.
  void confirm(const DeviceInfo& probed, at::Device device) override {
    auto held = describe_device(device.index());
    // The inventory gives a slice the prefix that NVML has for it.
    if (probed.uuid.starts_with("MIG-")) held.uuid.replace(0, 3, "MIG");
    require_same_device(probed, held);
  }

  void set_device(at::Device device) override {
    at::globalContext().lazyInitDevice(at::kCUDA);
    c10::cuda::set_device(device.index());
  }

  void synchronize(at::Device device) override {
    const c10::cuda::CUDAGuard guard(device);
    c10::cuda::device_synchronize();
  }

  void configure_nccl(const Rendezvous& rendezvous) {
    if (rendezvous.one_machine()) {
      // NCCL would listen on the first network interface, and its RAS service on a fixed port.
      setenv("NCCL_SOCKET_IFNAME", "=lo", 1);
      setenv("NCCL_RAS_ENABLE", "0", 1);
    }
    // NCCL refuses two ranks on one GPU of one host, in two of its slices too, so they pose as
    // hosts of their own.
    if (rendezvous.shares_devices || is_slice_)
      setenv("NCCL_HOSTID", fmt::format("assay-rank-{}", rendezvous.rank).c_str(), 1);
    // Deadlines are the supervisor's. LibTorch's watchdog would abort a bad host's healthy peers.
    setenv("TORCH_NCCL_ASYNC_ERROR_HANDLING", "0", 1);
    setenv("TORCH_NCCL_ENABLE_MONITORING", "0", 1);
    // A user who asks for NCCL's log gets it instead.
    if (rendezvous.notes_transport && std::getenv("NCCL_DEBUG_FILE") == nullptr &&
        lowercase(value_of(current_environment(), "NCCL_DEBUG")) != "info") {
      nccl_log_ = memory_file("NCCL log");
      setenv("NCCL_DEBUG", "INFO", 1);
      setenv("NCCL_DEBUG_FILE", nccl_log_.path().c_str(), 1);
    }
  }

  Communicator connect_in_python(const Rendezvous& rendezvous, at::Device device) override {
    configure_nccl(rendezvous);
    return connect_through_python("nccl", rendezvous, device);
  }

  Communicator connect(const Rendezvous& rendezvous, at::Device device) override {
    configure_nccl(rendezvous);
    const auto store = open_store(rendezvous);
    const auto nccl = c10::make_intrusive<NcclGroup>(store, rendezvous.rank, rendezvous.size);
    auto group = wrap_backend(store, device, c10d::ProcessGroup::NCCL, nccl);
    // Otherwise a barrier guesses the device from the rank.
    nccl->setBoundDeviceId(device);
    // Otherwise each pair of ranks that sends and receives makes a communicator of its own.
    nccl->eagerConnectSingleDevice(device);
    return group;
  }

  MemoryStats memory_stats(at::Device device) override {
    const auto stats = c10::cuda::CUDACachingAllocator::getDeviceStats(device.index());
    const auto& bytes = stats.allocated_bytes.front();
    const auto& blocks = stats.allocation.front();
    MemoryStats all{{{"Limit", describe_device(device.index()).memory_bytes},
                     {"InUse", bytes.current},
                     {"MaxInUse", bytes.peak},
                     {"NumAllocs", blocks.allocated},
                     {"NumFrees", blocks.freed},
                     {"ActiveAllocs", blocks.current},
                     // Unlike the count of segments, these also follow segments that expand.
                     {"TotalSystemAllocs", stats.num_device_alloc},
                     {"TotalSystemFrees", stats.num_device_free},
                     {"TotalActiveAllocs", stats.num_device_alloc - stats.num_device_free}},
                    {"MaxAllocSize"}};
    if (c10::cuda::CUDACachingAllocator::name() == "native") return all;
    // With cudaMallocAsync the driver keeps the pool, and counts only bytes.
    for (const char* field : {"NumAllocs", "NumFrees", "ActiveAllocs", "TotalSystemAllocs",
                              "TotalSystemFrees", "TotalActiveAllocs"}) {
      all.known.erase(field);
      all.unknown.emplace_back(field);
    }
    return all;
  }

  void release_cached_memory() override { c10::cuda::CUDACachingAllocator::emptyCache(); }

  std::optional<int64_t> free_memory(at::Device device) override {
    const c10::cuda::CUDAGuard guard(device);
    release_cached_memory();
    size_t free = 0;
    size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    return static_cast<int64_t>(free);
  }

  ReadTelemetry open_telemetry(const DeviceInfo& device) override {
    return open_nvml_telemetry(device);
  }

  [[nodiscard]] std::optional<std::string> transport() const override {
    const auto found = nccl_transports(nccl_log_ ? read_file(nccl_log_.path()).value_or("") : "");
    return found.empty() ? std::nullopt : std::optional(found);
  }

 private:
  UniqueFd nccl_log_;
  bool is_slice_ = false;
};

const BackendRegistration kCuda("cuda", std::make_unique<CudaBackend>());

}  // namespace
}  // namespace assay
