#include "harness/torch/python/python.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>

#include "harness/platform/environment.h"
#include "harness/platform/shared_library.h"
#include "harness/torch/compat/torch_info.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay::python {
namespace {

/// Prints what it takes to embed this Python, after a line that marks the start.
constexpr const char* kSurvey = R"(
import importlib.util, os, sys, sysconfig
names = [sysconfig.get_config_var("INSTSONAME") or "", "libpython%d.%d.so.1.0" % sys.version_info[:2]]
folders = [sysconfig.get_config_var("LIBDIR") or "", os.path.join(sys.base_prefix, "lib")]
files = [os.path.join(folder, name) for folder in folders for name in names if ".so" in name]
path = [entry for entry in sys.path if entry]
sys.path[:] = path
torch = importlib.util.find_spec("torch")
print("\nassay find_installation", next(filter(os.path.exists, files), names[1]), sys.base_prefix, sep="\n")
print(os.path.dirname(torch.origin) if torch and torch.origin else "")
print(ascii(dict(executable=sys.executable, prefix=sys.prefix, exec_prefix=sys.exec_prefix, path=path)))
)";

/// Takes on the surveyed Python's virtual environment. No exception may reach the C side.
constexpr const char* kPrelude = R"(
import importlib.machinery, json, linecache, os, site, sys
vars(sys).update({})
for folder in site.getsitepackages([sys.prefix]):
    if folder in sys.path:
        site.addsitedir(folder)
def _assay_evaluate(code):
    try:
        return "+" + str(eval(code, globals())).encode(errors="backslashreplace").decode()
    except BaseException as error:
        return "-" + ascii("%s: %s" % (type(error).__name__, error))[1:-1]
def _assay_import(name):
    globals()[name.partition(".")[0]] = __import__(name)
def _assay_call(module, function, arguments):
    return json.dumps(getattr(importlib.import_module(module), function)(*json.loads(arguments)))
class _AssayModules:
    files = dict()
    @classmethod
    def add(cls, file, source):
        words = ("assay/" + file[:-3]).split("/")
        cls.files.update((".".join(words[:end]), None) for end in range(1, len(words)))
        cls.files[".".join(words)] = ("<assay>/" + file, source)
        linecache.cache["<assay>/" + file] = (len(source), None, source.splitlines(True), file)
    def find_spec(self, name, path=None, target=None):
        if name in self.files:
            return importlib.machinery.ModuleSpec(name, self, is_package=not self.files[name])
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        if self.files[module.__name__]:
            module.__file__, source = self.files[module.__name__]
            exec(compile(source, module.__file__, "exec"), vars(module))
sys.meta_path.insert(0, _AssayModules())
)";

/// The type of an error tells a missing operator from a shortage and from a breakdown. Python's
/// names it before the first colon.
void throw_as_libtorch_would(const std::string& message) {
  const auto type = message.substr(0, message.find(':'));
  if (type == "NotImplementedError") throw c10::NotImplementedError(message);
  if (type.ends_with("MemoryError")) throw c10::OutOfMemoryError(message);
  if (type == "AcceleratorError")
    throw c10::AcceleratorError({__func__, __FILE__, __LINE__}, 0, message);
  if (type.starts_with("Dist") && type.ends_with("Error")) throw c10::DistError(message);
}

struct Installation {
  std::string library;
  std::string home;
  std::string torch;
  std::string settings;
};

Installation find_installation(const std::string& program) {
  const auto command = fmt::format("{} -c {} 2>&1", shell_quoted(program), shell_quoted(kSurvey));
  // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): every word is quoted
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "re"), pclose);
  std::string output;
  for (int next = 0; pipe && (next = std::fgetc(pipe.get())) != EOF;)
    output += static_cast<char>(next);
  const auto lines = split(
      output.substr(std::min(output.find("\nassay find_installation\n"), output.size())), '\n');
  if (lines.size() < 6) {
    throw BadInput(
        fmt::format("{} does not run: {}; set ASSAY_PYTHON to the Python that has the package",
                    program, trimmed(output)));
  }
  return {lines[2], lines[3], lines[4], lines[5]};
}

/// Two copies of LibTorch cannot share a process.
void check_torch(const std::string& program, const std::filesystem::path& torch) {
  const std::filesystem::path own = loaded_torch().root;
  std::error_code absent;
  if (torch.empty() ||
      equivalent(torch / "lib/libtorch_cpu.so", own / "lib/libtorch_cpu.so", absent))
    return;
  throw BadInput(
      fmt::format("the torch of {} is in {}, but assay was built for the LibTorch in {}; build it "
                  "with PYTHON={}, or set ASSAY_PYTHON",
                  program, torch.string(), own.string(), program));
}

/// Only functions of Python's stable ABI, so that any release serves.
class Interpreter {
 public:
  explicit Interpreter(const Installation& found) : library_({found.library}, RTLD_GLOBAL) {
    if (!library_) {
      throw BadInput(fmt::format(
          "this Python cannot be embedded: {}; install its libpython package", library_.error()));
    }
    setenv("PYTHONHOME", found.home.c_str(), 1);
    call<void>("Py_InitializeEx", /*signal handlers=*/0);
    unsetenv("PYTHONHOME");
    globals_ = call<void*>("PyModule_GetDict", call<void*>("PyImport_AddModule", "__main__"));
    call<void>("Py_DecRef", run(fmt::format(kPrelude, found.settings), kStatements));
    call<void*>("PyEval_SaveThread");
  }

  [[nodiscard]] std::string evaluate(const std::string& expression) const {
    const int lock = call<int>("PyGILState_Ensure");
    void* text = run(fmt::format("_assay_evaluate({}).encode()", literal(expression)), kExpression);
    const std::string answer =
        text == nullptr ? "-the interpreter failed" : call<const char*>("PyBytes_AsString", text);
    call<void>("Py_DecRef", text);
    call<void>("PyGILState_Release", lock);
    if (answer.starts_with('-')) throw std::runtime_error(answer.substr(1));
    return answer.substr(1);
  }

  /// The fork server has one thread, so the fork can take and release the locks all by itself.
  void after_fork() const {
    const int lock = call<int>("PyGILState_Ensure");
    call<void>("PyOS_BeforeFork");
    call<void>("PyOS_AfterFork_Child");
    call<void>("PyGILState_Release", lock);
  }

 private:
  static constexpr int kStatements = 257;
  static constexpr int kExpression = 258;

  template <class Result, class... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    auto* function = library_.find<Result(Arguments...)>(name);
    if (function == nullptr) throw BadInput(fmt::format("Python's library lacks {}", name));
    return function(arguments...);
  }

  [[nodiscard]] void* run(const std::string& source, int kind) const {
    void* code = call<void*>("Py_CompileString", source.c_str(), "<assay>", kind);
    void* result =
        code == nullptr ? nullptr : call<void*>("PyEval_EvalCode", code, globals_, globals_);
    if (result == nullptr) call<void>("PyErr_Print");
    call<void>("Py_DecRef", code);
    return result;
  }

  SharedLibrary library_;
  void* globals_ = nullptr;
};

std::optional<Interpreter>& interpreter() {
  static std::optional<Interpreter> instance;
  return instance;
}

void start(const Installation& found) {
  interpreter().emplace(found);
  for (const auto& [file, source] : built_in_modules())
    evaluate(fmt::format("_AssayModules.add('{}', {})", file, literal(source)));
}

std::string start_if_it_has_torch(const std::string& program) {
  const auto found = find_installation(program);
  if (found.torch.empty()) {
    throw BadInput(fmt::format(
        "{} has no torch; build assay with PYTHON set to a Python that has it, or set ASSAY_PYTHON",
        program));
  }
  check_torch(program, found.torch);
  start(found);
  return evaluate("sys.executable");
}

}  // namespace

void import_module(const std::string& name) try {
  if (!interpreter()) {
    const auto program = value_of(current_environment(), "ASSAY_PYTHON", "python3");
    const auto found = find_installation(program);
    check_torch(program, found.torch);
    start(found);
  }
  evaluate(fmt::format("_assay_import({})", literal(name)));
} catch (const std::exception& error) {
  throw BadInput(fmt::format("cannot import {}: {}", name, error.what()));
}

void import_package(const std::string& name) {
  if (is_running()) call(kBridge, "import_package", name);
  import_module(name);
}

std::string start_with_torch(bool may_search) {
  const auto named = value_of(current_environment(), "ASSAY_PYTHON");
  const auto first = named.empty() ? "python3" : named;
  try {
    return start_if_it_has_torch(first);
  } catch (const BadInput&) {
    if (!may_search || !named.empty()) throw;
    const std::filesystem::path root = loaded_torch().root;
    // A conda environment is LibTorch's root, and a wheel lies in lib/python3.N/site-packages.
    const auto program =
        (root / (exists(root / "__init__.py") ? "../../../.." : ".") / "bin/python3")
            .lexically_normal();
    if (!exists(program)) throw;
    return start_if_it_has_torch(program);
  }
}

void after_fork() {
  if (const auto& running = interpreter()) running->after_fork();
}

bool is_running() { return interpreter().has_value(); }

std::string evaluate(const std::string& expression) {
  const auto& running = interpreter();
  if (!running) throw std::logic_error("no Python module has been imported");
  return running->evaluate(expression);
}

json::Value call_with(const std::string& module, const std::string& function,
                      const json::Value& arguments) try {
  if (!is_running()) import_module("json");
  return json::Value::parse(evaluate(fmt::format("_assay_call('{}', '{}', {})", module, function,
                                                 literal(json::dump(arguments)))));
} catch (const std::runtime_error& error) {
  throw_as_libtorch_would(error.what());
  throw;
}

at::Tensor tensor_at(const json::Value& address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* impl = reinterpret_cast<c10::TensorImpl*>(address.get<uintptr_t>());
  return at::Tensor(
      c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(impl));
}

std::string literal(std::string_view text) {
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  return fmt::format("os.fsdecode(bytes.fromhex('{:02x}'))", fmt::join(bytes, ""));
}

}  // namespace assay::python
