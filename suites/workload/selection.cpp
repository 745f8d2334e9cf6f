// Operators that choose elements along a dimension, and say where those were. Of equal elements a
// kernel may choose any, so the indices are checked by what they point to.
#include "fixtures/operators/lanes.h"
#include "harness/torch/dispatch/operator_trace.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kSortedPerCall = 1 << 18;

/// The first `count` of each lane, once it is sorted.
Expected first_of_sorted(const Array& tile, size_t dim, int64_t count, bool descending) {
  const ops::Lanes lanes(tile.shape, static_cast<int64_t>(dim));
  auto shape = tile.shape;
  shape[dim] = count;
  const ops::Lanes chosen(shape, lanes.dim);
  Expected expected(shape);
  std::vector<double> lane(static_cast<size_t>(lanes.length));
  for (int64_t n = 0; n < lanes.count; ++n) {
    for (int64_t i = 0; double& x : lane) x = tile[lanes.at(n, i++)];
    descending ? std::ranges::sort(lane, std::greater()) : std::ranges::sort(lane);
    for (int64_t i = 0; i < count; ++i) expected[chosen.at(n, i)] = lane[static_cast<size_t>(i)];
  }
  return expected;
}

}  // namespace

Verification check_selection(Replay& replay) {
  const auto name = replay.call.name();
  auto& input = replay.input("self");
  covers(!input.shape().empty() && input.spec->elements() > 0);
  const size_t dim = input.wrapped(replay.integer("dim"));
  const bool takes_one = name != "topk" && name != "sort";
  const bool descending = takes_one
                              ? name.ends_with("max")
                              : replay.integer(name == "sort" ? "descending" : "largest") != 0;
  auto shape = input.shape();
  shape[dim] = 1;
  auto period = replay.period(shape, kSortedPerCall / input.shape()[dim]);
  period[dim] = input.shape()[dim];
  shape[dim] = takes_one ? 1 : name == "sort" ? period[dim] : replay.integer("k");
  covers(std::ranges::none_of(replay.draw(input, period).values,
                              [](double x) { return std::isnan(x); }));

  return [=, &replay, &input](const Tensors& results) {
    const Unobserved unobserved;
    const auto along = static_cast<int64_t>(dim);
    const auto expected = first_of_sorted(input.values(), dim, shape[dim], descending);
    const auto expect = [&](const char* check, const at::Tensor& chosen) {
      const bool is_sorted = replay.find_number("sorted").value_or(1) != 0;
      replay.expect(check, is_sorted ? chosen : std::get<0>(chosen.sort(along, descending)), shape,
                    expected);
    };
    const auto with_dim = [&](const at::Tensor& result) {
      return result.dim() < std::ssize(shape) ? on_host(result).unsqueeze(along) : on_host(result);
    };
    if (results.size() > 1) expect("output", with_dim(results.front()));
    const auto indices = with_dim(results.back());
    const bool are_valid = indices.ge(0).logical_and(indices.lt(period[dim])).all().item<bool>() &&
                           std::get<0>(indices.sort(along)).diff(1, along).gt(0).all().item<bool>();
    if (replay.ctx.expect("indices", are_valid, "some are out of range, or repeated"))
      expect("the elements at the indices", on_host(input.tensor).gather(along, indices));
  };
}

namespace {

const CheckerRegistration kSelection({{"topk sort argmax argmin", check_selection}});

}  // namespace
}  // namespace assay::replay
