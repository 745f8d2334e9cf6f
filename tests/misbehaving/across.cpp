// Cases that go wrong across the hosts of a job.
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "harness/worker/api/case.h"

namespace assay {
namespace {

const Requirements kOnAllDevices{.rank_per_device = true, .collective = "any"};

// MISBEHAVE_SUM spoils what a host sends to others, and nothing within it.
void sum(Context& ctx) {
  const bool spoils = ctx.world_size() > 1 && std::getenv("MISBEHAVE_SUM") != nullptr;
  const auto tensor = at::full({2}, spoils ? 2.0 : 1.0, ctx.device());
  ctx.communicator().all_reduce(tensor).wait();
  ctx.expect_close("sum", tensor, Expected({2}, ctx.world_size()));
}
ASSAY_CASE(across, sum).run_if(kOnAllDevices).by_name_only();

void sum_again(Context& ctx) { sum(ctx); }
ASSAY_CASE(across, sum_again).run_if(kOnAllDevices).by_name_only();

void hang_on_rank_1(Context& ctx) {
  ctx.communicator();
  if (ctx.rank() == 1) pause();
  sum(ctx);
}
ASSAY_CASE(across, hang_on_rank_1).run_if(kOnAllDevices).by_name_only();

void crash_on_rank_1(Context& ctx) {
  ctx.communicator();
  if (ctx.rank() == 1) raise(SIGSEGV);
  sum(ctx);
}
ASSAY_CASE(across, crash_on_rank_1).run_if(kOnAllDevices).by_name_only();

}  // namespace
}  // namespace assay
