// An interpreter inside the worker, for the Python suites and for vendors' packages. It is that of
// ASSAY_PYTHON, or else of `python3`, with that Python's packages.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "harness/torch/compat/aten.h"
#include "reports/base/json.h"

namespace assay::python {

constexpr const char* kBridge = "assay.harness.torch.python.bridge";

/// Starts the interpreter if need be. Throws BadInput with the cause, such as a Python whose torch
/// is not the LibTorch of this process.
void import_module(const std::string& name);

/// The same for a vendor's package, which gets torch as it would in a program of its own.
void import_package(const std::string& name);

/// Starts the interpreter of a Python whose torch is the LibTorch of this process, and returns its
/// program. With `may_search`, and without ASSAY_PYTHON, that may also be the Python that LibTorch
/// was installed into. Throws BadInput with the cause and the remedy.
std::string start_with_torch(bool may_search);

/// A fork must call it before any other use of an interpreter that it has inherited.
void after_fork();

/// Whether a module has been imported.
bool is_running();

/// `str()` of an expression, which may use the imported modules. Throws std::runtime_error with
/// Python's exception. The interpreter's lock is held for the call only.
std::string evaluate(const std::string& expression);

/// Calls a function of a module, which it imports, with arguments and a result that JSON can hold.
/// An error that LibTorch has a type for is thrown as that.
json::Value call_with(const std::string& module, const std::string& function,
                      const json::Value& arguments);

template <class... Arguments>
json::Value call(const std::string& module, const std::string& function,
                 const Arguments&... arguments) {
  return call_with(module, function, json::Value::array({json::Value(arguments)...}));
}

/// A Python expression for any bytes, as a file name or a word.
std::string literal(std::string_view text);

/// The tensor whose `_cdata` is this address, without a copy. Python must still hold it.
at::Tensor tensor_at(const json::Value& address);

/// The source of each of assay's own modules, by its file: `suites/compile/models.py` is imported
/// as `assay.suites.compile.models`.
std::map<std::string, std::string_view> built_in_modules();

}  // namespace assay::python
