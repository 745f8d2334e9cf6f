#include <algorithm>

#include "fixtures/dtypes.h"
#include "harness/worker/case.h"

namespace assay {
namespace {

struct Operation {
  Reduction op;
  double (*combine)(double, double);
};

Axis<Operation> reductions() {
  return {"reduction",
          {{"sum", {Reduction::kSum, [](double a, double b) { return a + b; }}},
           {"product", {Reduction::kProduct, [](double a, double b) { return a * b; }}},
           {"min", {Reduction::kMin, [](double a, double b) { return std::min(a, b); }}},
           {"max", {Reduction::kMax, [](double a, double b) { return std::max(a, b); }}}}};
}

Axis<int64_t> sizes() {
  return {"elements",
          {{"0", 0},
           {"1", 1},
           {"1027", 1027},
           {"262147", 262147, {}, Level::kStandard},
           {"4194309", 4194309, {}, Level::kDeep}}};
}

// Every rank ends with the reduction of all ranks' data, which differs by rank and position. The
// inputs are whole numbers whose result every format holds, so one wrong bit shows.
void all_reduce(Context& ctx, const Operation& reduction, at::ScalarType dtype, int64_t size) {
  const int64_t largest = reduction.op == Reduction::kProduct ? 15 : 127;
  std::vector<Array> data;
  data.reserve(static_cast<size_t>(ctx.world_size()));
  for (int rank = 0; rank < ctx.world_size(); ++rank)
    data.push_back(ctx.random().integers({size}, -largest, largest));
  auto expected = data.front();
  for (size_t rank = 1; rank < data.size(); ++rank) {
    for (int64_t i = 0; i < size; ++i) expected[i] = reduction.combine(expected[i], data[rank][i]);
  }
  const auto tensor = ctx.input("input", data.at(static_cast<size_t>(ctx.rank())), dtype);

  ctx.communicator().all_reduce(tensor, reduction.op).wait();

  ctx.expect_close("result", tensor, exactly(expected));
}
ASSAY_CASE(collectives, all_reduce)
    .over(reductions(),
          dtypes({at::kFloat, at::kBFloat16, at::kHalf, at::kDouble, at::kInt, at::kLong}), sizes())
    .run_if({.ranks = 2, .collective = "any"});

}  // namespace
}  // namespace assay
