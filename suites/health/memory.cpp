// A test of the device's memory, through ordinary operators, so that it runs on any backend.
#include <algorithm>
#include <bit>

#include "fixtures/checks/bits.h"
#include "harness/worker/api/case.h"

namespace assay::health_suite {
namespace {

enum class Pattern : uint8_t { kWalkingBits, kAddresses, kRandom };
constexpr auto spellings(Pattern /*tag*/) { return spelled("walking_bits", "addresses", "random"); }

Axis<bool> shares() {
  return {"share", {{"small", false}, {"most", true, {.exclusive = true}, Level::kDeep}}};
}

int64_t bytes_to_test(Context& ctx, bool most) {
  constexpr int64_t kModest = 32 << 20;
  const int64_t free = ctx.backend().free_memory(ctx.device()).value_or(kModest);
  // The host's memory must also serve everything else.
  if (!ctx.is_accelerator()) return most ? free / 10 * 6 : std::min(kModest, free / 20);
  return most ? free / 10 * 9 : std::max(kModest, free / 20);
}

/// Every block holds these words, each under an exclusive or with the block's own salt.
at::Tensor base_words(Random& random, Pattern pattern, int64_t bytes, unsigned step) {
  auto base = random_words(random, bytes);
  uint32_t index = 0;
  for (int32_t& word : elements_of<int32_t>(base)) {
    if (pattern == Pattern::kWalkingBits)
      word = static_cast<int32_t>(std::rotl(1U, static_cast<int>((index + step) % 32)));
    if (pattern == Pattern::kAddresses) word = static_cast<int32_t>(index);
    ++index;
  }
  return base;
}

class MemoryTest {
 public:
  MemoryTest(Context& ctx, int64_t bytes)
      : ctx_(ctx), block_bytes_(ctx.is_accelerator() && bytes >= 1 << 28 ? 1 << 26 : 1 << 22) {
    const auto block = [&] {
      return at::empty({block_bytes_ / 4}, at::TensorOptions(ctx.device()).dtype(at::kInt));
    };
    base_ = block();
    wanted_ = block();
    while (blocks_.empty() || (std::ssize(blocks_) + 2) * block_bytes_ < bytes)
      blocks_.push_back(block());
  }

  /// Writes all blocks before it reads any, so that a write that lands in another block shows. The
  /// second pass has every bit the other way.
  bool run(Pattern pattern, unsigned step) {
    const auto base = base_words(ctx_.random(), pattern, block_bytes_, step);
    base_.copy_(base);
    std::vector<int32_t> salts;
    for (int64_t block = 0; block < std::ssize(blocks_); ++block) {
      // An address past 16 GiB has more bits than a word.
      const auto address = static_cast<uint64_t>(block * base.numel());
      const auto salt =
          pattern == Pattern::kRandom ? ctx_.random().bits() : address ^ (address >> 32U);
      salts.push_back(pattern == Pattern::kWalkingBits ? 0 : static_cast<int32_t>(salt));
    }
    for (const bool inverted : {false, true}) {
      if (inverted) std::ranges::transform(salts, salts.begin(), std::bit_not());
      for (size_t i = 0; i < blocks_.size(); ++i) at::bitwise_xor_out(blocks_[i], base_, salts[i]);
      for (size_t i = 0; i < blocks_.size(); ++i) {
        if (!check(i, base, salts[i])) return false;
      }
    }
    // A comparison that cannot fail would have passed anything.
    return ctx_.expect("the comparison sees a difference",
                       !same_bits(wanted_, at::bitwise_xor(wanted_, 1)));
  }

  [[nodiscard]] int64_t bytes() const { return std::ssize(blocks_) * block_bytes_; }

 private:
  /// The device compares. The host confirms the last block, and finds what is wrong with any.
  bool check(size_t index, const at::Tensor& base, int32_t salt) {
    at::bitwise_xor_out(wanted_, base_, salt);
    const bool same = same_bits(blocks_[index], wanted_);
    if (same && index + 1 < blocks_.size()) return ctx_.expect("memory", true);
    const auto right = base.clone();
    for (int32_t& word : elements_of<int32_t>(right)) word ^= salt;
    auto text = bit_difference(blocks_[index], right, static_cast<int64_t>(index) * block_bytes_);
    if (text.empty() && !same)
      text = "in the block that it was compared with: " + explain_difference(wanted_, right);
    return ctx_.expect("memory", text.empty(), text);
  }

  Context& ctx_;
  int64_t block_bytes_;
  at::Tensor base_;
  at::Tensor wanted_;
  std::vector<at::Tensor> blocks_;
};

// Every bit holds both values, beside neighbours of either value, and no two words share a cell.
void memory(Context& ctx, Pattern pattern, bool most) {
  if (most && !ctx.backend().free_memory(ctx.device()))
    return Context::skip("Unknown: the backend does not say how much memory is free");
  MemoryTest test(ctx, bytes_to_test(ctx, most));
  // Neighbouring words are each one step further, so even one step tries every line of the bus.
  const unsigned steps = pattern == Pattern::kWalkingBits && ctx.is_accelerator() ? 32 : 1;
  for (unsigned step = 0; step < steps; ++step) {
    if (!test.run(pattern, step)) return;
  }
  ctx.remark(fmt::format("{} MiB", test.bytes() / (1 << 20)));
}
ASSAY_CASE(health, memory).over(named_values<Pattern>("pattern"), shares());

}  // namespace
}  // namespace assay::health_suite
