// One recorded call on this device: its arguments, its inputs, and the checks of its results.
#pragma once

#include <ATen/core/function_schema.h>

#include <deque>

#include "fixtures/operators/problem.h"
#include "harness/oracle/tiles.h"
#include "harness/torch/backends/math_settings.h"
#include "suites/workload/placement.h"

namespace assay::replay {

using Tensors = std::vector<at::Tensor>;

/// The reference does not cover this form of the call.
struct NoReference : std::exception {};

/// Throws NoReference unless it holds.
inline void covers(bool holds) {
  if (!holds) throw NoReference();
}

/// Why a call cannot be checked.
struct Unchecked : std::runtime_error {
  Unchecked(const std::string& why, bool is_safe) : std::runtime_error(why), may_run(is_safe) {}
  bool may_run;  ///< Its inputs have been drawn, and the host's kernel has not refused them.
};

/// A call with its inputs in place.
struct Runnable {
  /// Returns the results, or else the inputs that it writes. Those of a backward pass are the
  /// gradients of the differentiable arguments, in order.
  std::function<Tensors()> run;
  std::vector<Restorable> written;

  /// A lazy backend never computes a result that has been dropped.
  void run_and_drop(Backend& backend) const {
    [[maybe_unused]] const auto results = run();
    backend.mark_step();
  }

  void restore() const {
    // XLA lets a plain copy share its source's buffer, and frees that when the copy is written.
    for (const auto& [memory, original] : written)
      memory.copy_(memory.is_xla() ? original * 1 : original);
  }
};

/// As the job had them.
MathSettings switches_of(const workload::Call& call);

class Replay {
 public:
  /// Sets the call's precision switches. Throws NotImplementedError as schema_of() does.
  Replay(Context& context, const workload::Call& recorded);

  Context& ctx;
  workload::Call call;  ///< A check may change its numbers, to make its result certain.
  const c10::FunctionSchema& schema;
  MathSettings settings;  ///< Those that take effect.

  /// Whether they allow this call less precision than its dtypes have.
  [[nodiscard]] bool is_lenient() const;

  /// A check may want several sets of inputs, each for other results. It says how many in the
  /// first.
  int round = 0;
  int rounds = 1;

  // --- Arguments, by their names in the schema. A missing one throws NoReference.

  [[nodiscard]] Input* find(std::string_view name);
  [[nodiscard]] Input& input(std::string_view name);
  /// The tensors of a list, with null for None; or the one tensor.
  [[nodiscard]] std::vector<Input*> inputs(std::string_view name);
  [[nodiscard]] std::vector<Input*> all_inputs();
  [[nodiscard]] Input& input_of(const workload::TensorSpec& spec);
  /// These heed the schema's defaults.
  [[nodiscard]] std::optional<double> find_number(const std::string& name) const;
  [[nodiscard]] double number(const std::string& name) const;
  [[nodiscard]] int64_t integer(const std::string& name) const;
  /// A list of one stands for `length` equal numbers.
  [[nodiscard]] Shape integers(const std::string& name, size_t length = 0) const;
  [[nodiscard]] std::string word(const std::string& name) const;
  void set(const std::string& name, workload::Value value);
  /// False for a result that the call's `output_mask` leaves out, which may be anything.
  [[nodiscard]] bool asks_for(size_t result) const;
  /// That of the first result in the recording.
  [[nodiscard]] at::ScalarType result_dtype() const;
  [[nodiscard]] const Shape& result_shape() const;

  // --- Values. Real ones, if the file has them, take the place of all others.

  [[nodiscard]] bool has_real_values() const { return has_real_values_; }
  /// period_within(), or the whole shape for real values.
  [[nodiscard]] Shape period(const Shape& shape, int64_t most) const;
  /// Values like the job's. The period may be that of a shape to which the input is broadcast.
  const Array& draw(Input& input, const Shape& period, ops::Domain domain = ops::Domain::kAny);
  /// Values below `limit` in the range that the job's had, and `also` as often as one in eight. No
  /// two along dimension `distinct` are the same.
  const Array& draw_indices(Input& input, const Shape& period, int64_t limit,
                            std::optional<int64_t> also = {}, std::optional<size_t> distinct = {});
  const Array& fill(Input& input, Array tile);
  void forget_values();

  /// Draws what has not been drawn, and puts all on the device.
  Runnable prepare(MemoryPool* pool = nullptr);
  /// The arguments, with other tensors and on another device.
  [[nodiscard]] std::vector<c10::IValue> arguments(
      const std::function<at::Tensor(const Input&)>& tensor_of, at::Device device);

  // --- Checks.

  /// What one of the suites' references gives for these tiles. With `incoming`, that includes the
  /// gradients.
  [[nodiscard]] ops::Reference solve(at::ScalarType dtype, std::vector<Array> tiles,
                                     const Shape& output,
                                     const std::function<void(ops::Reference&)>& reference,
                                     ops::Library library = ops::Library::kNone,
                                     const Array* incoming = nullptr) const;

  /// expect_tile(), and that `actual` has the shape.
  void expect(const std::string& name, const at::Tensor& actual, const Shape& shape,
              Expected tile) const;

 private:
  const Array& keep(Input& input, Array tile);
  [[nodiscard]] c10::IValue value_of(const std::string& name) const;

  std::deque<Input> inputs_;
  std::map<const workload::TensorSpec*, Input*> by_spec_;
  bool has_real_values_;
  double scale_;
};

/// A number among the arguments, once it is written to a tensor.
double as_element(double number, at::ScalarType dtype);

/// `actual` must repeat the tile, after one rounding to its dtype.
void expect_tile(Context& ctx, const std::string& name, const at::Tensor& actual, Expected tile);

/// Checks the results of a call.
using Verification = std::function<void(const Tensors& results)>;

/// Draws the inputs for one round, or throws NoReference. The verification computes the reference,
/// and is called only once the kernel has accepted the arguments.
using Checker = std::function<Verification(Replay&)>;

}  // namespace assay::replay
