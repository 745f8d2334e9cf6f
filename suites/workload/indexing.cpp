// Operators that read or write by indices along one dimension, which never repeats.
#include "fixtures/operators/terms.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kIndexedPerCall = 1 << 18;

/// A table whose dimension `dim` is indexed, and the values that the indices pick or put there.
struct Indexed {
  Shape table;  ///< The whole shapes, and their periods.
  Shape picked;
  Shape table_period;
  Shape picked_period;
  size_t dim;
  const Input* indices;
  bool by_element;  ///< There is an index for each picked element, and not for each slice.

  /// Calls `take(place in the table, place among the picked)` for the whole tile.
  void each(const std::function<void(int64_t, int64_t)>& take) const {
    const auto& all = indices->values();
    const int64_t inner = c10::multiply_integers(
        table_period.begin() + static_cast<ptrdiff_t>(dim) + 1, table_period.end());
    const int64_t count = by_element ? picked_period[dim] : all.size();
    for (int64_t i = 0; i < c10::multiply_integers(picked_period); ++i) {
      const int64_t index = std::llround(all[by_element ? i : i / inner % count]);
      take((((i / inner / count * table_period[dim]) + index) * inner) + (i % inner), i);
    }
  }
};

Indexed indexed(Replay& replay, const Shape& table, int64_t along, Input& indices, bool by_element,
                bool distinct) {
  covers(!table.empty() && c10::multiply_integers(table) > 0 && indices.spec->elements() > 0);
  const auto dim = static_cast<size_t>(c10::maybe_wrap_dim(along, std::ssize(table)));
  covers(!by_element || indices.shape().size() == table.size());
  const auto own = by_element ? Shape{indices.shape()[dim]} : indices.shape();
  const auto with_indices = [&](Shape shape) {
    const auto place = shape.erase(shape.begin() + static_cast<ptrdiff_t>(dim));
    shape.insert(place, own.begin(), own.end());
    return shape;
  };
  auto period = table;
  period[dim] = 1;
  period =
      replay.period(period, kIndexedPerCall / std::max(table[dim], c10::multiply_integers(own)));
  period[dim] = table[dim];
  Indexed all{table, with_indices(table), period, with_indices(period), dim, &indices, by_element};
  covers((!by_element || indices.shape() == all.picked) &&
         (by_element || !distinct || own.size() == 1));
  replay.draw_indices(indices, by_element ? all.picked_period : own, table[dim], {},
                      distinct ? std::optional<size_t>(by_element ? dim : 0) : std::nullopt);
  return all;
}

/// The dimension and the tensor of `x[:, :, indices]`.
std::pair<int64_t, Input*> only_index(Replay& replay) {
  const auto all = replay.inputs("indices");
  const auto found = std::ranges::find_if(all, [](const Input* own) { return own != nullptr; });
  covers(std::ranges::count(all, nullptr) + 1 == std::ssize(all));
  return {found - all.begin(), *found};
}

Verification check_picking(Replay& replay) {
  const auto name = replay.call.name();
  auto& table = replay.input(name == "embedding" ? "weight" : "self");
  const auto [dim, indices] = name == "index" ? only_index(replay)
                              : name == "embedding"
                                  ? std::pair(int64_t{0}, &replay.input("indices"))
                                  : std::pair(replay.integer("dim"), &replay.input("index"));
  covers(name != "index_select" || indices->shape().size() == 1);
  const auto all = indexed(replay, table.shape(), dim, *indices, name == "gather", false);
  replay.draw(table, all.table_period);
  return [=, &replay, &table](const Tensors& results) {
    Expected expected(all.picked_period);
    all.each([&](int64_t from, int64_t to) { expected[to] = table.values()[from]; });
    replay.expect("output", results.at(0), all.picked, std::move(expected));
  };
}

/// Operand 0 is the table and 1 the values. Scattered additions are by definition made in the
/// tensor.
Expected added_up(const Replay& replay, const Indexed& all, at::ScalarType dtype,
                  std::vector<Array> operands, double factor, int64_t roundings,
                  int64_t skipped_row = -1) {
  const int64_t width = c10::multiply_integers(all.table_period) / all.table_period[0];
  const auto list = [&](ops::Terms& terms) {
    for (int64_t i = 0; i < terms.reference().inputs[0].size(); ++i) terms.add(i, {0, i});
    all.each([&](int64_t to, int64_t from) {
      if (to / width != skipped_row) terms.add(to, {1, from}, factor);
    });
  };
  const bool is_whole = !at::isFloatingType(dtype);
  auto sums = replay
                  .solve(is_whole ? at::kDouble : dtype, std::move(operands), all.table_period,
                         ops::sum_of(list, {roundings}))
                  .output;
  return is_whole ? sums.map([](const Approx& x) { return Approx(x.value); }) : sums;
}

Verification check_putting(Replay& replay) {
  const auto name = replay.call.name();
  auto& table = replay.input("self");
  const bool by_element = name.starts_with("scatter");
  const bool puts = name.find("index_put") != std::string::npos;
  const bool adds =
      puts ? replay.integer("accumulate") != 0 : name.find("_add") != std::string::npos;
  covers(replay.call.find("reduce") == nullptr &&
         (!adds || table.is_floating() || table.dtype == at::kLong));
  const auto [dim, indices] =
      puts ? only_index(replay) : std::pair(replay.integer("dim"), &replay.input("index"));
  const auto all = indexed(replay, table.shape(), dim, *indices, by_element, !adds);
  auto* source = replay.find(puts ? "values" : by_element ? "src" : "source");
  const double number = source == nullptr ? replay.number("value") : 0;
  // Which of two values for one place wins is open.
  covers(adds || source == nullptr || !replay.has_real_values());
  covers(source == nullptr || puts || source->shape() == all.picked);
  replay.draw(table, all.table_period);
  if (source != nullptr) replay.draw(*source, all.picked_period);

  return [=, &replay, &table](const Tensors& results) {
    const auto values = source == nullptr ? Array(all.picked_period, number)
                                          : window_of(source->values(), all.picked_period);
    auto expected = exactly(table.values());
    if (adds) {
      expected =
          added_up(replay, all, table.dtype, {table.values(), values},
                   replay.find_number("alpha").value_or(1), ops::PartialRoundings::kEveryTermTwice);
    } else {
      all.each([&](int64_t to, int64_t from) { expected[to] = values[from]; });
    }
    replay.expect("output", results.at(0), all.table, std::move(expected));
  };
}

Verification check_embedding_backward(Replay& replay) {
  auto& incoming = replay.input("grad_output");
  covers(replay.integer("scale_grad_by_freq") == 0 && !incoming.shape().empty());
  const auto all = indexed(replay, {replay.integer("num_weights"), incoming.size(-1)}, 0,
                           replay.input("indices"), false, false);
  covers(incoming.shape() == all.picked);
  replay.draw(incoming, all.picked_period);
  return [=, &replay, &incoming](const Tensors& results) {
    replay.expect("gradient of weight", results.at(0), all.table,
                  added_up(replay, all, incoming.dtype, {Array({0}), incoming.values()}, 1, 0,
                           replay.integer("padding_idx")));
  };
}

const CheckerRegistration kIndexing(
    {{"embedding index_select index gather", check_picking},
     {"index_add index_add_ index_copy index_copy_ index_put index_put_ _index_put_impl_ scatter "
      "scatter_ scatter_add scatter_add_",
      check_putting},
     {"embedding_dense_backward", check_embedding_backward}});

}  // namespace
}  // namespace assay::replay
