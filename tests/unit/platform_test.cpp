#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "harness/platform/accelerators.h"
#include "harness/platform/environment.h"
#include "harness/platform/host.h"
#include "harness/platform/launcher.h"
#include "harness/protocol/requirements.h"
#include "harness/supervisor/schedule/reproduction.h"
#include "harness/supervisor/schedule/run_if.h"
#include "harness/supervisor/session/processor_load.h"
#include "harness/torch/backends/cuda/architectures.h"
#include "harness/torch/backends/cuda/nccl_log.h"
#include "reports/base/errors.h"
#include "reports/base/temporary_folder.h"

namespace assay {
namespace {

Target two_unlike_gpus() {
  const DeviceInfo modern{.index = 0, .fp16 = Support::kNative, .bf16 = Support::kEmulated};
  return {{.name = "cuda",
           .available = true,
           .device_type = "cuda",
           .amp = true,
           .collectives = {"nccl"},
           .devices = {modern, {.index = 1}}},
          {0, 1}};
}

TEST(RunIf, HoldsWhereEverythingIsMet) {
  const Requirements needs{.min_cuda_gpus = 2,
                           .bf16 = true,
                           .fp16 = true,
                           .amp = true,
                           .min_torch = "2.9",
                           .max_torch = "2.11",
                           .collective = "nccl",
                           .devices_in_one_process = true,
                           .own_process = true};
  EXPECT_EQ(skip_reason(needs, two_unlike_gpus(), {0}, "2.10.0+cu130"), "");
}

TEST(RunIf, NamesEveryUnmetRequirementAndWhatWasFound) {
  auto target = two_unlike_gpus();
  target.backend.amp = false;
  target.backend.one_device_per_process = true;
  const Requirements needs{.min_devices = 3,
                           .min_cuda_gpus = 4,
                           .bf16 = true,
                           .amp = true,
                           .hpu = true,
                           .max_torch = "2.10",
                           .collective = "gloo",
                           .devices_in_one_process = true};
  EXPECT_EQ(
      skip_reason(needs, target, {0, 1}, "2.10.0a0"),
      "Requires: [devices>=3, 2 selected + GPUs>=4, 2 selected + torch<2.10, 2.10.0a0 installed + "
      "bf16, cuda:1 has none + "
      "AMP, cuda has no autocast + HPU, the backend is cuda + gloo collectives, cuda has nccl + "
      "several devices in one process, cuda allows one]");
}

TEST(RunIf, CombinesToTheStricter) {
  Requirements needs{.ranks = 2, .min_torch = "2.9", .max_torch = "2.14", .collective = "any"};
  needs += {.min_devices = 4,
            .bf16 = true,
            .min_torch = "2.10",
            .max_torch = "2.15",
            .collective = "nccl"};
  EXPECT_EQ(describe(needs), (std::vector<std::string>{"devices>=4", "torch>=2.10", "torch<2.14",
                                                       "bf16", "nccl collectives"}));
}

TEST(Devices, AutoPrefersARealAcceleratorAndNeverASimulatedOne) {
  const BackendInfo cpu{.name = "cpu", .available = true, .logical_devices = true};
  const BackendInfo sim{.name = "sim", .available = true, .simulated = true};
  EXPECT_EQ(choose_backend({cpu, sim, two_unlike_gpus().backend}, "auto").name, "cuda");
  EXPECT_EQ(choose_backend({cpu, sim, {.name = "cuda"}}, "auto").name, "cpu");
  EXPECT_THROW(choose_backend({cpu, {.name = "cuda", .on_bus = 1}}, "auto"), Incomplete);
}

TEST(Devices, AutoDoesNotLetAPlugInOnTheProcessorStandInForAnAccelerator) {
  const BackendInfo xla{.name = "xla", .available = true, .requested = true, .on_processor = true};
  const auto chosen = [&](const char* name, const BackendInfo& other) {
    return choose_meant_backend({other, xla}, name, {}, {{"ASSAY_SYSTEM_ROOT", "/nonexistent"}})
        .name;
  };
  EXPECT_EQ(chosen("auto", {.name = "hpu"}), "xla");
  EXPECT_THROW(chosen("auto", {.name = "hpu", .on_bus = 8}), Incomplete);
  EXPECT_THROW(chosen("auto", {.name = "cuda", .available = true, .on_bus = 1}), Incomplete);
  EXPECT_EQ(chosen("xla", {.name = "hpu", .on_bus = 8}), "xla");
}

TEST(Devices, ADeclaredVendorThatIsKnownKeepsItsOwnRule) {
  const auto amazon = declared_vendor(0x1d0f, "", "");
  const PciDevice trainium{.device = 0x7164, .base_class = kPciSystemPeripheral};
  const PciDevice display{.device = 0x1111, .base_class = kPciDisplay};
  EXPECT_TRUE(amazon.is_accelerator(trainium));
  EXPECT_FALSE(amazon.is_accelerator(display));
  EXPECT_TRUE(declared_vendor(0xac3e, "", "").is_accelerator(display));
}

TEST(Deadline, IsLongerWhereTheProcessorStandsInUnlessOneIsGiven) {
  EXPECT_EQ(CaseOptions().timeout_on({.name = "cuda"}), 120);
  EXPECT_EQ(CaseOptions().timeout_on({.on_processor = true}), 600);
  EXPECT_EQ(CaseOptions{.timeout = 120}.timeout_on({.on_processor = true}), 120);
}

TEST(Devices, TakesLightningsSpellings) {
  const auto chosen = [](const char* text) {
    return choose_devices(two_unlike_gpus().backend, DeviceRequest::parse(text)).devices;
  };
  EXPECT_EQ(chosen("auto"), (std::vector{0, 1}));
  EXPECT_EQ(chosen("-1"), (std::vector{0, 1}));
  EXPECT_EQ(chosen("1"), (std::vector{0}));
  EXPECT_EQ(chosen("1,"), (std::vector{1}));
  EXPECT_EQ(chosen(" 1, 0 "), (std::vector{1, 0}));
}

TEST(Host, AnAllocationAloneIsNoLauncher) {
  EXPECT_EQ(detect_launcher({{"SLURM_NTASKS", "4"}, {"SLURM_PROCID", "0"}}), Launcher::kNone);
  EXPECT_EQ(detect_launcher({{"SLURM_NTASKS", "4"}, {"SLURM_STEP_NUM_TASKS", "4"}}),
            Launcher::kSlurm);
  EXPECT_EQ(detect_launcher({{"SLURM_STEP_NUM_TASKS", "4"}, {"OMPI_COMM_WORLD_SIZE", "4"}}),
            Launcher::kOpenMpi);
}

TEST(NcclLog, NamesTheTransports) {
  EXPECT_EQ(nccl_transports(
                "n1:7:9 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM\n"
                "n1:7:9 [0] NCCL INFO Channel 01/0 : 7[7] -> 8[0] [send] via NET/IB/3(2)/GDRDMA\n"
                "n1:7:9 [0] NCCL INFO Bootstrap via eth0\n"),
            "NET/IB/GDRDMA, P2P/CUMEM");
}

TEST(NcclLog, NamesNvlsOnlyWhereItIsUsed) {
  const std::string available = "NCCL INFO NVLS multicast support is available on dev 0\n";
  const std::string used = "NCCL INFO NVLS comm 0x55d0 headRank 0 nHeads 8\n";
  EXPECT_EQ(nccl_transports(available), "");
  EXPECT_EQ(nccl_transports(available + used), "NVLS");
  EXPECT_EQ(nccl_transports(used + "NCCL INFO Proceeding without NVLS support.\n"), "");
}

TEST(NcclLog, LeavesOutRanksAndRemarks) {
  EXPECT_EQ(nccl_transports("Channel 00/0 : 0[0] -> 2[2] via P2P/indirect/1[1]\n"
                            "Channel 00/0 : 0[0] -> 1[1] via P2P/direct pointer\n"
                            "CollNet 00/0 : 0 [send] via COLLNET/SHARP/0/GDRDMA\n"),
            "COLLNET/SHARP/GDRDMA, P2P/direct, P2P/indirect");
}

TEST(Architectures, MachineCodeServesItsGenerationAndPtxAllLaterOnes) {
  const auto serves = [](const char* flags, int gpu) {
    return missing_kernels(flags, gpu).empty();
  };
  EXPECT_TRUE(serves("arch=compute_80,code=sm_80", 89));
  EXPECT_FALSE(serves("arch=compute_86,code=sm_86", 80));
  EXPECT_FALSE(serves("arch=compute_80,code=sm_80", 90));
  EXPECT_TRUE(serves("arch=compute_90,code=compute_90", 120));
  EXPECT_FALSE(serves("arch=compute_100a,code=sm_100a", 103));
  EXPECT_TRUE(serves("no flags at all", 70));
}

class ControlGroups : public testing::Test {
 protected:
  [[nodiscard]] std::filesystem::path root() const { return folder_.path(); }

  void write(const std::string& file, const char* text) const {
    create_directories((root() / file).parent_path());
    std::ofstream(root() / file) << text;
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(ControlGroups, EachLimitsTheAvailableMemory) {
  write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   64 kB\n");
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(available_memory(root()), 65536);
  write("sys/fs/cgroup/job/memory.max", "9000\n");
  write("sys/fs/cgroup/job/memory.current", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 1\ninactive_file 500\n");
  EXPECT_EQ(available_memory(root()), 4500);
  write("proc/self/cgroup", "4:memory:/job/task\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9000\n");
  write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "5000\n");
  write("sys/fs/cgroup/memory/job/memory.stat", "inactive_file 0\ntotal_inactive_file 700\n");
  EXPECT_EQ(available_memory(root()), 4700);
}

TEST_F(ControlGroups, EachLimitsTheGrantedCores) {
  const int by_affinity = granted_cores(root());
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(granted_cores(root()), by_affinity);
  write("sys/fs/cgroup/job/cpu.max", "150000 100000\n");
  EXPECT_EQ(granted_cores(root()), std::min(by_affinity, 2));
  write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  EXPECT_EQ(granted_cores(root()), 1);
  write("proc/self/cgroup", "3:cpu,cpuacct:/pod\n");
  write("sys/fs/cgroup/cpu,cpuacct/pod/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/pod/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(granted_cores(root()), by_affinity);
  write("sys/fs/cgroup/cpu,cpuacct/pod/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(granted_cores(root()), 1);
}

TEST(ProcessorLoad, TakesEveryCoreWithNoRankToSpare) {
  constexpr int64_t kPlenty = int64_t{1} << 40U;
  for (int cores = 2; cores <= 512; ++cores) {
    for (const auto& [ranks, threads] :
         {load_for(cores, 1, kPlenty, false), load_for(cores, 3, kPlenty, false),
          load_for(cores, 1, kPlenty, true), load_for(cores, 1, 0, false)}) {
      ASSERT_GE(ranks * threads, cores);
      ASSERT_TRUE(ranks == 2 || (ranks - 1) * threads < cores) << cores;
      ASSERT_LE(ranks, 64);
    }
  }
  EXPECT_EQ(load_for(48, 1, kPlenty, false).ranks, 48);
  EXPECT_EQ(load_for(48, 1, kPlenty, true).ranks, 16);
}

}  // namespace
}  // namespace assay
