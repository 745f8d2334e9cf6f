// Loads what --plugin names.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace assay {

/// Called with each plug-in's name before it loads, and with an empty one after the last.
using OnLoading = std::function<void(const std::string&)>;

/// Each is a library's path or `python:MODULE`. Once per process, after the fork: a vendor's code
/// may touch its driver as it loads. Throws BadInput with the cause.
void load_plugins(const std::vector<std::string>& plugins, const OnLoading& on_loading);

struct PluginEffects {
  std::vector<std::string> replaced_operators;
  std::string backend;  ///< Of the device type that they add; empty for none.
};

/// The same. It also throws for a plug-in that does nothing, since the run would then pass with the
/// vendor's stack untouched.
PluginEffects inspect_plugins(const std::vector<std::string>& plugins, const OnLoading& on_loading);

}  // namespace assay
