// Collectives that reduce. Only a sum over all ranks is something that no backend may refuse.
#include "suites/collectives/exchange.h"

namespace assay::collectives {
namespace {

using Collective = void (*)(Exchange&, Reduction);

/// `kNeedForSums` says whether a backend may refuse even a sum.
template <Collective kCollective, Need kNeedForSums>
void reducing(Context& ctx, Reduction reduction, at::ScalarType dtype, const Shape& shape,
              const Layouts& layout, int /*ranks*/) {
  exchange(ctx, dtype, shape, layout, reduction,
           reduction == Reduction::kSum ? kNeedForSums : Need::kOptional,
           [&](Exchange& x) { kCollective(x, reduction); });
}

template <Collective kCollective, Need kNeedForSums = Need::kOptional>
CaseRegistration reducing_case(const char* name, const Axis<Layouts>& layout_axis) {
  return CaseBuilder(name, reducing<kCollective, kNeedForSums>)
      .over(reductions(), element_types(), sizes(), layout_axis, groups())
      .where([](Reduction reduction, at::ScalarType dtype, const Shape& shape,
                const Layouts& layout,
                int) { return suits(reduction, dtype) && is_worthwhile(dtype, shape, layout); })
      .sampled();
}

// Every rank ends with the reduction of all ranks' blocks.
void all_reduce(Exchange& x, Reduction reduction) {
  const auto tensor = x.in_place(x.block(x.rank()), x.reduced());
  x.finish(x.group().all_reduce(tensor, reduction));
}
const auto kAllReduce =
    reducing_case<all_reduce, Need::kRequired>("collectives.all_reduce", layouts_in_place());

// The same, for several tensors in one call.
void all_reduce_coalesced(Exchange& x, Reduction reduction) {
  const Tensors tensors = {x.in_place(x.block(x.rank(), 0), x.reduced(0)),
                           x.in_place(x.block(x.rank(), 1), x.reduced(1))};
  x.finish(x.group().all_reduce_coalesced(tensors, reduction));
}
const auto kAllReduceCoalesced =
    reducing_case<all_reduce_coalesced>("collectives.all_reduce_coalesced", layouts_in_place());

// Rank r ends with the reduction of all ranks' block r.
void reduce_scatter(Exchange& x, Reduction reduction) {
  const auto inputs = x.inputs(x.own_blocks());
  const auto output = x.output(x.reduced(x.rank()));
  x.finish(x.group().reduce_scatter(output, inputs, reduction));
}
const auto kReduceScatter = reducing_case<reduce_scatter>("collectives.reduce_scatter", layouts());

// The same, with the blocks in one tensor.
void reduce_scatter_tensor(Exchange& x, Reduction reduction) {
  const auto input = x.input(concatenated(x.own_blocks()));
  const auto output = x.output(x.reduced(x.rank()));
  x.finish(x.group().reduce_scatter_tensor(output, input, reduction));
}
const auto kReduceScatterTensor =
    reducing_case<reduce_scatter_tensor>("collectives.reduce_scatter_tensor", layouts());

// The same, for several such tensors in one call.
void reduce_scatter_coalesced(Exchange& x, Reduction reduction) {
  const auto inputs =
      x.inputs({concatenated(x.own_blocks()), concatenated(x.own_blocks(x.size()))});
  const Tensors outputs = {x.output(x.reduced(x.rank())), x.output(x.reduced(x.size() + x.rank()))};
  x.finish(x.group().reduce_scatter_coalesced(outputs, inputs, reduction));
}
const auto kReduceScatterCoalesced =
    reducing_case<reduce_scatter_coalesced>("collectives.reduce_scatter_coalesced", layouts());

// The root ends with the reduction. What the other ranks' tensors then hold is undefined.
void reduce(Context& ctx, Reduction reduction, at::ScalarType dtype, const Shape& shape,
            const Layouts& layout, int /*ranks*/, double root_share) {
  exchange(ctx, dtype, shape, layout, reduction, Need::kOptional, [&](Exchange& x) {
    const int root = x.rank_at(root_share);
    const auto tensor =
        x.rank() == root ? x.in_place(x.block(root), x.reduced()) : x.scratch(x.block(x.rank()));
    x.finish(x.group().reduce(tensor, reduction, root));
  });
}
ASSAY_CASE(collectives, reduce)
    .over(reductions(), element_types(), sizes(), layouts_in_place(), groups(), roots())
    .where([](Reduction reduction, at::ScalarType dtype, const Shape& shape, const Layouts& layout,
              int,
              double) { return suits(reduction, dtype) && is_worthwhile(dtype, shape, layout); })
    .sampled();

// Collectives of several kinds and sizes are all started before any is waited for, and are waited
// for in reverse. None gets another's data.
void overlap(Context& ctx, at::ScalarType dtype) {
  std::deque<Exchange> exchanges;
  std::vector<Pending> pending;
  for (const int64_t rows : {300, 1, 300, 7, 40, 7}) {
    auto& x = exchanges.emplace_back(ctx, dtype, Shape{rows, 33}, Layouts{}, Reduction::kSum);
    start_basic_collectives(x, static_cast<int>(rows) % x.size(), pending);
  }
  for (; !pending.empty(); pending.pop_back()) pending.back().wait();
  for (auto& x : exchanges) x.check();
}
void in_flight(Context& ctx, at::ScalarType dtype, int /*ranks*/) {
  // A refusal of the dtype must come while nothing else is in flight.
  if (ctx.backend_info().external) {
    exchange(ctx, dtype, {1, 1}, {}, Reduction::kSum, Need::kRequired,
             [](Exchange& x) { all_reduce(x, Reduction::kSum); });
  }
  if (ctx.outcome().status != Status::kSkip) overlap(ctx, dtype);
}
ASSAY_CASE(collectives, in_flight).over(element_types(), groups()).sampled();

}  // namespace
}  // namespace assay::collectives
