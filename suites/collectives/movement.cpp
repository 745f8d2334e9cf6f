// Collectives that only move data. No backend may refuse broadcast, all-gather or barrier.
#include <chrono>
#include <thread>

#include "suites/collectives/exchange.h"

namespace assay::collectives {
namespace {

template <void (*kCollective)(Exchange&), Need kNeed>
void among_all(Context& ctx, at::ScalarType dtype, const Shape& shape, const Layouts& layout,
               int /*ranks*/) {
  exchange(ctx, dtype, shape, layout, {}, kNeed, kCollective);
}

template <void (*kCollective)(Exchange&), Need kNeed = Need::kOptional>
CaseRegistration case_among_all(const char* name) {
  return CaseBuilder(name, among_all<kCollective, kNeed>)
      .over(element_types(), sizes(), layouts(), groups())
      .where([](at::ScalarType dtype, const Shape& shape, const Layouts& layout, int) {
        return is_worthwhile(dtype, shape, layout);
      })
      .sampled();
}

template <void (*kCollective)(Exchange&, int root), Need kNeed>
void with_root(Context& ctx, at::ScalarType dtype, const Shape& shape, const Layouts& layout,
               int /*ranks*/, double root) {
  exchange(ctx, dtype, shape, layout, {}, kNeed,
           [&](Exchange& x) { kCollective(x, x.rank_at(root)); });
}

template <void (*kCollective)(Exchange&, int root), Need kNeed = Need::kOptional>
CaseRegistration case_with_root(const char* name, const Axis<Layouts>& layout_axis) {
  return CaseBuilder(name, with_root<kCollective, kNeed>)
      .over(element_types(), sizes(), layout_axis, groups(), roots())
      .where([](at::ScalarType dtype, const Shape& shape, const Layouts& layout, int, double) {
        return is_worthwhile(dtype, shape, layout);
      })
      .sampled();
}

// Every rank ends with the root's block.
void broadcast(Exchange& x, int root) {
  const auto tensor = x.in_place(x.block(x.rank()), exactly(x.block(root)));
  x.finish(x.group().broadcast(tensor, root));
}
const auto kBroadcast =
    case_with_root<broadcast, Need::kRequired>("collectives.broadcast", layouts_in_place());

// The root ends with every rank's block, in the order of the ranks.
void gather(Exchange& x, int root) {
  const auto input = x.input(x.block(x.rank()));
  const auto outputs = x.rank() == root ? x.outputs(from_all(x)) : Tensors();
  x.finish(x.group().gather(outputs, input, root));
}
const auto kGather = case_with_root<gather>("collectives.gather", layouts());

// Rank r ends with the root's block r.
void scatter(Exchange& x, int root) {
  const auto inputs = x.rank() == root ? x.inputs(x.own_blocks()) : Tensors();
  const auto output = x.output(exactly(x.block(root, x.rank())));
  x.finish(x.group().scatter(output, inputs, root));
}
const auto kScatter = case_with_root<scatter>("collectives.scatter", layouts());

// Every rank ends with every rank's block.
void all_gather(Exchange& x) {
  const auto input = x.input(x.block(x.rank()));
  const auto outputs = x.outputs(from_all(x));
  x.finish(x.group().all_gather(outputs, input));
}
const auto kAllGather = case_among_all<all_gather, Need::kRequired>("collectives.all_gather");

// The same, in one tensor.
void all_gather_tensor(Exchange& x) {
  const auto input = x.input(x.block(x.rank()));
  const auto output = x.output(exactly(concatenated(from_all(x))));
  x.finish(x.group().all_gather_tensor(output, input));
}
const auto kAllGatherTensor = case_among_all<all_gather_tensor>("collectives.all_gather_tensor");

// The same, for several tensors in one call.
void all_gather_coalesced(Exchange& x) {
  const auto inputs = x.inputs({x.block(x.rank(), 0), x.block(x.rank(), 1)});
  const auto outputs = x.outputs({concatenated(from_all(x, 0)), concatenated(from_all(x, 1))});
  x.finish(x.group().all_gather_coalesced(outputs, inputs));
}
const auto kAllGatherCoalesced =
    case_among_all<all_gather_coalesced>("collectives.all_gather_coalesced");

// Rank r ends with every rank's block r.
void all_to_all(Exchange& x) {
  const auto inputs = x.inputs(x.own_blocks());
  const auto outputs = x.outputs(from_all(x, x.rank()));
  x.finish(x.group().all_to_all(outputs, inputs));
}
const auto kAllToAll = case_among_all<all_to_all>("collectives.all_to_all");

// The same in one tensor, where each pair of ranks exchanges another number of rows.
void all_to_all_tensor(Exchange& x) {
  const auto message = [&](int from, int to, std::vector<int64_t>& rows) {
    auto block = x.block(from, to);
    block.shape.front() -= block.shape.front() * ((from + (2 * to)) % 3) / 3;
    block.values.resize(static_cast<size_t>(block.shape.front() * block.shape.back()));
    rows.push_back(block.shape.front());
    return block;
  };
  std::vector<int64_t> sent;
  std::vector<int64_t> received;
  const auto input =
      x.input(concatenated(x.per_rank([&](int to) { return message(x.rank(), to, sent); })));
  const auto output = x.output(exactly(
      concatenated(x.per_rank([&](int from) { return message(from, x.rank(), received); }))));
  x.finish(x.group().all_to_all_tensor(output, input, received, sent));
}
const auto kAllToAllTensor = case_among_all<all_to_all_tensor>("collectives.all_to_all_tensor");

// Two messages go from each rank to the next, and arrive in order. Rank 0 sends first and the
// others receive first, so the ring needs no buffering.
void pass_around(Exchange& x) {
  const int previous = (x.rank() + x.size() - 1) % x.size();
  const auto inputs = x.inputs({x.block(x.rank(), 0), x.block(x.rank(), 1)});
  const auto outputs = x.outputs({x.block(previous, 0), x.block(previous, 1)});
  const auto send = [&] {
    for (const auto& input : inputs) x.group().send(input, (x.rank() + 1) % x.size()).wait();
  };
  if (x.rank() == 0) send();
  for (const auto& output : outputs) x.group().receive(output, previous).wait();
  if (x.rank() != 0) send();
  x.check();
}
void send_receive(Context& ctx, at::ScalarType dtype, const Shape& shape, int /*ranks*/) {
  exchange(ctx, dtype, shape, {}, {}, Need::kOptional, pass_around);
}
ASSAY_CASE(collectives, send_receive)
    .over(element_types(), sizes(), groups())
    .where([](at::ScalarType dtype, const Shape& shape, int) {
      return is_worthwhile(dtype, shape, {});
    })
    .run_if({.min_devices = 2})
    .sampled();

// No rank leaves a barrier before the last has entered it. Hosts share no clock, but every rank
// starts its own before the latecomer, who has heard from all, begins to wait.
void barrier(Context& ctx, int /*ranks*/, double latecomer) {
  constexpr std::chrono::milliseconds kDelay{30};
  const auto& group = ctx.communicator();
  const auto hear_from_all = [&] { group.stack(at::zeros({1}, ctx.device())).cpu(); };
  group.barrier().wait();
  hear_from_all();

  const auto start = std::chrono::steady_clock::now();
  hear_from_all();
  if (ctx.rank() == std::lround(latecomer * (ctx.world_size() - 1)))
    std::this_thread::sleep_for(kDelay);
  group.barrier().wait();
  ctx.synchronize();

  // Clocks differ in their rates by far less than this.
  ctx.expect("waited for all", std::chrono::steady_clock::now() - start >= 0.99 * kDelay,
             "this rank left before another had entered");
}
ASSAY_CASE(collectives, barrier).over(groups(), roots()).sampled();

}  // namespace
}  // namespace assay::collectives
