// Makes one operator misbehave, between the dispatcher and the backend's kernel.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/torch/compat/aten.h"

namespace assay::injection {

/// One intercepted call. Arguments go by the names in the operator's schema.
class Call {
 public:
  virtual ~Call() = default;

  /// A tensor argument, or all tensors of a list or a list of lists.
  [[nodiscard]] virtual std::vector<at::Tensor> tensors(const std::string& name) const = 0;
  [[nodiscard]] at::Tensor tensor(const std::string& name) const { return tensors(name).front(); }
  [[nodiscard]] virtual double number(const std::string& name) const = 0;

  /// Keeps the argument's type: bool, int or float.
  virtual void set(const std::string& name, double value) = 0;
  /// Makes an optional argument absent.
  virtual void drop(const std::string& name) = 0;
  /// Replaces each tensor of the argument.
  virtual void replace(const std::string& name,
                       const std::function<at::Tensor(const at::Tensor&)>& function) = 0;

  /// Runs the real kernel, and returns the tensors among its results. It is run afterwards if the
  /// fault has not done so.
  virtual std::vector<at::Tensor> run() = 0;
};

using FaultAction = std::function<void(Call&)>;

struct Fault {
  const char* name;  ///< The suite that should catch it, a dot, and what goes wrong.
  /// Such as `aten::add_.Tensor`; several, with spaces, if backends differ in which one they use.
  /// Composite operators never get this far.
  const char* operation;
  FaultAction action;
  const char* cases = nullptr;       ///< A glob that is narrower than the suite, to save time.
  const char* bad_device = nullptr;  ///< The one simulated device that has the fault.
  int min_ranks = 1;                 ///< With fewer, it changes no result.
  bool in_fp64 = false;              ///< It strikes float64 tensors, and no others.
};

inline Fault among(int ranks, Fault fault) {
  fault.min_ranks = ranks;
  return fault;
}

inline Fault in_fp64(Fault fault) {
  fault.in_fp64 = true;
  return fault;
}

/// A static object of this type adds faults to the worker. As a rule they spare float64 tensors,
/// which the references of whole models are made of.
struct FaultRegistration {
  explicit FaultRegistration(const std::vector<Fault>& faults);
};

}  // namespace assay::injection
