// One distinct call of a recorded job, in terms that need no LibTorch.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/base/fields.h"

namespace assay::workload {

/// Of a sample of a tensor's elements. Masks' infinities and their like are left out.
struct Statistics {
  double min = 0;
  double max = 0;
  double mean = 0;
  double deviation = 0;

  ASSAY_FIELDS(min, max, mean, deviation)
};

struct Result {
  std::string dtype;
  std::vector<int64_t> shape;

  ASSAY_FIELDS(dtype, shape)
};

struct TensorSpec {
  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int storage = 0;  ///< The tensors of one call that share their memory have the same number.
  int64_t offset = 0;
  std::optional<bool> on_host;  ///< In a call that also uses an accelerator.
  std::optional<Statistics> statistics;
  std::optional<std::string> bytes;  ///< Its real elements in row-major order, in hexadecimal.

  ASSAY_FIELDS(dtype, shape, strides, storage, offset, on_host, statistics, bytes)

  [[nodiscard]] int64_t elements() const;
  /// How many elements its storage needs, from the start.
  [[nodiscard]] int64_t reach() const;
};

/// With no member set, it is None.
struct Value {
  std::optional<TensorSpec> tensor;
  std::optional<int64_t> integer;
  std::optional<double> real;
  std::optional<bool> flag;
  /// A dtype, a memory format, kHost or kDevice, a number that is not finite, or a mode's name.
  std::optional<std::string> word;

  ASSAY_FIELDS(tensor, integer, real, flag, word)
};

constexpr const char* kHost = "host";
constexpr const char* kDevice = "device";

struct Argument : Value {
  std::string name;  ///< In the operator's schema.
  std::optional<std::vector<int64_t>> integers;
  std::optional<std::vector<Value>> list;

  ASSAY_FIELDS(name, tensor, integer, real, flag, word, integers, list)
};

/// The incoming gradient, among the arguments of a call that is `backward`.
constexpr const char* kGradient = "gradient";
/// Among those of attention, if its mask has a gradient too.
constexpr const char* kMaskGradient = "mask_gradient";

/// The precision switches that were on.
struct Switches {
  bool tf32_products = false;
  bool tf32_convolutions = false;
  bool reduced_precision_reductions = false;
  bool autotuning = false;
  bool deterministic_convolutions = false;

  ASSAY_FIELDS(tf32_products, tf32_convolutions, reduced_precision_reductions, autotuning,
               deterministic_convolutions)
};

struct ProcessGroup {
  int number = 0;  ///< In the order in which its process first used them.
  int size = 1;

  ASSAY_FIELDS(number, size)
};

struct Call {
  std::string operation;            ///< Such as `aten::add.Tensor` or `c10d::all_reduce`.
  std::optional<bool> backward;     ///< It is the operator's backward pass, by whatever kernel.
  std::vector<Argument> arguments;  ///< Without those that have their defaults.
  std::vector<Result> results;
  std::optional<ProcessGroup> group;  ///< Of a collective.
  std::optional<Switches> switches;   ///< If the operator heeds any.
  int64_t count = 1;                  ///< In the whole recording.
  double seconds = 0;                 ///< For which one call held its thread, on average.

  static void fields(auto& self, auto&& field) {
    field("operator", self.operation);
    ASSAY_OWN_NAMES(backward, arguments, results, group, switches, count, seconds);
  }

  /// `add` of `aten::add.Tensor`. That of a backward pass ends in `_backward`.
  [[nodiscard]] std::string name() const;
  /// Null if it has its default.
  [[nodiscard]] const Argument* find(std::string_view argument) const;
  /// In the order of the arguments.
  [[nodiscard]] std::vector<const TensorSpec*> tensors() const;
  [[nodiscard]] std::vector<TensorSpec*> tensors();
  /// Of real values.
  [[nodiscard]] int64_t kept_bytes() const;
};

/// By name, the size in bytes of each dtype that a workload can have.
const std::map<std::string, int64_t, std::less<>>& dtype_sizes();

/// Whether a real number is such as may choose a kernel: 0.5 or 3, but no learning rate. Calls that
/// differ only in other real numbers count as one.
bool is_round(double number);

/// Whether an argument of this name chooses a mode by a word. No other may hold text.
bool takes_a_word(std::string_view argument);

/// Whether replaying the operator could do anything but compute.
bool is_forbidden(std::string_view operation);

/// `mm(self=fp32[256, 768], mat2=fp32[768, 96] strides [1, 768])`
std::string describe(const Call& call);

/// `workload.mm/fp32/256x768_768x96_5d1c0a7e`. It depends on nothing but the call's operator,
/// layouts, aliasing, whole or round numbers and group size.
std::string id_of(const Call& call);

}  // namespace assay::workload
