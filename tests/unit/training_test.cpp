#include <fmt/format.h>
#include <gmock/gmock.h>

#include "fixtures/models/models.h"
#include "harness/torch/training/connector.h"
#include "harness/torch/training/replica.h"
#include "harness/torch/training/sampler.h"

namespace assay {
namespace {

void expect_refusal(const std::function<void()>& action, const std::string& words) {
  EXPECT_THAT(action, testing::ThrowsMessage<std::exception>(testing::HasSubstr(words)));
}

std::shared_ptr<Strategy> connect_here(const Configuration& configuration,
                                       const Environment& environment = {}) {
  const std::vector<DeviceInfo> four = {{0}, {1}, {2}, {3}};
  return connect(
             configuration,
             {{.name = "cpu", .available = true, .logical_devices = true, .devices = four},
              {.name = "cuda", .available = true, .devices = four},
              {.name = "hpu", .available = true, .one_device_per_process = true, .devices = four}},
             environment)
      .strategy;
}

TEST(Connector, NamesEachConflict) {
  const auto refuses = [](const Configuration& configuration, const char* words) {
    expect_refusal([&] { connect_here(configuration); }, words);
  };
  const auto bf16 = make_precision_plugin(Precision::kBf16Mixed);
  const auto cluster = std::make_shared<ClusterEnvironment>();
  refuses({.plugins = {bf16, bf16}}, "more than one precision plugin");
  refuses({.plugins = {cluster, cluster}}, "more than one cluster environment");
  refuses({.precision = "16", .plugins = {bf16}},
          "precision is 16-mixed, but the precision plugin is bf16-mixed");
  refuses({.strategy = std::make_shared<Ddp>(StrategyParts{.precision = bf16}), .plugins = {bf16}},
          "both on the strategy and in plugins");
  refuses({.accelerator = "cpu",
           .strategy = std::make_shared<Ddp>(StrategyParts{.accelerator = "cuda"})},
          "devices are on cuda, but accelerator is cpu");
  refuses({.devices = "2", .strategy = std::make_shared<Ddp>(StrategyParts{.devices = {0}})},
          "both on the strategy and as an argument");
  refuses({.devices = "2", .strategy = "single"}, "takes one device");
  refuses({.strategy = "dp", .num_nodes = 2}, "one node");
  refuses({.accelerator = "hpu", .strategy = "dp"}, "hpu allows one");
  refuses({.accelerator = "hpu", .strategy = "ddp2"}, "hpu allows one");
  refuses({.accelerator = "cude"}, "did you mean cuda?");
  refuses({.strategy = "ddp_span"}, "did you mean ddp_spawn?");
  refuses({.precision = "bf16-mix"}, "did you mean bf16-mixed?");
  refuses({.devices = "0,4"}, "device 4 was asked for");
  refuses({.num_nodes = 0}, "at least 1");
}

TEST(Connector, DdpWithoutALauncherSaysWhatToDo) {
  expect_refusal([] { connect_here({.accelerator = "cpu", .devices = "2"})->communicator(); },
                 "ddp_spawn starts its own");
}

TEST(Cluster, ReadsEachLauncher) {
  const auto place = [](const Environment& environment) {
    const auto strategy = connect_here({.devices = "2", .num_nodes = 2}, environment);
    const auto& launch = strategy->parts.cluster->launch;
    return fmt::format("{} {}/{} node {} device {} {}:{}", name_of(launch.launcher),
                       strategy->global_rank(), strategy->world_size(), launch.node,
                       strategy->own_devices().front(), fmt::join(launch.addresses, ","),
                       launch.port);
  };
  EXPECT_EQ(place({{"TORCHELASTIC_RUN_ID", "x"},
                   {"SLURM_NTASKS", "2"},
                   {"WORLD_SIZE", "4"},
                   {"RANK", "3"},
                   {"LOCAL_RANK", "1"},
                   {"GROUP_RANK", "1"},
                   {"MASTER_ADDR", "n1"},
                   {"MASTER_PORT", "29500"}}),
            "torchrun 3/4 node 1 device 1 n1:29500");
  Environment step = {{"SLURM_STEP_ID", "0"},
                      {"SLURM_STEP_NUM_TASKS", "4"},
                      {"SLURM_PROCID", "2"},
                      {"SLURM_NODEID", "1"},
                      {"SLURM_STEP_NODELIST", "r[1-2]n[3-4],b"},
                      {"MASTER_PORT", "16000"}};
  EXPECT_EQ(place(step), "slurm 2/4 node 1 device 0 r1n3:16000");
  EXPECT_EQ(place({{"OMPI_COMM_WORLD_SIZE", "4"},
                   {"OMPI_COMM_WORLD_RANK", "2"},
                   {"OMPI_COMM_WORLD_LOCAL_RANK", "0"},
                   {"OMPI_COMM_WORLD_LOCAL_SIZE", "2"},
                   {"OMPI_COMM_WORLD_NODE_RANK", "0"},
                   {"SLURM_STEP_NUM_TASKS", "2"},
                   {"MASTER_PORT", "16000"},
                   {"MASTER_ADDR", "n1"}}),
            "openmpi 2/4 node 1 device 0 n1:16000");
  EXPECT_EQ(place({{"SLURM_NTASKS", "9"},
                   {"SLURM_JOB_NAME", "a batch script"},
                   {"LOCAL_RANK", "1"},
                   {"NODE_RANK", "1"}}),
            "none 3/4 node 1 device 1 :12910");
  expect_refusal(
      [&] {
        place({{"TORCHELASTIC_RUN_ID", "x"},
               {"WORLD_SIZE", "3"},
               {"RANK", "0"},
               {"LOCAL_RANK", "0"}});
      },
      "torchrun started 3 tasks, but devices and num_nodes ask for 4");
  step["SLURM_NTASKS_PER_NODE"] = "4";
  expect_refusal([&] { place(step); }, "4 tasks per node");
  step["SLURM_PROCID"] = "two";
  expect_refusal([&] { place(step); }, "SLURM_PROCID must be a whole number");
}

TEST(Sampler, StridesAndPadsFromTheStart) {
  using Indices = std::vector<int64_t>;
  EXPECT_EQ((DistributedSampler{0, 3}.indices(7)), (Indices{0, 3, 6}));
  EXPECT_EQ((DistributedSampler{2, 3}.indices(7)), (Indices{2, 5, 1}));
  EXPECT_EQ((DistributedSampler{4, 5}.indices(2)), (Indices{0}));
}

Optimizer optimizer_with_gradient(at::ScalarType dtype, Form form = Form::kSingleTensor) {
  const auto parameter = at::ones({2}, dtype);
  parameter.mutable_grad() = at::ones({2}, dtype);
  return {{parameter}, {.form = form}};
}

TEST(GradScaler, RefusesCallsOutOfOrder) {
  auto optimizer = optimizer_with_gradient(at::kFloat);
  GradScaler scaler;
  expect_refusal([&] { scaler.update(); }, "before any gradient was checked");
  scaler.unscale(optimizer);
  expect_refusal([&] { scaler.unscale(optimizer); }, "already been called");
  scaler.step(optimizer);
  expect_refusal([&] { scaler.unscale(optimizer); }, "after step()");
  expect_refusal([&] { scaler.step(optimizer); }, "already been called");
  expect_refusal([&] { GradScaler().unscale(optimizer_with_gradient(at::kHalf)); },
                 "FP16 gradients");
}

TEST(Clipping, RefusesWhatLightningRefuses) {
  auto fused = optimizer_with_gradient(at::kFloat, Form::kFused);
  expect_refusal(
      [&] { MixedPrecision(Precision::k16Mixed).clip_gradients(fused, {.max_norm = 1}); },
      "does not allow gradient clipping");
  expect_refusal([] { clip({}, {}); }, "exactly one");
  expect_refusal([] { clip({}, {.max_norm = 1, .max_value = 1}); }, "exactly one");
}

TEST(Replica, SendsBackOnlyTheGradientsThatThereAre) {
  const auto module = make_module([](Module& self, const at::Tensor& input) {
    return input * self.tensor("used") * self.tensor("frozen");
  });
  for (const char* name : {"unused", "used", "frozen"})
    module->add_parameter(name, at::full({1}, 2.0));
  module->tensor("frozen").requires_grad_(false);

  const auto replica = replica_on(*module, find_backend("cpu"), at::kCPU);
  (*replica)(at::full({1}, 3.0)).sum().backward();

  EXPECT_NE(replica->tensor("used").const_data_ptr(), module->tensor("used").const_data_ptr());
  EXPECT_FALSE(replica->tensor("frozen").requires_grad());
  EXPECT_EQ(module->tensor("used").grad().item<float>(), 6);
  EXPECT_FALSE(module->tensor("unused").grad().defined());
  EXPECT_FALSE(module->tensor("frozen").grad().defined());
}

TEST(Checkpoint, ThatDoesNotFitChangesNothing) {
  const NamedTensors live = {{"a", at::zeros({2})}, {"b", at::zeros({2})}};
  expect_refusal([&] { load_tensors(live, {{"a", at::ones({2})}, {"b", at::ones({3})}}); },
                 "b has shape [2]");
  expect_refusal([&] { load_tensors(live, {{"a", at::ones({2})}}); }, "the state has no b");
  EXPECT_EQ(live.front().second.sum().item<float>(), 0);
  expect_refusal([] { load_tensor_file("/dev/null"); }, "/dev/null is damaged");
}

}  // namespace
}  // namespace assay
