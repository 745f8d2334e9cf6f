// The C++ half of python_case.py.
#include "harness/worker/api/python_case.h"

#include <fmt/format.h>

#include <bit>
#include <span>

#include "harness/protocol/channel.h"
#include "harness/torch/python/python.h"
#include "harness/worker/api/context.h"
#include "reports/base/text.h"

namespace assay {
namespace {

using json::Value;

/// The oldest release on which the Python suites have run.
constexpr const char* kOldestPythonTorch = "2.10";

Check check_of(const Value& asked) {
  return {asked["check"].get<std::string>(), asked["file"].get<std::string>(),
          asked["line"].get<int>()};
}

Expected expected_of(const Value& asked) {
  return to_array(python::tensor_at(asked["expected"]))
      .map([bound = asked["bound"].get<double>()](double value) { return Approx(value, bound); });
}

bool make_check(Context& ctx, const Value& asked) {
  std::optional<Context::Part> part;
  if (!asked["during"].get<std::string>().empty()) part.emplace(ctx, asked["during"]);
  if (asked.contains("holds"))
    return ctx.expect(check_of(asked), asked["holds"], asked["otherwise"].get<std::string>());
  const auto actual = python::tensor_at(asked["actual"]);
  return asked["bound"].is_null()
             ? ctx.expect_same(check_of(asked), actual, python::tensor_at(asked["expected"]))
             : ctx.expect_close(check_of(asked), actual, expected_of(asked));
}

void fill(Random& random, const Value& asked) {
  const auto tensor = python::tensor_at(asked["tensor"]);
  for (double& value :
       std::span(tensor.mutable_data_ptr<double>(), static_cast<size_t>(tensor.numel())))
    value = asked.contains("low") ? static_cast<double>(random.integer(asked["low"], asked["high"]))
                                  : random.normal();
}

Value format_named(const Value& asked) {
  const auto& format = format_of(python::tensor_at(asked["tensor"]).scalar_type());
  return {{"roundoff", format.roundoff},
          {"underflow", format.underflow},
          {"accumulator_roundoff", format.accumulator().roundoff},
          {"sigmas", kSigmas}};
}

Value serve_case(Context& ctx, const std::string& what, const Value& asked) {
  if (what == "check") return make_check(ctx, asked);
  if (what == "mismatch")
    return compare(to_array(python::tensor_at(asked["actual"])), expected_of(asked)).mismatch;
  if (what == "format") return format_named(asked);
  if (what == "fill") {
    fill(ctx.random(), asked);
  } else if (what == "seed") {
    ctx.backend().seed(ctx.device(), asked["seed"]);
  } else if (what == "skip") {
    Context::skip(asked["text"].get<std::string>());
  } else if (what == "remark") {
    ctx.remark(asked["text"]);
  } else if (what == "hazard") {
    ctx.note_hazard(asked["text"]);
  } else {
    throw std::logic_error("a case cannot ask for " + what);
  }
  return {};
}

/// Python calls it through ctypes, so no exception may leave it.
extern "C" const char* answer_python(Context* ctx, const char* request) {
  static std::string answer;
  try {
    const auto asked = Value::parse(request);
    answer = json::dump({{"result", serve_case(*ctx, asked["what"], asked)}});
  } catch (const std::exception& error) {
    answer = json::dump({{"error", first_line(error.what())}});
  }
  return answer.c_str();
}

void run_in_python(Context& ctx, const std::string& module, const std::string& function,
                   const Params& params, bool connects) {
  const auto device = ctx.device();
  if (connects) ctx.communicator();
  const auto devices = transformed(ctx.group_indices(),
                                   [&](int index) { return ctx.backend().device(index).str(); });
  python::call("assay.harness.worker.api.python_case", "run", module, function, params,
               Value{{"seed", ctx.random().bits() >> 32U},
                     {"rank", ctx.rank()},
                     {"world_size", ctx.world_size()},
                     {"device", device.str()},
                     {"devices", devices},
                     {"connects", connects},
                     {"stack_signal", stack_request_signal()},
                     {"answer", std::bit_cast<uintptr_t>(&answer_python)},
                     {"context", std::bit_cast<uintptr_t>(&ctx)}});
}

Params labels_of(const std::vector<AxisInfo>& axes, const Combination& combination) {
  Params params;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    params[axes[axis].name] = axes[axis].points[combination[axis]].label;
  return params;
}

bool needs_group(const Requirements& needs, const std::vector<AxisInfo>& axes,
                 const Combination& combination) {
  auto all = needs;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    all += axes[axis].points[combination[axis]].needs;
  return !all.collective.empty();
}

}  // namespace

PythonCases::PythonCases(const std::string& module, const Requirements& needs,
                         const std::vector<PythonCase>& cases) {
  const auto words = split(module, '/');
  const auto name = "assay.suites." + joined(words, ".");
  for (const auto& one : cases) {
    Family family{.name = fmt::format("{}.{}", words.front(), one.name),
                  .axes = one.axes,
                  .needs = {.min_torch = kOldestPythonTorch, .python = true},
                  .level = Level::kStandard,
                  .crossed_axes = one.crossed_axes,
                  .kind = one.kind,
                  .by_name_only = words.front() == "defects"};
    family.needs += needs;
    family.needs += one.needs;
    family.run = [name, one, own = family.needs](Context& ctx, const Combination& combination) {
      run_in_python(ctx, name, one.name, labels_of(one.axes, combination),
                    needs_group(own, one.axes, combination));
    };
    if (one.where) {
      family.is_valid = [one](const Combination& combination) {
        return one.where(labels_of(one.axes, combination));
      };
    }
    register_family(std::move(family));
  }
}

AxisInfo choices(const std::string& name, const std::string& labels) {
  return {name, transformed(split(labels, ' '),
                            [](const std::string& label) { return AxisPoint{label}; })};
}

}  // namespace assay
