#include "harness/worker/server/plugins.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "harness/platform/shared_library.h"
#include "harness/torch/backends/plugin/generic_backend.h"
#include "harness/torch/compat/torch_info.h"
#include "harness/torch/dispatch/kernels.h"
#include "harness/torch/python/python_plugin.h"
#include "harness/worker/api/context.h"
#include "harness/worker/api/registry.h"
#include "harness/worker/server/catalog.h"
#include "reports/base/errors.h"

namespace assay {
namespace {

class PluginCase final : public plugin::Case {
 public:
  explicit PluginCase(Context& ctx) : ctx_(ctx), seed_(ctx.random().bits()) {}

  at::Device device() override { return ctx_.device(); }
  [[nodiscard]] uint64_t seed() const override { return seed_; }
  void expect(const std::string& check, bool holds, const std::string& otherwise) override {
    ctx_.expect(check, holds, otherwise);
  }
  void expect_close(const std::string& check, const at::Tensor& actual, const at::Tensor& expected,
                    double bound) override {
    ctx_.expect_close(check, actual, to_array(expected).map([=](double x) {
      return Approx(x, bound > 0 ? bound : 0);
    }));
  }
  void skip(const std::string& reason) override { Context::skip(reason); }

 private:
  Context& ctx_;
  uint64_t seed_;
};

class PluginRegistry final : public plugin::Registry {
 public:
  void add_case(const std::string& id, std::function<void(plugin::Case&)> body) override {
    add({.name = id, .run = [body = std::move(body)](Context& ctx, const Combination& /*none*/) {
           PluginCase adapter(ctx);
           body(adapter);
         }});
  }

  void add_health_reading(const std::string& name,
                          std::function<plugin::Reading(int)> read) override {
    add({.name = "health." + name,
         .run = [read = std::move(read)](
                    Context& ctx,
                    const Combination& /*none*/) { ctx.judge(read(ctx.indices().front())); },
         .kind = CaseKind::kReading});
  }

  void describe_devices(std::function<plugin::Device(int)> describe) override {
    declare().describe = std::move(describe);
  }

  void set_process_group_factory(const std::string& name,
                                 plugin::ProcessGroupFactory factory) override {
    declare().group_name = name;
    declare().make_group = std::move(factory);
    declare().no_group.reset();
  }

  void add_device_type(const std::string& type, std::function<int()> count) override {
    declare().type = at::Device(type).type();
    declare().count = std::move(count);
    if (parts.type == at::kCPU || parts.type == at::kCUDA || parts.type == at::kHPU)
      throw BadInput(fmt::format("the device type {} has a backend of assay's own", type));
  }

  void set_synchronize(std::function<void(at::Device)> wait) override {
    declare().synchronize = std::move(wait);
  }

  void set_mark_step(std::function<void()> mark) override { declare().mark_step = std::move(mark); }

  void set_seeding(std::function<void(at::Device, uint64_t)> seed) override {
    declare().seed = std::move(seed);
  }

  void set_process_binding(std::function<void(int)> bind) override {
    declare().bind = std::move(bind);
  }

  void set_memory_stats(std::function<std::map<std::string, int64_t>(at::Device)> read) override {
    declare().memory_stats = std::move(read);
  }

  void declare_hardware(unsigned pci_vendor, const std::string& device_files,
                        const std::string& visibility_variable) override {
    declare().vendor = declared_vendor(pci_vendor, device_files, visibility_variable);
  }

  void declare_on_processor() override { declare().on_processor = true; }

  void declare_no_process_group(const std::string& reason) override { declare().no_group = reason; }

  void declare_unsupported(const std::string& cases, const std::string& reason) override {
    declare().unsupported[cases] = reason;
  }

  void add_version(const std::string& name, const std::string& version) override {
    declare().versions[name] = version;
  }

  void add_setting(const std::string& name, const std::string& value) override {
    declare().settings[name] = value;
  }

  VendorParts parts;
  bool speaks_of_devices = false;

 private:
  VendorParts& declare() {
    speaks_of_devices = true;
    return parts;
  }

  static void add(Family family) {
    const auto& id = family.name;
    const bool legal = is_legal_name(id) && id.find('.') > 0 && id.find('.') < id.size() - 1;
    if (!legal || std::ranges::count(families(), id, &Family::name) > 0)
      throw BadInput(
          fmt::format("the case id \"{}\" is taken, or is not suite.case in [a-z0-9_.]", id));
    register_family(std::move(family));
  }
};

/// The LibTorch release in the stamp of ASSAY_PLUGIN; empty for a library that has none.
std::string stamped_release(const std::string& path) {
  constexpr std::string_view kStamp = "assay plug-in for LibTorch ";
  std::ifstream file(path, std::ios::binary);
  if (!file || !std::filesystem::is_regular_file(path))
    throw BadInput("there is no such file, or it cannot be read");
  for (std::string text; std::getline(file, text, '\0');) {
    if (const auto start = text.find(kStamp); start != std::string::npos)
      return text.substr(start + kStamp.size());
  }
  return "";
}

/// Whether it has an entry point.
bool load_library(const std::string& path, PluginRegistry& registry) {
  if (const auto release = stamped_release(path);
      !release.empty() && release != compiled_torch_version()) {
    throw BadInput(fmt::format("it was built for LibTorch {}, and assay for {}; rebuild it",
                               release, compiled_torch_version()));
  }
  const SharedLibrary library({path}, RTLD_GLOBAL);
  if (!library) {
    const bool lacks_symbol = library.error().find("undefined symbol") != std::string::npos;
    throw BadInput(
        library.error() +
        (lacks_symbol ? "; was it built for LibTorch " + compiled_torch_version() + "?" : ""));
  }
  auto* entry = library.find<void(plugin::Registry&)>("assay_plugin_1");
  if (entry != nullptr) entry(registry);
  return entry != nullptr;
}

/// Whether it has an entry point.
bool load_plugin(const std::string& name, PluginRegistry& registry) try {
  if (!name.starts_with(kPythonPlugin)) return load_library(name, registry);
  return load_python_plugin(name.substr(kPythonPlugin.size()), registry);
} catch (const std::exception& error) {
  throw BadInput(fmt::format("--plugin {}: {}", name, error.what()));
} catch (...) {
  throw BadInput(fmt::format("--plugin {}: it threw something other than a std::exception", name));
}

}  // namespace

void load_plugins(const std::vector<std::string>& plugins, const OnLoading& on_loading) {
  PluginRegistry registry;
  for (const auto& name : plugins) {
    on_loading(name);
    load_plugin(name, registry);
  }
  register_generic_backend(std::move(registry.parts));
  if (!plugins.empty()) on_loading("");
}

PluginEffects inspect_plugins(const std::vector<std::string>& plugins,
                              const OnLoading& on_loading) {
  PluginRegistry registry;
  PluginEffects effects;
  std::string idle;
  for (const auto& name : plugins) {
    const auto before = read_kernel_table();
    on_loading(name);
    const bool has_entry = load_plugin(name, registry);
    const auto own = replaced_since(before);
    add_new(effects.replaced_operators, own);
    if (!has_entry && own.empty()) idle = name;
  }
  effects.backend = register_generic_backend(std::move(registry.parts));
  if (!effects.backend.empty()) return effects;
  if (!idle.empty()) {
    throw BadInput(fmt::format(
        "--plugin {}: it adds no device type to LibTorch, replaces no kernel "
        "in its dispatcher, and has no {}",
        idle, idle.starts_with(kPythonPlugin) ? "function assay_plugin" : "symbol assay_plugin_1"));
  }
  if (registry.speaks_of_devices)
    throw BadInput(
        "--plugin: devices or their process group are described, but no plug-in adds a device type "
        "to LibTorch");
  return effects;
}

}  // namespace assay
