// Operators that read or write by indices along neighbouring dimensions, which never repeat.
#include "fixtures/operators/terms.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kIndexedPerCall = 1 << 18;

/// The tensors of indices, one for each dimension from `dim` on.
struct Indices {
  int64_t dim;
  std::vector<Input*> tensors;
};

/// A table, and the values that indices pick from it or put there.
struct Indexed {
  Shape table;  ///< The whole shapes, and their periods.
  Shape picked;
  Shape table_period;
  Shape picked_period;
  Array slices;        ///< The indices, with those of several dimensions as one.
  bool by_element;     ///< There is an index for each picked element, and not for each slice.
  int64_t extent = 1;  ///< How many slices the table has, and how many are picked.
  int64_t count = 1;
  int64_t inner = 1;  ///< The elements of the tile in the dimensions after them.

  /// Calls `take(place in the table, place among the picked)` for the whole tile.
  void each(const std::function<void(int64_t, int64_t)>& take) const {
    const int64_t elements = c10::multiply_integers(picked_period);
    for (int64_t i = 0; i < elements; ++i) {
      const int64_t slice = std::llround(slices[by_element ? i : i / inner % count]);
      take((((i / inner / count * extent) + slice) * inner) + (i % inner), i);
    }
  }
};

Indexed indexed(Replay& replay, const Shape& table, const Indices& indices, bool by_element,
                bool distinct) {
  const auto& given = indices.tensors.front()->shape();
  covers(!table.empty() && c10::multiply_integers(table) > 0 && c10::multiply_integers(given) > 0);
  const int64_t first = c10::maybe_wrap_dim(indices.dim, std::ssize(table));
  const int64_t end = first + std::ssize(indices.tensors);
  const auto dim = static_cast<size_t>(first);
  covers(end <= std::ssize(table) &&
         (by_element ? given.size() == table.size() : !distinct || given.size() == 1));
  const auto own = by_element ? Shape{given[dim]} : given;
  const auto with_indices = [&](Shape shape) {
    shape.insert(shape.erase(shape.begin() + first, shape.begin() + end), own.begin(), own.end());
    return shape;
  };
  Indexed all{.table = table,
              .picked = with_indices(table),
              .table_period = table,
              .by_element = by_element,
              .extent = c10::multiply_integers(table.begin() + first, table.begin() + end),
              .count = c10::multiply_integers(own)};
  covers(!by_element || given == all.picked);
  auto& period = all.table_period;
  std::fill(period.begin() + first, period.begin() + end, 1);
  period = replay.period(period, kIndexedPerCall / std::max(all.extent, all.count));
  std::copy(table.begin() + first, table.begin() + end, period.begin() + first);
  all.picked_period = with_indices(period);
  all.inner = c10::multiply_integers(period.begin() + end, period.end());

  all.slices = Array(by_element ? all.picked_period : own);
  // One tensor may serve for several dimensions, and then has what was drawn last.
  for (size_t k = indices.tensors.size(); k-- > 0;) {
    covers(indices.tensors[k]->shape() == given);
    replay.draw_indices(*indices.tensors[k], all.slices.shape, table[dim + k], {},
                        distinct && k == 0 ? std::optional(by_element ? dim : 0) : std::nullopt);
  }
  for (size_t k = 0; k < indices.tensors.size(); ++k) {
    const auto& drawn = indices.tensors[k]->values();
    covers(std::ranges::max(drawn.values) < static_cast<double>(table[dim + k]));
    for (int64_t i = 0; i < drawn.size(); ++i)
      all.slices[i] = (all.slices[i] * static_cast<double>(table[dim + k])) + drawn[i];
  }
  return all;
}

Indices indices_of(Replay& replay) {
  if (replay.find("index") != nullptr) return {replay.integer("dim"), {&replay.input("index")}};
  // As in `x[:, rows, columns]`.
  auto all = replay.inputs("indices");
  while (!all.empty() && all.back() == nullptr) all.pop_back();
  const auto first = std::ranges::find_if(all, [](const Input* own) { return own != nullptr; });
  covers(first != all.end() && std::find(first, all.end(), nullptr) == all.end());
  return {first - all.begin(), {first, all.end()}};
}

Verification check_picking(Replay& replay) {
  const auto name = replay.call.name();
  auto& table = replay.input(name == "embedding" ? "weight" : "self");
  const auto indices = indices_of(replay);
  covers(name != "index_select" || indices.tensors.front()->shape().size() == 1);
  const auto all = indexed(replay, table.shape(), indices, name == "gather", false);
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
  const auto all = indexed(replay, table.shape(), indices_of(replay), by_element, !adds);
  auto* source = replay.find(puts ? "values" : by_element ? "src" : "source");
  const double number = source == nullptr ? as_element(replay.number("value"), table.dtype) : 0;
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
  const auto all = indexed(replay, {replay.integer("num_weights"), incoming.size(-1)},
                           indices_of(replay), false, false);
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
