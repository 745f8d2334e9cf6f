// An interpreter inside the worker, for vendors whose backend only loads through Python. It is that
// of ASSAY_PYTHON, or else of `python3`, with that Python's packages.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace assay::python {

/// Starts the interpreter if need be. Throws BadInput with the cause, such as a Python whose torch
/// is not the LibTorch of this process.
void import_module(const std::string& name);

/// Whether a module has been imported.
bool is_running();

/// `str()` of an expression, which may use the imported modules. Throws std::runtime_error with
/// Python's exception. The interpreter's lock is held for the call only.
std::string evaluate(const std::string& expression);

/// A Python expression for any bytes, as a file name or a word.
std::string literal(std::string_view text);

/// The source of each of assay's own modules. Python can import them, and has `assay_bridge`.
std::map<std::string, std::string_view> built_in_modules();

}  // namespace assay::python
