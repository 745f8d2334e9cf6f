#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fixtures/checks/bits.h"
#include "harness/oracle/tiles.h"
#include "harness/workload/portable.h"

namespace assay {
namespace {

TEST(Tiles, AnyOneWrongElementShowsWhereItIsInAnyLayout) {
  Random random(0, "tiles");
  for (int trial = 0; trial < 200; ++trial) {
    const Shape shape = {random.integer(1, 9), random.integer(1, 40), random.integer(1, 40)};
    const auto period = period_within(shape, random.integer(1, 500));
    const auto tile = random.integers(period, -99, 99);
    const auto rows = to_tensor(window_of(tile, shape), at::kFloat);
    const auto tensor = trial % 2 == 0 ? rows : rows.transpose(0, 2).contiguous().transpose(0, 2);
    ASSERT_EQ(compare_repeated(tensor, exactly(tile)).mismatch, "");

    const auto place = position_of(random.integer(0, tensor.numel() - 1), shape);
    tensor[place[0]][place[1]][place[2]].fill_(trial % 3 == 0 ? NAN : 100);
    const auto found = compare_repeated(tensor, exactly(tile));
    ASSERT_EQ(found.worst, place);
    ASSERT_THAT(found.mismatch, testing::StartsWith("1 of "));
    const auto counts = multiplicities(shape, period, {0, 1, 2});
    ASSERT_EQ(to_tensor(counts, at::kLong).sum().item<int64_t>(), tensor.numel());
  }
}

TEST(Tiles, NoPeriodDividesAPowerOfTwo) {
  for (const int64_t most : {1, 100, 10'000}) {
    for (const int64_t period : period_within({1024, 4096}, most)) EXPECT_NE(4096 % period, 0);
  }
}

TEST(Checksum, TwoFlipsOfOneBitNeverCancel) {
  Random random(0, "checksum");
  const auto words = random_words(random, int64_t{8} * 2000).view(at::kLong);
  const auto first = checksum_of({words}, at::kCPU).item<int64_t>();
  for (int trial = 0; trial < 2000; ++trial) {
    const auto other = words.clone();
    const int64_t place = random.integer(0, 1400);
    // Neighbours, or in one column.
    for (const int64_t i : {place, place + (trial % 3 == 0 ? 509 : random.integer(1, 40))})
      other.mutable_data_ptr<int64_t>()[i] ^=
          static_cast<int64_t>(uint64_t{1} << (static_cast<unsigned>(trial) % 64U));
    ASSERT_NE(checksum_of({other}, at::kCPU).item<int64_t>(), first) << trial;
  }
}

workload::Argument image(const char* name, int storage, std::vector<int64_t> shape = {2, 4, 8, 8}) {
  std::vector<int64_t> strides(shape.size(), 1);
  return {{.tensor = workload::TensorSpec{"bf16", std::move(shape), std::move(strides), storage}},
          name};
}

TEST(Portable, EveryBackendsAttentionIsOneCall) {
  const workload::Call cpu{
      .operation = "aten::_scaled_dot_product_flash_attention_for_cpu_backward",
      .arguments = {image("grad_out", 0),
                    image("query", 1),
                    image("key", 2),
                    image("value", 3),
                    image("out", 4),
                    {{.flag = true}, "is_causal"}}};
  const workload::Call cuda{.operation = "aten::_scaled_dot_product_efficient_attention_backward",
                            .arguments = {image("grad_out_", 7),
                                          image("query", 5),
                                          image("key", 6),
                                          image("value", 8),
                                          {{}, "attn_bias"},
                                          image("philox_seed", 9),
                                          {{.flag = true}, "is_causal"}}};
  EXPECT_EQ(id_of(portable(cpu)), id_of(portable(cuda)));
  EXPECT_EQ(portable(cuda).name(), "scaled_dot_product_attention_backward");
}

}  // namespace
}  // namespace assay
