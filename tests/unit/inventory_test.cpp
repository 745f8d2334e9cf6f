// What the inventory makes of GPUs that LibTorch does see, which no machine without one can show.
#include <gmock/gmock.h>

#include "harness/torch/backends/cuda/nvidia_inventory.h"
#include "harness/torch/backends/hpu/gaudi_inventory.h"
#include "reports/base/files.h"

namespace assay {
namespace {

NvmlInventory four_gpus() {
  NvmlInventory nvml{NvmlInventory::State::kReady};
  for (const std::string name : {"aa", "ab", "c", "d"})
    nvml.gpus.push_back({.uuid = "GPU-" + name, .details = {{"serial", name}}});
  return nvml;
}

BackendInfo inventory_of(const std::vector<std::string>& seen, const NvmlInventory& nvml,
                         const char* visible = nullptr) {
  Environment environment = {{"ASSAY_SYSTEM_ROOT", "/nonexistent"}};
  if (visible != nullptr) environment["CUDA_VISIBLE_DEVICES"] = visible;
  BackendInfo info;
  for (const auto& uuid : seen) info.devices.push_back({.uuid = uuid});
  return with_nvidia_inventory(info, nvml, environment);
}

TEST(Inventory, MatchesByUuidWhateverTheOrder) {
  const auto info = inventory_of({"GPU-d", "GPU-ab"}, four_gpus(), "3,1");
  EXPECT_EQ(info.devices[0].details.at("serial"), "d");
  EXPECT_EQ(info.devices[1].details.at("serial"), "ab");
  EXPECT_EQ(info.in_driver, 4);
  EXPECT_THAT(info.findings, testing::IsEmpty());
}

TEST(Inventory, ReadsTheGrantAsCudaDoes) {
  for (const char* two : {"0,2", "0,2,-1,1", "1gpu2, 3", "GPU-aa,GPU-c", "0,1,"}) {
    EXPECT_THAT(inventory_of({"GPU-aa", "GPU-c"}, four_gpus(), two).findings, testing::IsEmpty())
        << two;
    EXPECT_EQ(inventory_of({"GPU-aa"}, four_gpus(), two).findings.size(), 1) << two;
  }
  for (const char* cut_short : {"0,4,1", "GPU-c,GPU-a", "GPU-c,1", "0,GPU-c"})
    EXPECT_EQ(inventory_of({"GPU-c"}, four_gpus(), cut_short).findings.size(), 1) << cut_short;
  for (const char* none : {"", "-1", "1,1"})
    EXPECT_THAT(inventory_of({}, four_gpus(), none).reason,
                testing::StartsWith("no GPU is granted"))
        << none;
}

TEST(Inventory, AGpuThatOnlyTheDriverSeesIsAFinding) {
  EXPECT_EQ(inventory_of({"GPU-aa", "GPU-ab", "GPU-c"}, four_gpus()).findings.size(), 1);
}

TEST(Inventory, AMigDeviceGetsItsOwnUuidAndItsParent) {
  auto nvml = four_gpus();
  nvml.gpus[2].mig = true;
  nvml.gpus[2].mig_uuids = {"MIG-x", "MIG-y"};
  const auto info = inventory_of({"GPU-y"}, nvml, "MIG-y,MIG-x");
  EXPECT_EQ(info.devices[0].uuid, "MIG-y");
  EXPECT_EQ(info.devices[0].details.at("mig_parent"), "GPU-c");
  EXPECT_THAT(info.findings, testing::IsEmpty());
}

TEST(Inventory, BesideSlicesEveryGrantedGpuMustShow) {
  auto nvml = four_gpus();
  nvml.driver = "580.65.06";
  nvml.gpus[2].mig = true;
  nvml.gpus[2].mig_uuids = {"MIG-x", "MIG-y"};
  EXPECT_THAT(inventory_of({"GPU-aa", "GPU-ab", "GPU-x", "GPU-d"}, nvml).findings,
              testing::IsEmpty());
  EXPECT_THAT(inventory_of({"GPU-aa", "GPU-x"}, nvml, "GPU-aa,MIG-x").findings, testing::IsEmpty());
  const auto lost = inventory_of({"GPU-aa", "GPU-x", "GPU-y", "GPU-d"}, nvml);
  EXPECT_EQ(lost.findings.size(), 1);
  EXPECT_FALSE(lost.misconfigured);

  EXPECT_THAT(inventory_of({"GPU-d"}, nvml, "0").findings, testing::IsEmpty());
  EXPECT_TRUE(inventory_of({"GPU-x"}, nvml, "MIG-x,MIG-y").misconfigured);

  // An older driver hides the others by design. They are untested, but not lost.
  nvml.driver = "535.104.05";
  EXPECT_EQ(inventory_of({"GPU-x"}, nvml).misconfigured.value_or(std::vector<std::string>()).size(),
            3);
  EXPECT_FALSE(inventory_of({"GPU-aa"}, nvml, "0,1").misconfigured);
  EXPECT_EQ(inventory_of({"GPU-aa"}, nvml, "0,1").findings.size(), 1);
}

TEST(Inventory, AGaudiThatStaysInItsResetIsAFinding) {
  const auto root =
      std::filesystem::path(testing::TempDir()) / ("gaudi" + std::to_string(getpid()));
  for (const auto& [file, text] : std::map<std::string, std::string>{
           {"sys/bus/pci/devices/0000:10:00.0/vendor", "0x1da3"},
           {"sys/bus/pci/devices/0000:10:00.0/device", "0x1020"},
           {"sys/class/accel/accel0/device/pci_addr", "0000:10:00.0"},
           {"sys/class/accel/accel0/device/status", "in reset after device release"},
           {"dev/accel/accel_controlD0", ""}}) {
    create_directories((root / file).parent_path());
    replace_file(root / file, text);
  }
  const auto info = take_gaudi_inventory({{"ASSAY_SYSTEM_ROOT", root}}, std::chrono::seconds(0));
  remove_all(root);
  EXPECT_THAT(info.findings, testing::ElementsAre(testing::HasSubstr("after device release")));
}

}  // namespace
}  // namespace assay
