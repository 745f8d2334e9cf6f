// What the collectives' cases share: their axes, exact data, guarded operands, and refusals.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "fixtures/axes/layouts.h"
#include "harness/torch/training/module.h"
#include "harness/worker/api/case.h"

namespace assay::collectives {

struct Layouts {
  Layout input = Layout::kContiguous;
  Layout output = Layout::kContiguous;
  bool on_one_rank = false;  ///< The last rank has them, and the others are contiguous.

  [[nodiscard]] bool is_dense() const;
};

Axis<Reduction> reductions();
Axis<at::ScalarType> element_types();
/// Of one rank's block.
Axis<Shape> sizes();
/// For a collective whose one operand is both input and output.
Axis<Layouts> layouts_in_place();
Axis<Layouts> layouts();
/// Two ranks, three, or one on every selected device. The value is their number, or 0 for all.
Axis<int> groups();
/// A share of the way from the first rank to the last.
Axis<double> roots();

/// Bitwise reductions are for integers, and averages for floating types.
bool suits(Reduction reduction, at::ScalarType dtype);

/// The largest size says nothing new about other dtypes and layouts, and is slow to check.
bool is_worthwhile(at::ScalarType dtype, const Shape& shape, const Layouts& layout);

/// One case's operands. Every rank can work out every other rank's data.
class Exchange {
 public:
  Exchange(Context& ctx, at::ScalarType dtype, Shape shape, const Layouts& layout,
           std::optional<Reduction> reduction = std::nullopt);

  /// Makes it an exchange within a subgroup. Groups with different names get different data.
  Exchange& within(const Communicator& subgroup, const std::string& name) {
    subgroup_ = subgroup;
    seed_ = Random(seed_, name).bits();
    return *this;
  }

  [[nodiscard]] const Communicator& group() const {
    return subgroup_ ? *subgroup_ : ctx_->communicator();
  }
  [[nodiscard]] int rank() const { return subgroup_ ? subgroup_->rank() : ctx_->rank(); }
  [[nodiscard]] int size() const { return subgroup_ ? subgroup_->size() : ctx_->world_size(); }
  [[nodiscard]] int rank_at(double share) const {
    return static_cast<int>(std::lround(share * (size() - 1)));
  }

  /// Block number `part` of rank `owner`: whole numbers that differ by rank, part and position,
  /// and are as wide as leaves the reduction exact in any order.
  [[nodiscard]] Array block(int owner, int part = 0) const;

  /// The reduction of all ranks' block `part`.
  [[nodiscard]] Expected reduced(int part = 0) const;

  /// `of(rank)` for every rank.
  [[nodiscard]] std::vector<Array> per_rank(const std::function<Array(int)>& of) const;

  /// This rank's block for every rank, from number `first` on.
  [[nodiscard]] std::vector<Array> own_blocks(int first = 0) const {
    return per_rank([&](int part) { return block(rank(), first + part); });
  }

  /// A tensor that must come back unchanged.
  at::Tensor input(const Array& values);
  /// A tensor that the collective may overwrite with anything.
  at::Tensor scratch(const Array& values);
  /// A tensor that starts as `values` and must end as `expected`.
  at::Tensor in_place(const Array& values, Expected expected);
  /// A tensor that must end as `expected`.
  at::Tensor output(Expected expected);

  Tensors inputs(const std::vector<Array>& blocks);
  Tensors outputs(const std::vector<Array>& blocks);

  /// Waits for the collective, and checks every operand.
  void finish(const Pending& collective);
  void check();

  [[nodiscard]] bool is_probe() const { return is_probe_; }
  /// Turns the checks off, for a call that is only to show whether the backend takes it.
  Exchange& as_probe() {
    is_probe_ = true;
    return *this;
  }

 private:
  struct Operand {
    GuardedTensor tensor;
    std::optional<Expected> expected;
    bool read_only = false;
  };

  Context* ctx_;
  at::ScalarType dtype_;
  Shape shape_;
  Layouts layout_;
  std::optional<Reduction> reduction_;
  uint64_t seed_;
  bool is_probe_ = false;
  std::optional<Communicator> subgroup_;
  std::deque<Operand> operands_;
};

/// Any backend may refuse a layout with gaps, and one from outside LibTorch any dtype but fp32.
enum class Need : uint8_t { kRequired, kOptional };

/// Runs `collective` on operands with the layouts, and skips the case if the backend refuses it.
/// Those that are for one rank go to every rank
/// first: if that one rank alone refused, the others would wait for it.
void exchange(Context& ctx, at::ScalarType dtype, const Shape& shape, const Layouts& layout,
              std::optional<Reduction> reduction, Need need,
              const std::function<void(Exchange&)>& collective);

/// Every rank's block `part`.
inline std::vector<Array> from_all(const Exchange& x, int part = 0) {
  return x.per_rank([&](int owner) { return x.block(owner, part); });
}

/// Starts an all-reduce, a broadcast and an all-gather, which every backend has.
void start_basic_collectives(Exchange& x, int root, std::vector<Pending>& pending);

/// Along dimension 0.
Array concatenated(const std::vector<Array>& blocks);

}  // namespace assay::collectives
