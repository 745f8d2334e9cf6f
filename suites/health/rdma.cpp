// The host's RDMA ports.
#include "harness/platform/rdma.h"

#include <algorithm>

#include "harness/platform/sysfs.h"
#include "harness/worker/api/case.h"
#include "reports/base/text.h"

namespace assay::health_suite {
namespace {

using Health = plugin::Reading::Health;

std::vector<RdmaPort> own_ports() { return rdma_ports(system_root(current_environment())); }

// A port with a link that carries no traffic is broken. One with no link may just have no cable.
void rdma_state(Context& ctx) {
  const auto ports = own_ports();
  if (ports.empty()) return ctx.judge({Health::kUnknown, "the host has no RDMA port"});
  std::vector<std::string> broken;
  std::vector<std::string> down;
  for (const auto& port : ports) {
    if (port.state == "ACTIVE") continue;
    const bool has_link = port.physical == "LinkUp" || port.physical == "LinkErrorRecovery";
    (has_link ? broken : down)
        .push_back(fmt::format("{} is {} ({})", port.name, port.state, port.physical));
  }
  if (!broken.empty()) return ctx.judge({Health::kFault, some_of(broken)});
  ctx.judge(down.empty() ? plugin::Reading{Health::kGood, counted(ports.size(), "active port")}
                         : plugin::Reading{Health::kWarning, some_of(down)});
}
ASSAY_CASE(health, rdma_state).reading().run_if({.whole_host = true});

// One kind of adapter may serve two networks, so a lower rate only warns.
void rdma_rate(Context& ctx) {
  auto ports = own_ports();
  std::erase_if(ports, [](const RdmaPort& port) { return port.state != "ACTIVE"; });
  if (ports.empty()) return ctx.judge({Health::kUnknown, "the host has no active RDMA port"});
  std::map<std::string, double> fastest;
  for (const auto& port : ports) fastest[port.kind] = std::max(fastest[port.kind], port.gigabits);
  std::vector<std::string> rates;
  std::vector<std::string> slow;
  for (const auto& port : ports) {
    rates.push_back(fmt::format("{} at {:g} Gb/s", port.name, port.gigabits));
    if (port.gigabits < fastest[port.kind])
      slow.push_back(
          fmt::format("{}, and comparable ports at {:g}", rates.back(), fastest[port.kind]));
  }
  ctx.judge(
      {slow.empty() ? Health::kGood : Health::kWarning, some_of(slow.empty() ? rates : slow, 32)});
}
ASSAY_CASE(health, rdma_rate).reading().run_if({.whole_host = true});

}  // namespace
}  // namespace assay::health_suite
