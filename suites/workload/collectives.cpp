#include "suites/workload/collectives.h"

#include "harness/torch/dispatch/dtype_names.h"

namespace assay::replay {
namespace {

constexpr int64_t kSharePeriod = 1021;
/// Of more ranks, the others add zeros to an element, so that its bound stays narrow.
constexpr int kMostContributors = 8;

/// One tensor of a collective. It has one share, or one for each rank.
class Exchange {
 public:
  Exchange(Context& ctx, at::ScalarType dtype, int64_t share, Reduction reduction)
      : ctx_(ctx),
        dtype_(dtype),
        share_(share),
        reduction_(reduction),
        seed_(ctx.random().bits()) {}

  /// What `rank` has in its share number `piece`.
  [[nodiscard]] Array values(int rank, int piece) const {
    Random random(seed_, fmt::format("{} {}", rank, piece));
    const Shape period = {std::min(share_, kSharePeriod)};
    auto tile = at::isFloatingType(dtype_)
                    ? random.normal(period)
                    : random.integers(period, 0, dtype_ == at::kBool ? 1 : 15);
    const int turns = (ctx_.world_size() + kMostContributors - 1) / kMostContributors;
    for (int64_t i = 0; reduction_ != Reduction::kMin && i < tile.size(); ++i)
      tile[i] = (rank + i) % turns == 0 ? tile[i] : 0;
    return to_array(to_tensor(tile, dtype_));
  }

  /// This rank's first `pieces` shares, on its device.
  [[nodiscard]] at::Tensor own(int pieces) const {
    Tensors all;
    for (int piece = 0; piece < pieces; ++piece) {
      const auto tile =
          ctx_.input(fmt::format("share {}", piece), values(ctx_.rank(), piece), dtype_);
      all.push_back(tile.repeat({1 + (share_ / kSharePeriod)}).narrow(0, 0, share_));
    }
    return at::cat(all);
  }

  /// No rank has these values, so that an element that is not written shows.
  [[nodiscard]] at::Tensor blank(int pieces) const {
    return at::full({pieces * share_}, 77, at::dtype(dtype_).device(ctx_.device()));
  }

  [[nodiscard]] Expected reduced(int piece) const {
    const bool is_whole = !at::isFloatingType(dtype_);
    const auto& format = format_of(is_whole ? at::kDouble : dtype_);
    const int ranks = ctx_.world_size();
    auto extremes = exactly(values(0, piece));
    Grid<Sum> sums(extremes.shape, Sum(format.accumulator()));
    for (int rank = 0; rank < ranks; ++rank) {
      const auto theirs = values(rank, piece);
      for (int64_t i = 0; i < theirs.size(); ++i) {
        const auto x = held(theirs[i], format);
        sums[i] += reduction_ == Reduction::kAverage ? x / static_cast<double>(ranks) : x;
        extremes[i] =
            (reduction_ == Reduction::kMin ? min(extremes[i], x) : max(extremes[i], x)).value;
      }
    }
    if (reduction_ == Reduction::kMin || reduction_ == Reduction::kMax || dtype_ == at::kBool)
      return extremes;
    return sums.map([&](const Sum& sum) {
      const auto total = sum.total(format, std::min(ranks, kMostContributors) + 1);
      return is_whole ? Approx(std::round(total.value)) : total;
    });
  }

  void expect(const at::Tensor& tensor, int piece, Expected expected) const {
    const auto part = ctx_.during(fmt::format("share {}", piece));
    expect_tile(ctx_, "output", tensor.narrow(0, piece * share_, share_), std::move(expected));
  }

  /// Share number `rank` must be what that rank had in its share `piece`.
  void expect_gathered(const at::Tensor& tensor, int piece) const {
    for (int rank = 0; rank < ctx_.world_size(); ++rank)
      expect(tensor, rank, exactly(values(rank, piece)));
  }

 private:
  Context& ctx_;
  at::ScalarType dtype_;
  int64_t share_;
  Reduction reduction_;
  uint64_t seed_;
};

/// Nothing for one that has no reference.
std::optional<Reduction> reduction_of(const workload::Call& call) {
  const std::map<std::string, Reduction> known = {{"sum", Reduction::kSum},
                                                  {"avg", Reduction::kAverage},
                                                  {"min", Reduction::kMin},
                                                  {"max", Reduction::kMax}};
  const auto* argument = call.find("reduce");
  const auto found = known.find(argument == nullptr ? "sum" : argument->word.value_or(""));
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Exchange> exchanges_of(Context& ctx, const workload::Call& call, Reduction reduction) {
  const auto name = call.name();
  const auto* argument = call.find(name.starts_with("reduce_scatter") ? "output" : "input");
  TORCH_CHECK_VALUE(argument != nullptr, name, " lacks its tensors");
  const int64_t parts =
      name == "all_to_all_single" ? call.group.value_or(workload::ProcessGroup()).size : 1;
  std::vector<Exchange> all;
  for (const auto& value : argument->list.value_or(std::vector<workload::Value>{*argument})) {
    TORCH_CHECK_VALUE(value.tensor, name, " lacks a tensor");
    const auto spec = value.tensor.value_or(workload::TensorSpec());
    // Dtypes that the oracle lacks are only ever moved, as bytes are.
    const auto dtype = dtype_named(spec.dtype);
    const int64_t bytes = is_plain(dtype) ? 1 : static_cast<int64_t>(c10::elementSize(dtype));
    all.emplace_back(ctx, is_plain(dtype) ? dtype : at::kByte,
                     bytes * (spec.elements() + parts - 1) / parts, reduction);
  }
  return all;
}

Pending start(const Communicator& ranks, const std::string& name, const Tensors& outputs,
              const Tensors& inputs, Reduction reduction) {
  const auto& output = outputs.at(0);
  const auto& input = inputs.at(0);
  const bool one = inputs.size() == 1;
  if (name == "all_reduce")
    return one ? ranks.all_reduce(input, reduction) : ranks.all_reduce_coalesced(inputs, reduction);
  if (name == "all_gather_into_tensor")
    return one ? ranks.all_gather_tensor(output, input)
               : ranks.all_gather_coalesced(outputs, inputs);
  if (name == "reduce_scatter_tensor")
    return one ? ranks.reduce_scatter_tensor(output, input, reduction)
               : ranks.reduce_scatter_coalesced(outputs, inputs, reduction);
  TORCH_CHECK_VALUE(one, name, " takes one tensor");
  if (name == "reduce") return ranks.reduce(input, reduction, 0);
  if (name == "broadcast") return ranks.broadcast(input);
  if (name == "all_gather") return ranks.all_gather(output.chunk(ranks.size()), input);
  if (name == "reduce_scatter")
    return ranks.reduce_scatter(output, input.chunk(ranks.size()), reduction);
  if (name == "all_to_all_single") return ranks.all_to_all_tensor(output, input, {}, {});
  // Each even rank sends to the next, if there is one.
  if (ranks.rank() % 2 == 1) return ranks.receive(input, ranks.rank() - 1);
  return ranks.rank() + 1 < ranks.size() ? ranks.send(input, ranks.rank() + 1) : Pending([] {});
}

void verify(Context& ctx, const std::string& name, const Exchange& exchange,
            const at::Tensor& result) {
  const int rank = ctx.rank();
  if (name.starts_with("all_gather")) return exchange.expect_gathered(result, 0);
  if (name == "all_to_all_single") return exchange.expect_gathered(result, rank);
  if (name.starts_with("reduce_scatter")) return exchange.expect(result, 0, exchange.reduced(rank));
  if (name == "broadcast" || name == "send")
    return exchange.expect(result, 0,
                           exactly(exchange.values(name == "send" ? rank - (rank % 2) : 0, 0)));
  // Only the root has the result of `reduce`, and it tells the others.
  if (name == "reduce") ctx.communicator().broadcast(result).wait();
  exchange.expect(result, 0, exchange.reduced(0));
}

}  // namespace

std::optional<Runnable> check_collective(Context& ctx, const workload::Call& call) {
  const auto reduction = reduction_of(call);
  const auto is_empty = [](const workload::TensorSpec* tensor) { return tensor->elements() == 0; };
  if (!reduction || std::ranges::all_of(call.tensors(), is_empty)) {
    Context::skip(reduction ? "Unchecked: it has no elements"
                            : "Unchecked: there is no reference for its reduction here");
    return std::nullopt;
  }
  const auto name = call.name();
  const bool scatters = name.starts_with("reduce_scatter") || name == "all_to_all_single";
  const bool gathers = name.starts_with("all_gather") || name == "all_to_all_single";
  const auto all = exchanges_of(ctx, call, *reduction);
  const auto inputs = transformed(
      all, [&](const Exchange& own) { return own.own(scatters ? ctx.world_size() : 1); });
  auto outputs = !scatters && !gathers ? inputs : transformed(all, [&](const Exchange& own) {
    return own.blank(gathers ? ctx.world_size() : 1);
  });
  Runnable runnable{[=, ranks = ctx.communicator(), by = *reduction] {
    start(ranks, name, outputs, inputs, by).wait();
    return outputs;
  }};
  for (const auto& input : inputs) runnable.written.push_back({input, input.clone()});

  const auto reduce_one = [&](Reduction by) {
    return [&ctx, by] { ctx.communicator().all_reduce(at::ones({1}, ctx.device()), by).wait(); };
  };
  // Not every library can average.
  ctx.skip_if_refused(runnable.run, reduce_one(*reduction), reduce_one(Reduction::kSum));
  if (ctx.outcome().status == Status::kSkip) return std::nullopt;
  for (size_t i = 0; i < all.size(); ++i) verify(ctx, name, all[i], outputs[i]);
  return runnable;
}

}  // namespace assay::replay
