// Collectives as sharded, hybrid and expert parallelism make them.
#include <fmt/ranges.h>

#include <numeric>

#include "fixtures/axes/dtypes.h"
#include "suites/collectives/exchange.h"

namespace assay::collectives {
namespace {

const Shape kShard = {13, 79};

Axis<at::ScalarType> gradient_types() { return dtypes({at::kFloat, at::kBFloat16}); }

/// A backend from outside LibTorch need not have subgroups, or any dtype but fp32.
bool can_run_subgroups(Context& ctx, at::ScalarType dtype) {
  if (!ctx.backend_info().external) return true;
  exchange(ctx, dtype, {1, 1}, {}, Reduction::kSum, Need::kOptional, [&](Exchange& x) {
    std::vector<int> everyone(static_cast<size_t>(x.size()));
    std::iota(everyone.begin(), everyone.end(), 0);
    x.finish(ctx.subgroup(everyone)->all_reduce(x.in_place(x.block(x.rank()), x.reduced())));
  });
  return ctx.outcome().status != Status::kSkip;
}

using Groups = std::vector<std::vector<int>>;

// Each group's collectives reach its members and nobody else, with all of them in flight together.
void subgroups(Context& ctx, const Groups& groups, at::ScalarType dtype) {
  if (!can_run_subgroups(ctx, dtype)) return;
  const auto joined = transformed(groups, [&](const auto& ranks) { return ctx.subgroup(ranks); });
  std::deque<Exchange> exchanges;
  std::vector<Pending> pending;
  for (size_t i = 0; i < groups.size(); ++i) {
    auto& x = exchanges.emplace_back(ctx, dtype, kShard, Layouts{}, Reduction::kSum);
    if (joined[i] != nullptr)
      start_basic_collectives(x.within(*joined[i], fmt::format("{}", groups[i])),
                              joined[i]->size() - 1, pending);
  }
  for (const auto& one : pending) one.wait();
  for (auto& x : exchanges) x.check();
}
ASSAY_CASE(collectives, subgroups)
    .over(Axis<Groups>("groups",
                       {{"pair_and_one", {{0, 2}, {1}}, {.ranks = 3}},
                        {"overlapping", {{0, 1}, {1, 2}, {0, 2}, {0, 1, 2}}, {.ranks = 3}},
                        {"pairs", {{0, 3}, {1, 2}}, {.ranks = 4}}}),
          gradient_types())
    .run_if({.collective = "any"})
    .from(Level::kStandard);

// Hybrid sharding on a 2 x 2 mesh: a reduce-scatter along one dimension, an all-reduce along the
// other and an all-gather along the first give every rank the sum over all.
void mesh(Context& ctx, at::ScalarType dtype, int sharded) {
  if (!can_run_subgroups(ctx, dtype)) return;
  const auto lines = ctx.mesh({2, 2});
  const auto& shards = lines.at(static_cast<size_t>(sharded));
  const auto& replicas = lines.at(static_cast<size_t>(1 - sharded));
  exchange(ctx, dtype, kShard, {}, Reduction::kSum, Need::kOptional, [&](Exchange& x) {
    auto whole = x.reduced(0);
    const auto shard = x.output(x.reduced(shards.rank()));
    std::ranges::copy(x.reduced(1).values, std::back_inserter(whole.values));
    whole.shape.front() *= 2;
    shards
        .reduce_scatter_tensor(shard,
                               x.input(concatenated({x.block(x.rank(), 0), x.block(x.rank(), 1)})),
                               Reduction::kSum)
        .wait();
    replicas.all_reduce(shard).wait();
    x.finish(shards.all_gather_tensor(x.output(whole), shard));
  });
}
ASSAY_CASE(collectives, mesh)
    .over(gradient_types(), numbers<int>("sharded", {0, 1}))
    .run_if({.ranks = 4, .collective = "any"})
    .from(Level::kStandard);

// The input is this rank's part of the output.
void gather_in_place(Exchange& x) {
  const auto own = x.block(x.rank());
  const auto output = x.in_place(concatenated(x.per_rank([&](int owner) {
                                   return owner == x.rank() ? own : Array(own.shape, 1);
                                 })),
                                 exactly(concatenated(from_all(x))));
  x.finish(x.group().all_gather_tensor(output,
                                       output.chunk(x.size()).at(static_cast<size_t>(x.rank()))));
}

// The output is this rank's part of the input, whose other parts stay.
void scatter_in_place(Exchange& x) {
  auto after = x.own_blocks();
  after.at(static_cast<size_t>(x.rank())) =
      x.reduced(x.rank()).map([](const Approx& sum) { return sum.value; });
  const auto input = x.in_place(concatenated(x.own_blocks()), exactly(concatenated(after)));
  x.finish(x.group().reduce_scatter_tensor(input.chunk(x.size()).at(static_cast<size_t>(x.rank())),
                                           input, Reduction::kSum));
}

using Step = void (*)(Exchange&);

void in_place(Context& ctx, Step collective, at::ScalarType dtype, const Shape& shape,
              int /*ranks*/) {
  exchange(ctx, dtype, shape, {}, Reduction::kSum, Need::kOptional, collective);
}
ASSAY_CASE(collectives, in_place)
    .over(Axis<Step>("collective",
                     {{"all_gather", gather_in_place}, {"reduce_scatter", scatter_in_place}}),
          gradient_types(), Axis<Shape>("size", {{"small", kShard}, {"medium", {131, 521}}}),
          groups())
    .from(Level::kStandard)
    .sampled();

/// The eighths of a block that one rank sends to another.
using Routing = int64_t (*)(int from, int to);

Axis<Routing> routings() {
  return {
      "routing",
      {{"skewed", [](int from, int to) -> int64_t { return ((3 * from) + (5 * to * to) + 1) % 9; }},
       {"all_to_one", [](int, int to) -> int64_t { return to == 1 ? 8 : 0; }},
       {"one_sends_nothing",
        [](int from, int to) -> int64_t { return from == 0 ? 0 : 1 + (to % 8); }},
       {"none_stay", [](int from, int to) -> int64_t { return from == to ? 0 : 5; }},
       {"nothing", [](int, int) -> int64_t { return 0; }}}};
}

// Tokens go to their experts and come back, in splits that are uneven and often empty.
void expert_splits(Context& ctx, Routing routing, at::ScalarType dtype, int /*ranks*/) {
  exchange(ctx, dtype, {40, 67}, {}, {}, Need::kOptional, [&](Exchange& x) {
    const auto tokens = [&](int from, int to) {
      auto block = x.block(from, to);
      block.shape.front() = block.shape.front() * routing(from, to) / 8;
      block.values.resize(static_cast<size_t>(block.shape.front() * block.shape.back()));
      return block;
    };
    const auto rows = [](const auto& blocks) {
      return transformed(blocks, [](const Array& block) { return block.shape.front(); });
    };
    const auto sent = x.per_rank([&](int to) { return tokens(x.rank(), to); });
    const auto received = x.per_rank([&](int from) { return tokens(from, x.rank()); });
    const auto at_experts = x.output(exactly(concatenated(received)));
    x.group()
        .all_to_all_tensor(at_experts, x.input(concatenated(sent)), rows(received), rows(sent))
        .wait();
    x.finish(x.group().all_to_all_tensor(x.output(exactly(concatenated(sent))), at_experts,
                                         rows(sent), rows(received)));
  });
}
ASSAY_CASE(collectives, expert_splits)
    .over(routings(), dtypes({at::kBFloat16, at::kFloat, at::kLong}), groups())
    .from(Level::kStandard)
    .sampled();

}  // namespace
}  // namespace assay::collectives
