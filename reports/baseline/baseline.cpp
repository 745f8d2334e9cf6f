#include "reports/baseline/baseline.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/analysis/suspects.h"
#include "reports/base/config_json.h"
#include "reports/base/files.h"
#include "reports/base/json.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr const char* kBaselineSchema = "assay.baseline/1";

/// Parts of the names of variables that choose kernels or algorithms.
constexpr std::array kKernelVariables = {"TF32",    "CUBLAS_",    "MKL_CBWR",  "MKL_ENABLE",
                                         "ONEDNN_", "ALLOC_CONF", "NCCL_ALGO", "NCCL_PROTO",
                                         "NVLS",    "PT_HPU_"};

std::vector<std::string> differences_between(const Params& own, const Params& listed) {
  auto all = own;
  all.insert(listed.begin(), listed.end());
  std::vector<std::string> differences;
  for (const auto& [name, unused] : all) {
    const auto value_in = [&key = name](const Params& stack) {
      return stack.contains(key) ? stack.at(key) : "none";
    };
    if (value_in(own) != value_in(listed))
      differences.push_back(fmt::format("{} is {}, not {}", name, value_in(own), value_in(listed)));
  }
  return differences;
}

StackBaseline parse_stack(const ConfigJson& entry) {
  entry.allow_keys({"stack", "hosts", "failures"});
  StackBaseline parsed;
  const auto stack = entry.at("stack");
  for (const auto& name : stack.keys()) parsed.stack[name] = stack.at(name).text();
  for (const auto& failure : entry.at("failures").elements()) {
    failure.allow_keys({"id", "devices", "signature", "example"});
    auto signature = transformed(failure.at("signature").elements(), &ConfigJson::text);
    if (signature.empty()) failure.at("signature").refuse("must not be empty");
    std::ranges::sort(signature);
    parsed.failures.push_back({failure.at("id").text(), failure.at("devices").count(), signature});
  }
  return parsed;
}

}  // namespace

Params exact_stack(const Report& host, const std::vector<std::string>& devices) {
  const auto& [run, machine] = std::tie(host.run, host.machine);
  const auto& backend = backend_under_test(host);
  std::set<std::string> models;
  for (const auto& device : backend.devices) {
    if (backend.logical_devices || contains(devices, backend.label(device.index)))
      models.insert(device.name);
  }
  auto stack = backend.versions;
  stack.merge(Params{{"backend", run.backend},
                     {"device", joined({models.begin(), models.end()}, " + ")},
                     {"torch", machine.torch.version},
                     {"plugins", joined(run.plugins, " ")},
                     {"simulated", run.simulated ? "yes" : ""},
                     {"injected", run.injected}});
  if (!backend.is_accelerator()) {
    stack["cpu kernels"] = machine.torch.cpu_capability;
    stack["threads"] = std::to_string(run.threads);
  }
  for (const auto& [name, value] : machine.torch.build) stack["build " + name] = value;
  for (const auto& [name, value] : machine.environment) {
    for (const char* word : kKernelVariables) {
      if (name.find(word) != std::string::npos) stack["$" + name] = value;
    }
  }
  for (auto& [name, value] : stack) value = trimmed(printable(value));
  std::erase_if(stack, [](const auto& fact) { return fact.second.empty(); });
  return stack;
}

std::optional<Params> exact_stack_of(const Report& report, const CaseResult& result) {
  if (report.hosts.empty()) return exact_stack(report, result.devices);
  std::map<std::string, std::vector<std::string>> by_host;
  for (const auto& device : result.devices) {
    const auto full = qualified(result.host, device);
    const size_t slash = full.rfind('/');
    by_host[full.substr(0, slash)].push_back(full.substr(slash + 1));
  }
  std::set<Params> stacks;
  for (const auto& host : report.hosts) {
    if (const auto found = by_host.find(host.machine.host); found != by_host.end())
      stacks.insert(exact_stack(host, found->second));
  }
  return stacks.size() == 1 ? std::optional(*stacks.begin()) : std::nullopt;
}

std::string why_unfit_for_a_baseline(const CaseResult& failure) {
  if ((failure.waiver ? failure.waiver->status : failure.status) == Status::kFlaky)
    return "it is flaky";
  if (failure.cause == Cause::kDevice || failure.cause == Cause::kEnvironment)
    return fmt::format("its cause is {}", name_of(*failure.cause));
  if (!is_repeatable(failure) || !failure.signature || failure.signature->empty())
    return "it has not failed again in the same way";
  return "";
}

bool Baseline::lists(const Report& report, const CaseResult& failure) const {
  const auto own = exact_stack_of(report, failure);
  return std::ranges::any_of(stacks, [&](const StackBaseline& listed) {
    return listed.stack == own &&
           std::ranges::any_of(listed.failures, [&](const ExpectedFailure& expected) {
             return expected.id == failure.id && expected.devices == std::ssize(failure.devices) &&
                    expected.signature == failure.signature;
           });
  });
}

BaselineUse Baseline::use_on(const Report& host) const {
  BaselineUse use{file};
  for (const auto& device : host.run.devices) {
    const auto own = exact_stack(host, {device});
    const auto each = transformed(
        stacks, [&](const auto& listed) { return differences_between(own, listed.stack); });
    add_new(use.differences, std::ranges::min(each, {}, &std::vector<std::string>::size));
  }
  return use;
}

void Baseline::apply(Report& report) const {
  report.baseline = report.hosts.empty() ? use_on(report) : BaselineUse{file};
  for (auto& host : report.hosts) host.baseline = use_on(host);
  for (auto& result : report.cases) {
    const bool was_in_baseline = result.defect == kBaselineDefect;
    if (!was_in_baseline && !result.went_wrong()) continue;
    if (why_unfit_for_a_baseline(result).empty() && lists(report, result)) {
      attribute_to(kBaselineDefect, /*strict=*/false, result);
    } else if (was_in_baseline) {
      result.status = Status::kFail;
      result.cause = Cause::kUnknown;
      result.defect.reset();
      result.message += "\nThe run's own baseline listed this failure, but " + file + " does not.";
    }
  }
}

Baseline read_baseline(const std::filesystem::path& path) {
  constexpr size_t kLargestBaseline = size_t{32} << 20U;
  const auto root = ConfigJson::parse(read_config_file(path, kLargestBaseline), path.string());
  if (root.at("schema").text() != kBaselineSchema)
    root.at("schema").refuse(
        fmt::format("must be {}, as `assay baseline` writes it", kBaselineSchema));
  root.allow_keys({"schema", "stacks"});
  Baseline baseline{path.string()};
  for (const auto& entry : root.at("stacks").elements())
    baseline.stacks.push_back(parse_stack(entry));
  if (baseline.stacks.empty()) root.at("stacks").refuse("must not be empty");
  return baseline;
}

std::string to_json(const Baseline& baseline) {
  return json::dump({{"schema", kBaselineSchema}, {"stacks", json::encode(baseline.stacks)}}, 2) +
         "\n";
}

}  // namespace assay
