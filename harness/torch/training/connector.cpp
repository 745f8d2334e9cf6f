#include "harness/torch/training/connector.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "harness/platform/devices.h"
#include "reports/base/text.h"

namespace assay {
namespace {

void refuse_if(bool conflict, const std::string& message) {
  if (conflict) throw std::invalid_argument(message);
}

const BackendInfo& choose_accelerator(std::string name,
                                      const std::vector<BackendInfo>& accelerators) {
  std::vector<std::string> known = {"auto", "gpu"};
  std::vector<std::string> usable;
  for (const auto& accelerator : accelerators) {
    known.push_back(accelerator.name);
    if (accelerator.available) usable.push_back(accelerator.name);
    if (name == "auto" && accelerator.available && !accelerator.logical_devices)
      name = accelerator.name;
  }
  if (name == "auto") name = "cpu";
  if (name == "gpu") name = "cuda";
  const auto found = std::ranges::find(accelerators, name, &BackendInfo::name);
  if (found == accelerators.end())
    throw std::invalid_argument(unknown_name("accelerator", name, known));
  refuse_if(!found->available,
            fmt::format("{} can not run on your system: {}. The available accelerators are: {}",
                        name, found->reason, fmt::join(usable, ", ")));
  return *found;
}

std::vector<int> choose_indices(const std::string& devices, const BackendInfo& accelerator) {
  auto request = DeviceRequest::parse(devices);
  const bool counts_only = accelerator.logical_devices || accelerator.one_device_per_process;
  refuse_if(counts_only && !request.list.empty(),
            fmt::format("`devices` for {} must be a count or auto, not a list", accelerator.name));
  if (accelerator.logical_devices && !request.count) {
    refuse_if(trimmed(devices) == "-1",
              fmt::format("`devices` for {} must be a count above 0", accelerator.name));
    request.count = 1;
  }
  return choose_devices(accelerator, request).devices;
}

StrategyKind parse_strategy(const std::string& name, const StrategyParts& parts) {
  if (const auto kind = from_name<StrategyKind>(name)) return *kind;
  auto known = names_of<StrategyKind>();
  known.emplace(known.begin(), "auto");
  refuse_if(name != "auto", unknown_name("strategy", name, known));
  return parts.devices.size() > 1 || parts.nodes > 1 ? StrategyKind::kDdp : StrategyKind::kSingle;
}

Precision parse_precision(const std::string& text, std::vector<std::string>& warnings) {
  auto name = text;
  if (text == "64" || text == "32") name += "-true";
  if (text == "16" || text == "bf16") {
    name += "-mixed";
    warnings.push_back(fmt::format("precision {} is taken as {}; say so instead", text, name));
  }
  if (const auto precision = from_name<Precision>(name)) return *precision;
  throw std::invalid_argument(unknown_name("precision", text, names_of<Precision>()));
}

/// The one plugin of a kind, whether it was given as a plugin or on the strategy.
template <class Kind>
void take_plugin(const std::vector<Plugin>& plugins, std::shared_ptr<Kind>& part,
                 const char* kind) {
  const bool on_strategy = part != nullptr;
  for (const auto& plugin : plugins) {
    const auto* given = std::get_if<std::shared_ptr<Kind>>(&plugin);
    if (given == nullptr) continue;
    refuse_if(on_strategy,
              fmt::format("a {} is set both on the strategy and in plugins; choose one", kind));
    refuse_if(part != nullptr, fmt::format("plugins has more than one {}", kind));
    part = *given;
  }
}

void settle_precision(const Configuration& configuration, StrategyParts& parts,
                      std::vector<std::string>& warnings) {
  take_plugin(configuration.plugins, parts.precision, "precision plugin");
  auto precision = parse_precision(configuration.precision.value_or("32-true"), warnings);
  if (parts.precision) {
    refuse_if(configuration.precision && precision != parts.precision->precision(),
              fmt::format("precision is {}, but the precision plugin is {}; choose one",
                          name_of(precision), name_of(parts.precision->precision())));
    return;
  }
  if (parts.accelerator == "cpu" && precision == Precision::k16Mixed) {
    warnings.emplace_back(
        "16-mixed on the CPU is taken as bf16-mixed; pass a MixedPrecision plugin to keep fp16");
    precision = Precision::kBf16Mixed;
  }
  parts.precision = make_precision_plugin(precision);
}

const BackendInfo& settle_hardware(const Configuration& configuration,
                                   const std::vector<BackendInfo>& accelerators,
                                   StrategyParts& parts) {
  const bool named = configuration.accelerator != "auto";
  const auto& accelerator = choose_accelerator(
      named || parts.accelerator.empty() ? configuration.accelerator : parts.accelerator,
      accelerators);
  refuse_if(!parts.accelerator.empty() && parts.accelerator != accelerator.name,
            fmt::format("the strategy's devices are on {}, but accelerator is {}",
                        parts.accelerator, accelerator.name));
  parts.accelerator = accelerator.name;
  if (parts.devices.empty()) {
    parts.devices = choose_indices(configuration.devices, accelerator);
  } else {
    refuse_if(configuration.devices != "auto",
              "devices are set both on the strategy and as an argument; choose one");
    choose_devices(accelerator,
                   DeviceRequest::parse(fmt::format("{},", fmt::join(parts.devices, ","))));
  }
  refuse_if(configuration.num_nodes < 1, "num_nodes must be at least 1");
  parts.nodes = configuration.num_nodes;
  return accelerator;
}

}  // namespace

Connection connect(const Configuration& configuration, const std::vector<BackendInfo>& accelerators,
                   const Environment& environment) {
  Connection connection;
  const auto* name = std::get_if<std::string>(&configuration.strategy);
  if (name == nullptr)
    connection.strategy = std::get<std::shared_ptr<Strategy>>(configuration.strategy);
  auto parts = connection.strategy ? connection.strategy->parts : StrategyParts{};

  const auto& accelerator = settle_hardware(configuration, accelerators, parts);
  settle_precision(configuration, parts, connection.warnings);
  take_plugin(configuration.plugins, parts.cluster, "cluster environment");
  if (!parts.cluster) parts.cluster = detect_cluster(environment);

  if (name != nullptr) connection.strategy = make_strategy(parse_strategy(*name, parts));
  auto& strategy = *connection.strategy;
  strategy.parts = std::move(parts);
  strategy.validate();
  refuse_if(accelerator.one_device_per_process && strategy.own_devices().size() > 1,
            fmt::format("{} needs several devices in one process, and {} allows one",
                        strategy.name(), accelerator.name));
  return connection;
}

}  // namespace assay
