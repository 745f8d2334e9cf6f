// The cases of a workload, which a worker registers when it is told the file.
#include <set>

#include "harness/worker/api/registry.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "suites/workload/binding.h"
#include "suites/workload/one_call.h"
#include "suites/workload/step.h"

namespace assay::replay {
namespace {

using Job = std::shared_ptr<const workload::RecordedJob>;

constexpr size_t kLongestCallText = 400;
/// A larger group is replayed on all devices, and in a job across its hosts too.
constexpr int kLargestOwnGroup = 7;

Requirements needs_of(const workload::Call& call) {
  std::set<std::string> dtypes;
  for (const auto* tensor : call.tensors()) dtypes.insert(tensor->on_host ? "" : tensor->dtype);
  for (const auto& result : call.results) dtypes.insert(result.dtype);
  Requirements needs{.bf16 = dtypes.contains("bf16"),
                     .fp16 = dtypes.contains("fp16"),
                     .fp64 = dtypes.contains("fp64")};
  if (!call.group) return needs;
  const int size = call.group->size;
  return needs += {.min_devices = std::min(size, 2),
                   .ranks = size > kLargestOwnGroup ? 1 : size,
                   .rank_per_device = size > kLargestOwnGroup,
                   .fewer_ranks_do = size <= kLargestOwnGroup,
                   .collective = "any"};
}

size_t place_on(AxisInfo& axis, const std::string& label) {
  const auto found = std::ranges::find(axis.points, label, &AxisPoint::label);
  if (found != axis.points.end()) return static_cast<size_t>(found - axis.points.begin());
  axis.points.push_back({label});
  return axis.points.size() - 1;
}

/// A family for each operator, whose axes are the two further parts of an id.
void register_calls(const Job& job, Program program) {
  struct Calls {
    std::vector<AxisInfo> axes = {{"dtype"}, {"call"}};
    std::map<Combination, size_t> places;
  };
  const auto per_step = std::make_shared<const std::vector<int64_t>>(job->counts_per_step());
  std::map<std::string, Calls> operators;
  for (size_t place = 0; place < job->calls.size(); ++place) {
    if (program == Program::kBench && (*per_step)[place] == 0) continue;
    const auto parts = split(id_of(job->calls[place]), '/');
    auto& own = operators[parts.at(0)];
    own.places[{place_on(own.axes[0], parts.at(1)), place_on(own.axes[1], parts.at(2))}] = place;
  }
  for (auto& [name, own] : operators) {
    const auto places = std::make_shared<std::map<Combination, size_t>>(std::move(own.places));
    const auto recorded = [job, places, per_step](const Combination& at) {
      const size_t place = places->at(at);
      return RecordedCall{job->calls[place], job->device, (*per_step)[place]};
    };
    const auto run = program == Program::kBench ? time_call : check_call;
    register_family(
        {.name = (program == Program::kBench ? "bench." : "") + name,
         .axes = std::move(own.axes),
         .run = [=](Context& ctx, const Combination& at) { run(ctx, recorded(at)); },
         .further_needs = [=](const Combination& at) { return needs_of(recorded(at).call); },
         .is_valid = [=](const Combination& at) { return places->contains(at); },
         .call =
             [=](const Combination& at) {
               const auto one = recorded(at);
               ReplayedCall call{one_line(describe(one.call), kLongestCallText), one.per_step};
               // A call to an accelerator returns before its kernel has run.
               if (one.device == "cpu") call.seconds = one.call.seconds;
               return call;
             }});
  }
}

void register_step(const Job& job, const std::string& name,
                   void (*run)(Context&, const workload::RecordedJob&)) {
  Requirements needs;
  for (const int place : std::set(job->step.begin(), job->step.end())) {
    if (const auto& call = job->calls[static_cast<size_t>(place)]; !call.group)
      needs += needs_of(call);
  }
  register_family({.name = name,
                   .run = [=](Context& ctx, const Combination& /*none*/) { run(ctx, *job); },
                   .needs = needs});
}

void register_workload(const WorkloadFile& file) {
  const auto job =
      std::make_shared<const workload::RecordedJob>(workload::read_recorded_job(file.path));
  if (job->digest() != file.digest) throw BadInput("it has changed during the run");
  std::ranges::for_each(job->calls, check_types);
  register_calls(job, Program::kRun);
  register_step(job, "bench.workload.step", time_step);
  register_calls(job, Program::kBench);
  register_step(job, "burn.workload.step", repeat_step);
}

[[maybe_unused]] const auto& kLoader = workload_loader() = register_workload;

}  // namespace
}  // namespace assay::replay
