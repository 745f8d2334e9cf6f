// Turns Lightning's arguments into a strategy that is ready to set a module up.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "harness/torch/training/strategy.h"

namespace assay {

using Plugin = std::variant<std::shared_ptr<PrecisionPlugin>, std::shared_ptr<ClusterEnvironment>>;

struct Configuration {
  std::string accelerator = "auto";  ///< Also `gpu`, or a backend's name.
  std::string devices = "auto";      ///< Also `-1`, a count, or a list such as `0,1`.
  /// `auto` or the name of a StrategyKind; or an object, which is kept.
  std::variant<std::string, std::shared_ptr<Strategy>> strategy = "auto";
  /// A precision's name, or `64`, `32`, `16` or `bf16`. The default is `32-true`.
  std::optional<std::string> precision;
  std::vector<Plugin> plugins;
  int num_nodes = 1;
};

struct Connection {
  std::shared_ptr<Strategy> strategy;
  std::vector<std::string> warnings;
};

/// `accelerators` are as probed; `auto` takes the first usable one that is not the CPU. It touches
/// no device. Throws a std::exception that names the conflict.
Connection connect(const Configuration& configuration, const std::vector<BackendInfo>& accelerators,
                   const Environment& environment);

}  // namespace assay
