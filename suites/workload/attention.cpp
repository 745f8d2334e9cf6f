// Attention and its backward pass. Samples and heads repeat. Of a long sequence, only every so many
// queries are checked and have an incoming gradient, so that each block of a kernel has some.
#include "fixtures/operators/aten_call.h"
#include "fixtures/operators/attention_kernels.h"
#include "fixtures/operators/attention_reference.h"
#include "harness/torch/compat/quiet_warnings.h"
#include "harness/torch/dispatch/operator_trace.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kScoresPerCall = 1 << 20;
/// Up to a length of about 8,000, no two checked queries are further apart than this.
constexpr int64_t kWidestGap = 31;
constexpr int64_t kMostScoresPerHead = 1 << 21;
constexpr int64_t kMaskElements = 1 << 14;

struct AttentionTile {
  int64_t batch;
  int64_t key_heads;
  int64_t heads_per_key;
  int64_t gap;  ///< Between the checked queries, the last of which is the sequence's last.
};

AttentionTile attention_tile(Replay& replay, const Input& query, const Input& key) {
  const int64_t heads_per_key = query.size(1) / key.size(1);
  const int64_t scores = query.size(2) * key.size(2);
  auto period =
      replay.period({query.size(0), key.size(1)}, kScoresPerCall / (scores * heads_per_key));
  const auto needed_gap = [&] {
    return 1 + ((period[0] * period[1] * heads_per_key * scores - 1) / kScoresPerCall);
  };
  if (replay.has_real_values()) return {period[0], period[1], heads_per_key, 1};
  // Then only the heads differ in one round, and only the samples in another.
  if (needed_gap() > kWidestGap && period[0] > 1 && period[1] > 1) {
    replay.rounds = 2;
    period[replay.round == 0 ? 0 : 1] = 1;
  }
  const int64_t gap = std::max(std::min(needed_gap(), kWidestGap), scores / kMostScoresPerHead);
  return {period[0], period[1], heads_per_key, gap == 1 ? 1 : gap + 1 - (gap % 2)};
}

/// It hides a quarter of the keys, but never the first.
void draw_mask(Replay& replay, Input& mask, const AttentionTile& tile) {
  covers(mask.shape().size() >= 2 && mask.shape().size() <= 4);
  auto period = replay.period({mask.size(-2), mask.size(-1)}, kMaskElements);
  for (const int64_t extent : {tile.key_heads * tile.heads_per_key, tile.batch}) {
    if (const auto rank = std::ssize(period); rank < std::ssize(mask.shape()))
      period.insert(period.begin(), std::min(extent, mask.size(-rank - 1)));
  }
  Array values(period);
  for (int64_t i = 0; i < values.size(); ++i) {
    const bool hides = i % period.back() != 0 && replay.ctx.random().integer(0, 3) == 0;
    values[i] = mask.is_floating() ? (hides ? -HUGE_VAL : replay.ctx.random().uniform(-1, 1))
                                   : (hides ? 0 : 1);
  }
  const auto& kept = replay.fill(mask, std::move(values));
  // Kernels disagree on a row that real values hide altogether by a finite number.
  for (int64_t start = 0; start < kept.size(); start += kept.shape.back()) {
    const double highest = *std::max_element(&kept[start], &kept[start] + kept.shape.back());
    covers(highest > -1e4 || highest == -HUGE_VAL);
  }
}

/// Only the checked queries have one.
void draw_gradient(Replay& replay, Input& incoming, const Shape& period, int64_t first,
                   int64_t gap) {
  covers(gap == 1 || incoming.spec->strides[2] != 0);
  auto values = replay.draw(incoming, period);
  if (gap == 1) return;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (i / period[3] % period[2] % gap != first) values[i] = 0;
  }
  replay.fill(incoming, std::move(values));
}

/// What the mask, or causality, adds to the scores of the checked queries.
Array added_to_scores(const Input* mask, bool causal, const Shape& shape, int64_t first,
                      int64_t gap) {
  Array added(shape);
  Shape position(shape.size());
  for (double& value : added.values) {
    auto own = position;
    own[2] = first + (gap * position[2]);
    const double given = mask == nullptr ? 0 : repeated_at(mask->values(), own);
    const bool is_hidden =
        (causal && own[3] > own[2]) || (mask != nullptr && !mask->is_floating() && given == 0);
    value = is_hidden ? -HUGE_VAL : mask != nullptr && mask->is_floating() ? given : 0;
    advance(position, shape);
  }
  return added;
}

Array checked_rows(const Array& tile, int64_t first, int64_t gap) {
  const Unobserved unobserved;
  return to_array(to_tensor(tile, at::kDouble).slice(2, first, std::nullopt, gap));
}

std::string kernel_of(Replay& replay) try {
  const QuietWarnings quiet;
  const Unobserved unobserved;
  const int64_t chosen = ops::call_aten_for_number(
      "_fused_sdp_choice", replay.arguments(&Input::tensor, replay.ctx.device()));
  const auto* kernel = std::ranges::find(
      ops::kAttentionKernels, static_cast<at::SDPBackend>(chosen), &ops::AttentionKernel::number);
  return kernel == ops::kAttentionKernels.end() ? ops::kPlainKernel : kernel->name;
} catch (const c10::Error&) {
  // The backend has no choice to make.
  return ops::kPlainKernel;
}

Verification check_attention(Replay& replay) {
  auto& query = replay.input("query");
  auto& key = replay.input("key");
  auto& value = replay.input("value");
  covers(query.shape().size() == 4 && key.shape().size() == 4 && key.shape() == value.shape() &&
         query.spec->elements() > 0 && key.spec->elements() > 0 && query.size(0) == key.size(0) &&
         query.size(1) % key.size(1) == 0 && query.is_floating());
  replay.set("dropout_p", {.real = 0});
  replay.set("enable_gqa", {.flag = query.size(1) != key.size(1)});
  const auto tile = attention_tile(replay, query, key);
  const int64_t heads = tile.key_heads * tile.heads_per_key;
  const int64_t first = (query.size(2) - 1) % tile.gap;
  const Shape period = {tile.batch, heads, query.size(2), query.size(3)};
  replay.draw(query, period);
  for (auto* own : {&key, &value})
    replay.draw(*own, {tile.batch, tile.key_heads, key.size(2), key.size(3)});
  auto* mask = replay.find("attn_mask");
  if (mask != nullptr) draw_mask(replay, *mask, tile);
  auto* incoming = replay.call.backward ? &replay.input(workload::kGradient) : nullptr;
  const bool learns_mask = replay.call.find(workload::kMaskGradient) != nullptr;
  covers(!learns_mask ||
         (incoming != nullptr && mask != nullptr && mask->is_floating() &&
          mask->shape() == Shape{query.size(0), query.size(1), query.size(2), key.size(2)}));
  covers(incoming == nullptr || incoming->shape() == query.shape());
  if (incoming != nullptr) draw_gradient(replay, *incoming, period, first, tile.gap);

  return [=, &replay, &query, &key, &value](const Tensors& results) {
    const auto queries = checked_rows(query.values(), first, tile.gap);
    const int64_t rows = queries.shape[2];
    const ops::Attention attention{.heads = tile.batch * heads,
                                   .queries = rows,
                                   .keys = key.size(2),
                                   .width = key.size(3),
                                   .heads_per_key = tile.heads_per_key,
                                   .scale = replay.find_number("scale").value_or(
                                       1 / std::sqrt(static_cast<double>(key.size(3)))),
                                   .additive = true,
                                   .learns_mask = learns_mask};
    const Shape scores = {mask == nullptr ? 1 : tile.batch, mask == nullptr ? 1 : heads, rows,
                          key.size(2)};
    const auto gradient =
        incoming == nullptr ? Array() : checked_rows(incoming->values(), first, tile.gap);
    auto r = replay.solve(
        query.dtype,
        {queries, key.values(), value.values(),
         added_to_scores(mask, replay.integer("is_causal") != 0, scores, first, tile.gap)},
        queries.shape, [&](ops::Reference& own) { attention.by_matrices(own); },
        ops::Library::kAttention, incoming == nullptr ? nullptr : &gradient);

    const auto kernel = kernel_of(replay);
    replay.ctx.note_attention_kernel(kernel);
    const auto expect_rows = [&](const std::string& name, size_t result, Expected expected) {
      std::optional<Context::Part> part;
      if (tile.gap > 1)
        part.emplace(replay.ctx, fmt::format("of the queries {}::{}", first, tile.gap));
      const Shape shape = {query.size(0), query.size(1), rows, expected.shape.back()};
      replay.expect(name + " by " + kernel,
                    results.at(result).slice(2, first, std::nullopt, tile.gap), shape,
                    std::move(expected));
    };
    if (incoming == nullptr) return expect_rows("output", 0, std::move(r.output));
    expect_rows("gradient of query", 0, std::move(r.gradients[0]));
    if (learns_mask) expect_rows("gradient of attn_mask", 3, std::move(r.gradients[3]));
    replay.expect("gradient of key by " + kernel, results.at(1), key.shape(),
                  std::move(r.gradients[1]));
    replay.expect("gradient of value by " + kernel, results.at(2), key.shape(),
                  std::move(r.gradients[2]));
  };
}

const CheckerRegistration kAttention(
    {{"scaled_dot_product_attention scaled_dot_product_attention_backward", check_attention}});

}  // namespace
}  // namespace assay::replay
