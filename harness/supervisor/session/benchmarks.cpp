// The supervisor's side of `assay bench`.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "harness/supervisor/schedule/repeats.h"
#include "harness/supervisor/session/suite_runner.h"
#include "reports/model/published.h"

namespace assay {
namespace {

/// A busy moment must not implicate a device, so it has to be slower in this many retests too.
constexpr int kRetests = 2;

struct Measurement {
  const WorkItem* item;
  CaseResult* result;
  Measured measured;
};

double best_of(const Measured& measured) {
  return measured.rate.best.value_or(measured.rate.value);
}

/// Devices of one model, and pairs that are linked alike. The one device without peers has lost
/// them.
std::string sibling_key(const WorkItem& item, const BackendInfo& backend) {
  auto key = item.spec.id;
  for (const int index : item.devices) key += '\n' + backend.device(index).name;
  const auto is_alone = [](const DeviceInfo& device) { return device.peers.empty(); };
  const bool one_is_cut_off =
      backend.devices.size() > 3 && std::ranges::count_if(backend.devices, is_alone) == 1;
  const auto& [first, last] =
      std::tie(backend.device(item.devices.front()), backend.device(item.devices.back()));
  const bool linked =
      contains(first.peers, last.index) || (one_is_cut_off && (is_alone(first) || is_alone(last)));
  return key + (linked && item.devices.size() > 1 ? "\npeers" : "");
}

/// A failure counts, although the first attempt passed.
std::optional<Measured> measure_again(const Execution& execution, const Measurement& measurement) {
  auto attempt = Group(execution.factory, *measurement.item).run({measurement.item->spec.id});
  if (!attempt.failed()) return std::move(attempt.measured);
  record(attempt, *measurement.result);
  record({Recurrence::kNever}, *measurement.result);
  measurement.result->message = attempt.message + "\nIt had passed on the same inputs before.";
  return std::nullopt;
}

/// Whether even its best repetition stays clearly under a sibling's median, measured right after.
bool stays_slower(const Execution& execution, const Measurement& suspect,
                  const Measurement& sibling) {
  for (int retest = 0; retest < kRetests; ++retest) {
    execution.tick("measuring a slow device again");
    const auto own = measure_again(execution, suspect);
    const auto other = measure_again(execution, sibling).value_or(sibling.measured);
    if (!own || best_of(*own) >= own->least_share * other.rate.value) return false;
  }
  return true;
}

void compare_siblings(const Execution& execution, std::vector<Measurement> siblings) {
  std::ranges::sort(siblings, {},
                    [](const Measurement& entry) { return entry.measured.rate.value; });
  // Half of the sets may be slower by design, on another socket or with fewer links. Of two, one is
  // not.
  const auto& typical = siblings[siblings.size() == 2 ? 1 : (siblings.size() - 1) / 2];
  const double usual = typical.measured.rate.value;
  for (const auto& entry : siblings) {
    const auto& rate = entry.measured.rate;
    if (best_of(entry.measured) >= entry.measured.least_share * usual ||
        !stays_slower(execution, entry, typical))
      continue;
    auto& result = *entry.result;
    result.status = Status::kFail;
    result.cause = Cause::kDevice;
    result.signature = {{kAsFastAsSiblings}};
    result.message =
        fmt::format("clearly slower than its siblings, {} times in a row: {:.4g} {} against {:.4g}",
                    kRetests + 1, rate.value, rate.unit, usual);
    auto both = *entry.item;
    for (const int device : typical.item->devices) {
      if (!contains(both.devices, device)) both.devices.push_back(device);
    }
    result.reproduce =
        execution.schedule.reproducer.command({&both}, execution.target.backend.name);
  }
}

/// Devices that are all as slow pass the comparison with each other.
void hold_to_published_floor(const Execution& execution, const Measurement& entry) {
  const auto& item = *entry.item;
  const auto floor = published_floor(execution.target.backend.device(item.devices.front()),
                                     without_suite(item.spec.id));
  auto& result = *entry.result;
  if (!floor || result.status != Status::kPass || best_of(entry.measured) >= floor->least) return;
  for (int retest = 0; retest < kRetests; ++retest) {
    execution.tick("measuring a slow device again");
    const auto again = measure_again(execution, entry);
    if (!again || best_of(*again) >= floor->least) return;
  }
  const auto& rate = entry.measured.rate;
  result.status = Status::kFail;
  result.cause = Cause::kDevice;
  result.signature = {{kPublishedFloor}};
  result.message = fmt::format(
      "too slow for its model, {} times in a row: {:.4g} {}, under {:.4g} ({}); check its power "
      "limit, clocks and cooling",
      kRetests + 1, rate.value, rate.unit, floor->least, floor->origin);
}

}  // namespace

void run_benchmarks(Execution execution, const std::vector<CaseSpec>& cases) {
  const auto& backend = execution.target.backend;
  std::map<std::pair<std::string, std::vector<int>>, Measured> measured;
  execution.observer = [&, further = execution.observer](const WorkItem& item,
                                                         const Attempt& attempt) {
    if (further) further(item, attempt);
    // Fast and wrong has no figure.
    if (attempt.status != Status::kPass || !attempt.measured) return;
    auto& rate = execution.report.benchmarks.emplace_back(attempt.measured->rate);
    rate.id = without_suite(item.spec.id);
    rate.devices = device_labels(backend, item.devices);
    measured[{item.spec.id, item.devices}] = *attempt.measured;
  };
  SuiteRunner runner(execution);
  const auto& items = runner.run(execution, cases);

  std::map<std::string, std::vector<Measurement>> siblings;
  for (size_t i = 0; i < items.size(); ++i) {
    const auto found = measured.find({items[i].spec.id, items[i].devices});
    if (found != measured.end())
      siblings[sibling_key(items[i], backend)].push_back(
          {&items[i], &execution.report.cases[i], found->second});
  }
  for (const auto& [key, alike] : siblings) {
    compare_siblings(execution, alike);
    if (!execution.options.acceptance_rules) continue;
    for (const auto& entry : alike) hold_to_published_floor(execution, entry);
  }
}

}  // namespace assay
