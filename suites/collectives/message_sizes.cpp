// Messages of every order of magnitude. A library chooses its algorithm and protocol by the size,
// at thresholds that depend on the machine, so there is a message between any two powers of two.
#include "suites/collectives/exchange.h"

namespace assay::collectives {
namespace {

/// A message repeats a block of this prime length, so that a misplaced chunk shows.
constexpr int64_t kPeriod = 4099;

/// A message that is made and checked on the device.
class Message {
 public:
  /// Of `elements` in all, in a part for each rank.
  Message(Context& ctx, Exchange& x, at::ScalarType dtype, int64_t elements)
      : ctx_(&ctx), x_(&x), dtype_(dtype), part_(elements / x.size()) {}

  void all_reduce() const {
    const auto tensor = own(whole());
    x_->group().all_reduce(tensor).wait();
    expect(tensor, x_->reduced());
  }

  void broadcast() const {
    const auto tensor = own(whole());
    x_->group().broadcast(tensor, x_->size() - 1).wait();
    expect(tensor, exactly(x_->block(x_->size() - 1)));
  }

  void reduce_scatter() const {
    const auto output = unwritten(part_);
    x_->group().reduce_scatter_tensor(output, own(whole()), Reduction::kSum).wait();
    expect(output, x_->reduced(), x_->rank() * part_);
  }

  void all_gather() const {
    const auto output = unwritten(whole());
    x_->group().all_gather_tensor(output, own(part_)).wait();
    expect_parts(output, 0);
  }

  void all_to_all() const {
    const auto output = unwritten(whole());
    x_->group().all_to_all_tensor(output, own(whole()), {}, {}).wait();
    expect_parts(output, x_->rank() * part_);
  }

 private:
  [[nodiscard]] int64_t whole() const { return part_ * x_->size(); }

  [[nodiscard]] at::Tensor own(int64_t count) const {
    return ctx_->input("block", x_->block(x_->rank()), dtype_)
        .repeat({(count / kPeriod) + 1})
        .slice(0, 0, count);
  }

  [[nodiscard]] at::Tensor unwritten(int64_t count) const {
    return at::full({count}, 0.5, at::TensorOptions(ctx_->device()).dtype(dtype_));
  }

  /// The tensor repeats `block`, from its element `first` on.
  void expect(const at::Tensor& tensor, Expected block, int64_t first = 0) const {
    std::ranges::rotate(block.values, block.values.begin() + (first % kPeriod));
    const int64_t rows = tensor.numel() / kPeriod;
    if (rows > 0) {
      const auto repeats = tensor.slice(0, 0, rows * kPeriod).view({rows, kPeriod});
      ctx_->expect_close("output", repeats.amin(0), block);
      ctx_->expect_close("output", repeats.amax(0), block);
    }
    block.shape = {tensor.numel() % kPeriod};
    block.values.resize(static_cast<size_t>(block.shape[0]));
    ctx_->expect_close("output", tensor.slice(0, rows * kPeriod), block);
  }

  void expect_parts(const at::Tensor& tensor, int64_t first) const {
    for (int owner = 0; owner < x_->size(); ++owner)
      expect(tensor.narrow(0, owner * part_, part_), exactly(x_->block(owner)), first);
  }

  Context* ctx_;
  Exchange* x_;
  at::ScalarType dtype_;
  int64_t part_;
};

using Transfer = void (Message::*)() const;

Axis<Transfer> transfers() {
  return {"collective",
          {{"all_reduce", &Message::all_reduce},
           {"broadcast", &Message::broadcast},
           {"reduce_scatter", &Message::reduce_scatter},
           {"all_gather", &Message::all_gather},
           {"all_to_all", &Message::all_to_all}}};
}

/// In bytes. The small ones are powers of two and a little more; the large ones take turns.
Axis<Shape> size_ranges() {
  Shape small;
  for (int64_t bytes = 256; bytes <= 2 << 20; bytes *= 2)
    small.insert(small.end(), {bytes, bytes + (bytes / 8) + 52});
  return {"sizes",
          {{"to_2_mib", small},
           {"to_64_mib", {(4 << 20) + 52, 8 << 20, (16 << 20) + 52, (32 << 20) + 52, 64 << 20}}}};
}

// Every element arrives, and sums are exact.
void message_sizes(Context& ctx, Transfer transfer, const Shape& sizes, at::ScalarType dtype,
                   int /*ranks*/) {
  const bool required = transfer == &Message::all_reduce || transfer == &Message::broadcast;
  exchange(ctx, dtype, {kPeriod}, {}, Reduction::kSum, required ? Need::kRequired : Need::kOptional,
           [&](Exchange& x) {
             if (x.is_probe()) {
               Exchange plain(ctx, dtype, {kPeriod}, {}, Reduction::kSum);
               return (Message(ctx, plain, dtype, x.size()).*transfer)();
             }
             for (const int64_t bytes : sizes) {
               const auto part = ctx.during(fmt::format("{} bytes", bytes));
               (Message(ctx, x, dtype, bytes / static_cast<int64_t>(c10::elementSize(dtype))).*
                transfer)();
             }
           });
}
ASSAY_CASE(collectives, message_sizes)
    .over(transfers(), size_ranges(), dtypes({at::kFloat, at::kBFloat16}), groups())
    // The large ones are slow: all devices send them in fp32, and two in bf16.
    .where([](Transfer, const Shape& sizes, at::ScalarType dtype, int ranks) {
      return ranks == 3 ? sizes.back() < (4 << 20) && dtype == at::kFloat
                        : (ranks == 2) == (dtype == at::kBFloat16);
    })
    .from(Level::kStandard);

}  // namespace
}  // namespace assay::collectives
