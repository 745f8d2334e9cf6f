// Writes down what a case does as Python statements, for `assay repro`.
#pragma once

#include <ATen/core/ivalue.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/oracle/compare.h"
#include "harness/protocol/script_line.h"
#include "harness/torch/dispatch/operator_trace.h"

namespace assay {

/// While it lives, it records the ATen calls that its thread makes, but not those that they make in
/// turn. A tensor that no recorded call has made is written out, with its values, at its first use.
class Recording {
 public:
  using Values = std::vector<c10::IValue>;

  explicit Recording(const std::filesystem::path& file);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  /// This thread's; null if it has none.
  static Recording* active();

  /// Offers a name for the tensor's variable.
  void name(const at::Tensor& tensor, const std::string& name);

  /// A statement that every later one may depend on.
  void add_setting(const std::string& text);

  /// In `pattern`, each `{}` stands for the next of the values. It returns the statement's number.
  int add_call(const std::string& pattern, const Values& values);

  /// Assigns the value of that statement: a tensor, or a sequence of them.
  void add_results(int statement, const Values& results, bool as_sequence = false);

  /// The few elements of `tensor` that are furthest from what is expected, for their bounds. A
  /// check of a tensor that the recording has never met is left out.
  void add_check(const std::string& check, const at::Tensor& tensor, const Array& actual,
                 const Expected& expected, NonFinite non_finite);

  /// `condition` is Python, with `{}` for the tensor.
  void add_check(const std::string& check, const at::Tensor& tensor, const std::string& condition,
                 bool holds);

  /// While one lives, calls are part of a statement that was added by hand.
  class Inside {
   public:
    Inside() { ++depth(); }
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside() { --depth(); }
  };

 private:
  struct Variable {
    at::Tensor tensor;  ///< Kept, so that no other gets its address.
    std::string offered_name;
    std::string name;  ///< Empty until a statement defines it.
    int64_t memory = 0;
    bool requires_grad = false;
  };

  static int& depth();
  static std::unique_ptr<at::ObserverContext> on_enter(const at::RecordFunction& call);
  static void on_leave(const at::RecordFunction& call, at::ObserverContext* context);

  Variable& entry_of(const at::Tensor& tensor);
  std::string define(const at::Tensor& tensor, ScriptLine& line);
  std::string use(const at::Tensor& tensor, ScriptLine& line);
  std::string targets(const c10::IValue& result, ScriptLine& line, bool& defines);
  void write_out(const at::Tensor& tensor);
  int add(ScriptLine line);
  void write(const ScriptLine& line);

  std::ofstream file_;
  at::CallbackHandle callback_;
  std::vector<ScriptLine> lines_;
  std::map<const void*, Variable> variables_;
  std::map<const void*, int64_t> storages_;
  std::map<std::string, int> names_;
  int open_call_ = -1;
};

}  // namespace assay
