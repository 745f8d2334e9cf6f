// Lightning's arguments lead to the right accelerator, devices, strategy and plugins.
#include "fixtures/axes/strategies.h"
#include "fixtures/models/models.h"
#include "harness/worker/api/case.h"

namespace assay::connector_suite {
namespace {

std::shared_ptr<Strategy> connected(const Context& ctx, const Configuration& configuration,
                                    const Environment& environment = {}) {
  return connect(configuration, accelerators(ctx), environment).strategy;
}

class CountingPrecision final : public MixedPrecision {
 public:
  CountingPrecision() : MixedPrecision(Precision::k16Mixed, kModestScale) {}

  void backward(const at::Tensor& loss) override {
    ++backwards;
    MixedPrecision::backward(loss);
  }
  void step(Optimizer& optimizer) override {
    ++steps;
    MixedPrecision::step(optimizer);
  }

  int backwards = 0;
  int steps = 0;
};

// A subclass of the AMP plugin is kept under Slurm, beside a precision that agrees, and training
// calls its hooks.
void keeps_custom_precision(Context& outer, StrategyKind kind) {
  const Environment slurm = {
      {"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_PROCID", "0"}};
  const auto plugin = std::make_shared<CountingPrecision>();
  const auto chosen = connected(outer,
                                {.devices = "2",
                                 .strategy = std::string(name_of(kind)),
                                 .precision = "16",
                                 .plugins = {plugin}},
                                slurm);
  outer.expect("plugin kept", chosen->parts.precision == plugin);
  outer.expect_equal("cluster", chosen->parts.cluster->launch.launcher, Launcher::kSlurm);
  outer.expect_equal("strategy", chosen->name(), std::string(name_of(kind)));

  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto problem = boring_problem(ctx.random(), 8);
    const auto before = to_array(flattened(problem.model.network->parameters()));
    Trainer(make_strategy(ctx, kind, plugin), problem.model).fit({problem.samples, 2});
    ctx.expect("the weights moved",
               to_array(flattened(problem.model.network->parameters())).values != before.values);
    ctx.expect_equal("calls of backward", plugin->backwards, 2);
    ctx.expect_equal("calls of step", plugin->steps, 2);
  });
}
ASSAY_CASE(connector, keeps_custom_precision)
    .over(distributed_strategies())
    .run_if({.fp16 = true, .amp = true})
    .configuration_only();

// Naming the accelerator selects it, and so does `auto`.
void selects_accelerator(Context& ctx) {
  const auto& name = ctx.backend_info().name;
  ctx.expect_equal("by name", connected(ctx, {.accelerator = name})->parts.accelerator, name);
  ctx.expect_equal("auto", connected(ctx, {})->parts.accelerator, name);
  ctx.expect_equal("device type", connected(ctx, {})->root_device().type(),
                   ctx.backend().device_type());
  ctx.expect_equal("cpu", connected(ctx, {.accelerator = "cpu"})->parts.accelerator, "cpu");
}
ASSAY_CASE(connector, selects_accelerator).configuration_only();

// A count gives that many devices. `auto` gives all that were probed, but one on the CPU.
void device_count(Context& ctx) {
  const auto& backend = ctx.backend_info();
  const auto all = backend.devices.size();
  const auto count = [&](const std::string& devices) {
    return connected(ctx, {.devices = devices})->parts.devices.size();
  };
  ctx.expect_equal("1", count("1"), 1);
  ctx.expect_equal("the probed count", count(std::to_string(all)), all);
  ctx.expect_equal("auto", count("auto"), backend.logical_devices ? 1 : all);
  ctx.expect_equal("unset", connected(ctx, {})->parts.devices.size(), count("auto"));
  ctx.expect_error("0", [&] { count("0"); }, "selects nothing");
  if (backend.logical_devices) return;
  ctx.expect_equal("-1", count("-1"), all);
  ctx.expect_error("too many", [&] { count(std::to_string(all + 1)); }, "were asked for");
}
ASSAY_CASE(connector, device_count).configuration_only();

// One device gives the single-device strategy, and several devices or nodes give ddp.
void selects_strategy(Context& ctx) {
  ctx.expect_equal("one device", connected(ctx, {.devices = "1"})->name(), "single");
  ctx.expect_equal("two nodes", connected(ctx, {.devices = "1", .num_nodes = 2})->name(), "ddp");
  if (ctx.backend_info().devices.size() < 2) return;
  ctx.expect_equal("two devices", connected(ctx, {.devices = "2"})->name(), "ddp");
  ctx.expect_equal("by name", connected(ctx, {.devices = "2", .strategy = "ddp_spawn"})->name(),
                   "ddp_spawn");
}
ASSAY_CASE(connector, selects_strategy).configuration_only();

// A strategy object is kept, with its options, and is completed.
void keeps_custom_strategy(Context& ctx) {
  const auto custom = std::make_shared<Ddp>(StrategyParts{}, DdpOptions{.bucket_cap_mb = 100});
  ctx.expect("kept", connected(ctx, {.devices = "1", .strategy = custom}) == custom);
  ctx.expect_equal("options", custom->options.bucket_cap_mb, 100);
  ctx.expect_equal("accelerator", custom->parts.accelerator, ctx.backend_info().name);
}
ASSAY_CASE(connector, keeps_custom_strategy).configuration_only();

// Asking for any backend that is absent says so, and why.
void refuses_absent_accelerator(Context& ctx) {
  auto all = accelerators(ctx);
  // On a machine that has every backend, there is still something to refuse.
  all.push_back({.name = "imaginary", .reason = "it does not exist"});
  for (const auto& backend : all) {
    if (backend.available) continue;
    ctx.expect_error(
        backend.name, [&] { connect({.accelerator = backend.name}, all, {}); },
        "can not run on your system: " + backend.reason);
  }
}
ASSAY_CASE(connector, refuses_absent_accelerator).configuration_only();

// The HPU and the CPU take a count, never a list. Other backends keep a list's order.
void refuses_device_list(Context& ctx) {
  const auto& backend = ctx.backend_info();
  const auto choose = [&](const std::string& devices) {
    return connected(ctx, {.devices = devices})->parts.devices;
  };
  ctx.expect_error("repeated index", [&] { choose("0,0"); }, "repeated");
  if (backend.logical_devices || backend.device_type == "hpu") {
    ctx.expect_error("list", [&] { choose("0,"); }, "must be a count");
  } else {
    const bool several = backend.devices.size() > 1;
    ctx.expect_equal("list", choose(several ? "1,0" : "0,"),
                     several ? std::vector{1, 0} : std::vector{0});
  }
}
ASSAY_CASE(connector, refuses_device_list).configuration_only();

}  // namespace
}  // namespace assay::connector_suite
