#include "harness/worker/server/python_server.h"

#include "harness/torch/python/python.h"
#include "reports/base/errors.h"

namespace assay {
namespace {

constexpr const char* kServerModule = "assay.harness.worker.server.python_server";

}  // namespace

void import_in_python(Preload preload, const std::filesystem::path& folder) {
  python::start_with_torch(/*may_search=*/false);
  python::call(kServerModule, "import_torch", folder.string(), name_of(preload));
}

PythonInfo describe_python(const PythonQuery& query) try {
  const bool is_ready = python::is_running();
  if (!is_ready) python::start_with_torch(/*may_search=*/!query.for_vendor);
  return json::decode<PythonInfo>(
      python::call(kServerModule, is_ready ? "check_fork" : "survey", query.device_type));
} catch (const std::runtime_error& error) {
  return {.lacks = {{kPython, error.what()}}};
}

}  // namespace assay
