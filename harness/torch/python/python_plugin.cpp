// The C++ half of bridge.py.
#include "harness/torch/python/python_plugin.h"

#include <fmt/format.h>

#include "harness/torch/python/python.h"
#include "reports/base/json.h"

namespace assay {
namespace {

using json::Value;

/// Calls a function of bridge.py.
template <class... Arguments>
Value call(const char* function, const Arguments&... arguments) {
  return python::call(python::kBridge, function, arguments...);
}

void make_checks(plugin::Case& run) {
  for (const auto& said : call("said_by_case")) {
    if (said[0] == "expect") run.expect(said[1], said[2], said[3]);
    if (said[0] == "expect_close")
      run.expect_close(said[1], python::tensor_at(said[2]), python::tensor_at(said[3]), said[4]);
    if (said[0] == "skip") run.skip(said[1]);
  }
}

void run_case(const Value& body, plugin::Case& run) {
  try {
    call("run_case", body, run.device().str(), run.seed());
  } catch (const std::exception&) {
    // The error may turn into a skip, which must not hide a check that failed before it.
    make_checks(run);
    throw;
  }
  make_checks(run);
}

plugin::Device device_of(const Value& said) {
  return {said["name"], said["uuid"], said["memory_bytes"],
          said["fp16"], said["bf16"], said["fp64"]};
}

/// Where the method takes a function, `given` has a number that stands for it.
void pass_on(const std::string& method, const Value& given, plugin::Registry& registry) {
  const auto function = given.empty() ? Value() : given.back();
  if (method == "add_case") {
    registry.add_case(given[0], [=](plugin::Case& run) { run_case(function, run); });
  } else if (method == "add_health_reading") {
    registry.add_health_reading(given[0], [=](int index) {
      const auto said = call("take_reading", function, index);
      return plugin::Reading{said[0], said[1]};
    });
  } else if (method == "describe_devices") {
    registry.describe_devices(
        [=](int index) { return device_of(call("describe", function, index)); });
  } else if (method == "set_process_group_factory") {
    registry.set_process_group_factory(given[0], {});
  } else if (method == "add_device_type") {
    registry.add_device_type(given[0], [=] { return call("count", function).get<int>(); });
  } else if (method == "set_synchronize") {
    registry.set_synchronize(
        [=](at::Device device) { call("notify_of_device", function, device.str()); });
  } else if (method == "set_mark_step") {
    registry.set_mark_step([=] { call("notify", function); });
  } else if (method == "set_seeding") {
    registry.set_seeding([=](at::Device device, uint64_t seed) {
      call("notify_of_device", function, device.str(), seed);
    });
  } else if (method == "set_process_binding") {
    registry.set_process_binding([=](int index) { call("notify", function, index); });
  } else if (method == "set_memory_stats") {
    registry.set_memory_stats([=](at::Device device) {
      return json::decode<std::map<std::string, int64_t>>(
          call("memory_stats", function, device.str()));
    });
  } else if (method == "declare_hardware") {
    registry.declare_hardware(given[0], given[1], given[2]);
  } else if (method == "declare_on_processor") {
    registry.declare_on_processor();
  } else if (method == "declare_no_process_group") {
    registry.declare_no_process_group(given[0]);
  } else if (method == "declare_unsupported") {
    registry.declare_unsupported(given[0], given[1]);
  } else if (method == "add_version") {
    registry.add_version(given[0], given[1]);
  } else if (method == "add_setting") {
    registry.add_setting(given[0], given[1]);
  } else {
    throw std::logic_error("plugin::Registry has no " + method);
  }
}

}  // namespace

bool load_python_plugin(const std::string& module, plugin::Registry& registry) {
  python::import_package(module);
  const auto declarations = call("declarations_of", module);
  for (const auto& declaration : declarations) pass_on(declaration[0], declaration[1], registry);
  return !declarations.empty();
}

plugin::Device describe_from_python(at::Device device) {
  return python::is_running() ? device_of(call("describe_by_torch", device.str()))
                              : plugin::Device();
}

std::map<std::string, int64_t> memory_stats_from_python(at::Device device) {
  if (!python::is_running()) return {};
  return json::decode<std::map<std::string, int64_t>>(call("memory_stats_by_torch", device.str()));
}

std::optional<int64_t> free_memory_from_python(at::Device device) {
  const auto free = python::is_running() ? call("free_memory_by_torch", device.str()) : Value();
  return free.is_null() ? std::nullopt : std::optional(free.get<int64_t>());
}

}  // namespace assay
