// What a device says about itself. Each case looks for one kind of trouble, so that a policy can
// give each its own verdict. docs/hardware.md has the table.
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/worker/api/case.h"
#include "suites/health/sampler.h"

namespace assay::health_suite {
namespace {

using Health = plugin::Reading::Health;
using plugin::Reading;

Reading good(std::string text) { return {Health::kGood, std::move(text)}; }
Reading warning(std::string text) { return {Health::kWarning, std::move(text)}; }
Reading fault(std::string text) { return {Health::kFault, std::move(text)}; }

/// How much a counter has risen during the run.
int64_t rise(const TelemetryHistory& seen, std::optional<int64_t> Telemetry::* counter) {
  const auto& [first, last] = std::tie(seen.first.*counter, seen.last.*counter);
  return first && last ? *last - *first : 0;
}

Reading ecc(const TelemetryHistory& seen) {
  if (!seen.last.lost.empty()) return fault(seen.last.lost);
  const auto errors = seen.last.uncorrected;
  if (!errors)
    return seen.first.uncorrected ? fault("it stopped answering during the run") : Reading();
  if (*errors == 0) return good("no uncorrected error");
  return fault(fmt::format(
      "{} uncorrected ECC errors since the driver was loaded, {} of them during the run", *errors,
      rise(seen, &Telemetry::uncorrected)));
}

Reading ecc_corrected(const TelemetryHistory& seen) {
  if (!seen.last.corrected) return {};
  const int64_t errors = rise(seen, &Telemetry::corrected);
  return errors > 0 ? warning(fmt::format("{} corrected ECC errors during the run", errors))
                    : good("none during the run");
}

Reading ecc_lifetime(const TelemetryHistory& seen) {
  const auto errors = seen.first.lifetime_uncorrected;
  if (!errors) return {};
  return *errors > 0 ? warning(fmt::format("{} uncorrected ECC errors in its lifetime", *errors))
                     : good("none in its lifetime");
}

Reading row_remaps(const TelemetryHistory& seen) {
  if (seen.last.remap_failed.value_or(false))
    return fault("a row of its memory could not be remapped; replace the device");
  if (!seen.last.remap_pending) return {};
  return *seen.last.remap_pending
             ? fault("a bad row of its memory is still in use; reset the device")
             : good("none pending or failed");
}

/// Those that a program causes with a bad address or instruction, or by being killed.
std::vector<int64_t> xids_of(const TelemetryHistory& seen, bool applications) {
  constexpr std::array<int64_t, 6> kOfApplications = {13, 31, 43, 45, 68, 109};
  std::vector<int64_t> found;
  std::ranges::copy_if(seen.xids, std::back_inserter(found), [&](int64_t xid) {
    return (contains(kOfApplications, xid)) == applications;
  });
  return found;
}

Reading xid(const TelemetryHistory& seen) {
  if (const auto found = xids_of(seen, false); !found.empty())
    return fault(
        fmt::format("Xid {} during the run; see the kernel's log", fmt::join(found, ", ")));
  return seen.last.xids ? good("none during the run") : Reading();
}

Reading xid_application(const TelemetryHistory& seen) {
  if (const auto found = xids_of(seen, true); !found.empty())
    return warning(
        fmt::format("Xid {} during the run, which a program can cause", fmt::join(found, ", ")));
  return seen.last.xids ? good("none during the run") : Reading();
}

Reading slowdown(const TelemetryHistory& seen) {
  if (seen.sustained.thermal) return fault("its clocks were held down by heat");
  if (seen.sustained.hardware)
    return fault("its clocks were held down by the hardware; check its power supply and cooling");
  if (seen.sustained.temperature_target)
    return warning("its clocks were held down at its temperature target, as on a card with a fan");
  return seen.last.slowdown ? good("not slowed") : Reading();
}

Reading power_cap(const TelemetryHistory& seen) {
  if (seen.sustained.power_cap) return warning("its clocks were held down by its power limit");
  return seen.last.slowdown ? good("not capped") : Reading();
}

/// A resting GPU narrows and slows its link, so only what the link does under load can be a fault.
Reading judge_link(const TelemetryHistory& seen, std::string_view unit, std::optional<int64_t> best,
                   std::optional<int64_t> most) {
  // One sample may fall between the GPU's waking and its link's.
  constexpr int kLeastWorkingSamples = 2;
  if (!best || !most || *best == 0) return {};
  const auto text = fmt::format("{0}{1} of {0}{2}", unit, *best, *most);
  if (*best >= *most) return good(text);
  if (seen.link.working_samples >= kLeastWorkingSamples)
    return fault("its PCIe link is " + text + "; reseat the device");
  return {Health::kUnknown, "its PCIe link is " + text + ", but it was not seen under load"};
}

Reading pcie_width(const TelemetryHistory& seen) {
  return judge_link(seen, "x", seen.link.width, seen.last.pcie_max_width);
}

Reading pcie_generation(const TelemetryHistory& seen) {
  return judge_link(seen, "generation ", seen.link.generation, seen.last.pcie_max_generation);
}

Reading pcie_replays(const TelemetryHistory& seen) {
  // A sound link replays a packet now and then.
  constexpr double kMostPerMinute = 80;
  if (!seen.last.pcie_replays) return {};
  const int64_t replays = rise(seen, &Telemetry::pcie_replays);
  const auto text = fmt::format("{} PCIe replays during the run, and {} before", replays,
                                *seen.last.pcie_replays - replays);
  if (static_cast<double>(replays) > kMostPerMinute * std::max(1.0, seen.minutes))
    return fault(text);
  return *seen.last.pcie_replays > 0 ? warning(text) : good(text);
}

Reading fabric(const TelemetryHistory& seen) {
  const auto& trouble = seen.last.fabric_trouble;
  if (!trouble) return {};
  return trouble->empty() ? good("joined") : fault(*trouble);
}

/// Counted before assay's own have started.
Reading processes(const TelemetryHistory& seen) {
  const auto count = seen.first.processes;
  if (!count) return {};
  return *count > 0 ? warning(fmt::format("other processes were using it: {}", *count))
                    : good("none");
}

template <Reading (*kJudge)(const TelemetryHistory&)>
CaseRegistration reading(const char* id) {
  return CaseBuilder(
             id, +[](Context& ctx) { ctx.judge(kJudge(TelemetrySampler::of(ctx))); })
      .reading();
}

const std::vector<CaseRegistration> kReadings = {reading<ecc>("health.ecc"),
                                                 reading<ecc_corrected>("health.ecc_corrected"),
                                                 reading<ecc_lifetime>("health.ecc_lifetime"),
                                                 reading<row_remaps>("health.row_remaps"),
                                                 reading<xid>("health.xid"),
                                                 reading<xid_application>("health.xid_application"),
                                                 reading<slowdown>("health.slowdown"),
                                                 reading<power_cap>("health.power_cap"),
                                                 reading<pcie_width>("health.pcie_width"),
                                                 reading<pcie_generation>("health.pcie_generation"),
                                                 reading<pcie_replays>("health.pcie_replays"),
                                                 reading<fabric>("health.fabric"),
                                                 reading<processes>("health.processes")};

// The runner begins with this, so that the readings can tell what changed during the run.
void baseline(Context& ctx) {
  TelemetrySampler::of(ctx);
  Context::skip("it only begins the watch");
}
ASSAY_CASE(health, baseline).reading().by_name_only();

// Boards leave links unused by design, so a device is held to most of its siblings, and to itself.
void links(Context& ctx) {
  const auto seen = TelemetrySampler::of(ctx);
  if (!seen.last.active_links) return ctx.judge({});
  const int64_t active = *seen.last.active_links;
  if (rise(seen, &Telemetry::active_links) < 0)
    return ctx.judge(fault(fmt::format("{} of its links to other devices went down during the run",
                                       -rise(seen, &Telemetry::active_links))));
  const auto& backend = ctx.backend_info();
  std::vector<int64_t> counts;
  for (const auto& device : backend.devices) {
    if (device.name == backend.device(ctx.indices().front()).name)
      counts.push_back(ctx.backend().open_telemetry(device)().active_links.value_or(0));
  }
  std::ranges::sort(counts);
  const int64_t usual = counts.at(counts.size() / 2);
  if (active < usual) {
    // Bridges join PCIe cards in pairs, and may leave some out.
    const auto linked = std::ssize(counts) - std::ranges::count(counts, 0);
    const auto text = fmt::format(
        "{} links to other devices are up, and other devices of this model have {}", active, usual);
    return ctx.judge(active == 0 && linked % 2 == 0 ? warning(text) : fault(text));
  }
  // A dead switch takes the same links from all.
  if (active > 0 && seen.last.inactive_links > 0)
    return ctx.judge(warning(fmt::format("{} links to other devices are up, and {} down", active,
                                         seen.last.inactive_links)));
  ctx.judge(active == 0 ? Reading{Health::kUnknown, "no link to another device is in use"}
                        : good(fmt::format("{} up", active)));
}
ASSAY_CASE(health, links).reading();

}  // namespace
}  // namespace assay::health_suite
