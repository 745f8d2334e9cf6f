#include "suites/collectives/exchange.h"

#include <algorithm>
#include <bit>

#include "fixtures/axes/dtypes.h"

namespace assay::collectives {
namespace {

constexpr int64_t kLargeRows = 2051;

/// Hardly any result holds it, so an element that a collective leaves unwritten shows.
double unwritten_in(at::ScalarType dtype) { return dtype == at::kByte ? 255 : -127; }

/// The dtype, and the float64 of the reference, hold every whole number up to this one.
int64_t largest_whole(at::ScalarType dtype) {
  constexpr int kMostBits = 52;
  if (dtype == at::kByte) return 254;
  if (dtype == at::kInt) return INT32_MAX;
  const int bits = dtype == at::kLong ? kMostBits : std::min(kMostBits, format_of(dtype).precision);
  return (int64_t{1} << static_cast<unsigned>(bits)) - 1;
}

double combine(Reduction reduction, double a, double b) {
  const auto bits = [](double value) { return static_cast<uint64_t>(std::abs(value)); };
  switch (reduction) {
    case Reduction::kProduct:
      return a * b;
    case Reduction::kMin:
      return std::min(a, b);
    case Reduction::kMax:
      return std::max(a, b);
    case Reduction::kAnd:
      return static_cast<double>(bits(a) & bits(b));
    case Reduction::kOr:
      return static_cast<double>(bits(a) | bits(b));
    case Reduction::kXor:
      return static_cast<double>(bits(a) ^ bits(b));
    default:
      return a + b;
  }
}

}  // namespace

bool Layouts::is_dense() const {
  const auto dense = [](Layout layout) {
    return layout == Layout::kContiguous || layout == Layout::kOffset;
  };
  return dense(input) && dense(output);
}

Axis<Reduction> reductions() {
  using enum Reduction;
  return {"reduction",
          {{"sum", kSum},
           {"product", kProduct},
           {"min", kMin},
           {"max", kMax},
           {"avg", kAverage},
           {"and", kAnd},
           {"or", kOr},
           {"xor", kXor}}};
}

Axis<at::ScalarType> element_types() {
  return dtypes(
      {at::kFloat, at::kBFloat16, at::kHalf, at::kDouble, at::kInt, at::kLong, at::kByte});
}

Axis<Shape> sizes() {
  return {"size",
          {{"empty", {0, 3}},
           {"one", {1, 1}},
           {"small", {13, 79}},
           {"medium", {131, 521}, {}, Level::kStandard, Reach::kCostly},
           {"large", {kLargeRows, 4099}, {}, Level::kDeep, Reach::kCostly}}};
}

Axis<Layouts> layouts_in_place() {
  std::vector<Axis<Layouts>::Entry> entries;
  for (const auto layout :
       {Layout::kContiguous, Layout::kOffset, Layout::kTransposed, Layout::kStrided}) {
    entries.push_back({std::string(name_of(layout)), {layout, layout}});
  }
  entries.push_back({"one_rank_transposed",
                     {Layout::kTransposed, Layout::kTransposed, true},
                     {},
                     Level::kStandard});
  return {"layout", entries};
}

Axis<Layouts> layouts() {
  std::vector<Axis<Layouts>::Entry> entries = {{"contiguous", {}}};
  for (const auto layout : {Layout::kOffset, Layout::kTransposed, Layout::kStrided}) {
    entries.push_back({fmt::format("input_{}", name_of(layout)), {.input = layout}});
    entries.push_back({fmt::format("output_{}", name_of(layout)), {.output = layout}});
  }
  entries.push_back({"one_rank_transposed",
                     {Layout::kTransposed, Layout::kTransposed, true},
                     {},
                     Level::kStandard});
  return {"layout", entries};
}

Axis<int> groups() {
  return {"ranks",
          {{"2", 2, {.ranks = 2, .collective = "any"}},
           {"3", 3, {.ranks = 3, .collective = "any"}},
           {"all", 0, {.rank_per_device = true, .collective = "any"}}}};
}

Axis<double> roots() { return {"root", {{"first", 0}, {"middle", 0.5}, {"last", 1}}}; }

bool suits(Reduction reduction, at::ScalarType dtype) {
  if (reduction >= Reduction::kAnd) return !at::isFloatingType(dtype);
  return reduction != Reduction::kAverage || at::isFloatingType(dtype);
}

bool is_worthwhile(at::ScalarType dtype, const Shape& shape, const Layouts& layout) {
  return shape.front() != kLargeRows ||
         (dtype == at::kFloat && layout.input == Layout::kContiguous &&
          layout.output == Layout::kContiguous);
}

Exchange::Exchange(Context& ctx, at::ScalarType dtype, Shape shape, const Layouts& layout,
                   std::optional<Reduction> reduction)
    : ctx_(&ctx),
      dtype_(dtype),
      shape_(std::move(shape)),
      layout_(layout),
      reduction_(reduction),
      seed_(ctx.random().bits()) {}

Array Exchange::block(int owner, int part) const {
  Random random(seed_, fmt::format("{} {}", owner, part));
  const bool adds = reduction_ == Reduction::kSum || reduction_ == Reduction::kAverage;
  const int64_t whole = largest_whole(dtype_);
  const int64_t largest = adds ? std::max<int64_t>(1, whole / size()) : whole;
  const bool is_signed = dtype_ != at::kByte && reduction_ < Reduction::kAnd;
  // In a large job the ranks take turns, so that a sum stays exact in a narrow dtype.
  const int64_t turns = adds ? (size() + whole - 1) / whole : 1;
  Array values(shape_);
  // One draw gives the magnitude, from the upper bits of a product, and the sign.
  __extension__ using Wide = unsigned __int128;
  const auto choices = static_cast<uint64_t>(largest + 1);
  const uint64_t sign_bit = is_signed ? 1 : 0;
  for (int64_t i = (turns - (owner % turns)) % turns, count = values.size(); i < count;
       i += turns) {
    const uint64_t bits = random.bits();
    const auto magnitude = static_cast<int64_t>((Wide{bits} * choices) >> 64U);
    values[i] = static_cast<double>(magnitude * (1 - (2 * static_cast<int64_t>(bits & sign_bit))));
  }
  if (reduction_ != Reduction::kProduct) return values;
  // At each position two ranks hold a factor of up to 11, and the others only a sign.
  for (int64_t i = 0; i < values.size(); ++i) {
    const double sign = is_signed ? random.sign() : 1;
    values[i] = sign * static_cast<double>((i + owner) % size() < 2 ? random.integer(2, 11) : 1);
  }
  return values;
}

Expected Exchange::reduced(int part) const {
  const auto reduction = reduction_.value_or(Reduction::kSum);
  auto result = block(0, part);
  auto magnitudes = result.map([](double value) { return std::abs(value); });
  for (int owner = 1; owner < size(); ++owner) {
    const auto values = block(owner, part);
    for (int64_t i = 0; i < result.size(); ++i) {
      result[i] = combine(reduction, result[i], values[i]);
      magnitudes[i] += std::abs(values[i]);
    }
  }
  auto expected = exactly(result);
  if (reduction != Reduction::kAverage) return expected;
  // NCCL multiplies by a rounded 1/N first, and then rounds at every hop.
  const double roundings = std::has_single_bit(static_cast<unsigned>(size())) ? 0 : size() + 2;
  for (int64_t i = 0; i < result.size(); ++i) {
    expected[i] = {result[i] / size(),
                   roundings * format_of(dtype_).roundoff * magnitudes[i] / size()};
  }
  return expected;
}

std::vector<Array> Exchange::per_rank(const std::function<Array(int)>& of) const {
  std::vector<Array> blocks;
  blocks.reserve(static_cast<size_t>(size()));
  for (int peer = 0; peer < size(); ++peer) blocks.push_back(of(peer));
  return blocks;
}

at::Tensor Exchange::input(const Array& values) {
  auto tensor = scratch(values);
  operands_.back().read_only = true;
  return tensor;
}

at::Tensor Exchange::scratch(const Array& values) {
  operands_.push_back({GuardedTensor(*ctx_, "input", values, dtype_, layout_.input)});
  return operands_.back().tensor.tensor();
}

at::Tensor Exchange::in_place(const Array& values, Expected expected) {
  operands_.push_back(
      {GuardedTensor(*ctx_, "output", values, dtype_, layout_.output), std::move(expected)});
  return operands_.back().tensor.tensor();
}

at::Tensor Exchange::output(Expected expected) {
  const Array unwritten(expected.shape, unwritten_in(dtype_));
  return in_place(unwritten, std::move(expected));
}

Tensors Exchange::inputs(const std::vector<Array>& blocks) {
  return transformed(blocks, [&](const auto& values) { return input(values); });
}

Tensors Exchange::outputs(const std::vector<Array>& blocks) {
  return transformed(blocks, [&](const auto& values) { return output(exactly(values)); });
}

void Exchange::finish(const Pending& collective) {
  collective.wait();
  check();
}

void Exchange::check() {
  if (is_probe_) return;
  for (const auto& [tensor, expected, read_only] : operands_) {
    read_only ? tensor.expect_unchanged(*ctx_) : tensor.expect_no_stray_write(*ctx_);
    if (expected) ctx_->expect_close("output", tensor.tensor(), *expected);
  }
}

void exchange(Context& ctx, at::ScalarType dtype, const Shape& shape, const Layouts& layout,
              std::optional<Reduction> reduction, Need need,
              const std::function<void(Exchange&)>& collective) {
  ctx.communicator();
  const auto run = [&] {
    Exchange alike(ctx, dtype, shape, layout, reduction);
    collective(alike);
  };
  const auto probe = [&] {
    collective(Exchange(ctx, dtype, {3, 5}, layout, reduction).as_probe());
  };
  const auto control = [&] {
    const auto ones = at::ones({1}, ctx.device());
    ctx.communicator().all_reduce(ones).wait();
    TORCH_CHECK(ones.item<float>() == static_cast<float>(ctx.world_size()));
  };
  const auto& backend = ctx.backend_info();
  const bool may_lack = std::ranges::any_of(backend.collectives, lacks_only_bitwise_reductions)
                            ? reduction >= Reduction::kAnd
                            : need == Need::kOptional || (backend.external && dtype != at::kFloat);
  const bool may_refuse = may_lack || !layout.is_dense();
  may_refuse ? ctx.skip_if_refused(run, probe, control) : run();
  if (!layout.on_one_rank || ctx.outcome().status == Status::kSkip) return;
  const auto part = ctx.during("with the layout on the last rank only");
  Exchange mixed(ctx, dtype, shape, ctx.rank() + 1 == ctx.world_size() ? layout : Layouts(),
                 reduction);
  collective(mixed);
}

void start_basic_collectives(Exchange& x, int root, std::vector<Pending>& pending) {
  pending.push_back(x.group().all_reduce(x.in_place(x.block(x.rank()), x.reduced())));
  pending.push_back(
      x.group().broadcast(x.in_place(x.block(x.rank(), 1), exactly(x.block(root, 1))), root));
  pending.push_back(
      x.group().all_gather(x.outputs(x.per_rank([&](int peer) { return x.block(peer, 2); })),
                           x.input(x.block(x.rank(), 2))));
}

Array concatenated(const std::vector<Array>& blocks) {
  Array all({0, blocks.front().shape.back()});
  for (const auto& block : blocks) {
    all.shape.front() += block.shape.front();
    all.values.insert(all.values.end(), block.values.begin(), block.values.end());
  }
  return all;
}

}  // namespace assay::collectives
