#include "harness/torch/backends/math_settings.h"

#include <ATen/Context.h>

#include "harness/torch/compat/quiet_warnings.h"
#include "harness/torch/dispatch/recording.h"

namespace assay {
namespace {

struct MathSwitch {
  const char* name;
  bool value;  ///< Unless one of the settings' members says.
  void (*set)(at::Context&, bool);
  bool MathSettings::* member = nullptr;
};

constexpr std::array<MathSwitch, 12> kMathSwitches = {{
    {"tf32_products", false, [](at::Context& c, bool on) { c.setAllowTF32CuBLAS(on); },
     &MathSettings::tf32_products},
    {"tf32_convolutions", false, [](at::Context& c, bool on) { c.setAllowTF32CuDNN(on); },
     &MathSettings::tf32_convolutions},
    {"onednn_tf32", false, [](at::Context& c, bool on) { c.setAllowTF32OneDNN(on); }},
    {"cpu_fp16_reduced_precision_reduction", false,
     [](at::Context& c, bool on) { c.setAllowFP16ReductionCPU(on); }},
    {"fp16_reduced_precision_reduction", false,
     [](at::Context& c, bool on) { c.setAllowFP16ReductionCuBLAS(on); },
     &MathSettings::reduced_precision_reductions},
    {"bf16_reduced_precision_reduction", false,
     [](at::Context& c, bool on) { c.setAllowBF16ReductionCuBLAS(on); },
     &MathSettings::reduced_precision_reductions},
    {"fp16_accumulation", false,
     [](at::Context& c, bool on) { c.setAllowFP16AccumulationCuBLAS(on); }},
    {"attention_reduced_precision_reduction", false,
     [](at::Context& c, bool on) { c.setAllowFP16BF16ReductionMathSDP(on); }},
    {"cudnn", true, [](at::Context& c, bool on) { c.setUserEnabledCuDNN(on); }},
    {"cudnn_benchmark", false, [](at::Context& c, bool on) { c.setBenchmarkCuDNN(on); },
     &MathSettings::autotuning},
    {"cudnn_deterministic", true, [](at::Context& c, bool on) { c.setDeterministicCuDNN(on); },
     &MathSettings::deterministic_convolutions},
    // Training runs the other kernels, so they are the ones to check.
    {"deterministic_algorithms", false,
     [](at::Context& c, bool on) { c.setDeterministicAlgorithms(on, false); }},
}};

/// Those that differ from PyTorch's defaults, or from what was recorded before.
void record_math_settings(Recording& recording, const MathSettings& settings) {
  using Switch = std::pair<const char*, bool MathSettings::*>;
  constexpr std::array<Switch, 6> kInPython = {{
      {"cuda.matmul.allow_tf32", &MathSettings::tf32_products},
      {"cudnn.allow_tf32", &MathSettings::tf32_convolutions},
      {"cuda.matmul.allow_fp16_reduced_precision_reduction",
       &MathSettings::reduced_precision_reductions},
      {"cuda.matmul.allow_bf16_reduced_precision_reduction",
       &MathSettings::reduced_precision_reductions},
      {"cudnn.benchmark", &MathSettings::autotuning},
      {"cudnn.deterministic", &MathSettings::deterministic_convolutions},
  }};
  // A process records one case.
  static auto recorded = MathSettings::of(Settings::kDefaults);
  for (const auto& [name, member] : kInPython) {
    if (settings.*member != recorded.*member)
      recording.add_setting(
          fmt::format("torch.backends.{} = {}", name, settings.*member ? "True" : "False"));
  }
  recorded = settings;
}

}  // namespace

MathSettings MathSettings::of(Settings settings) {
  if (settings == Settings::kStrict) return {};
  const bool fast = settings == Settings::kFast;
  return {.tf32_products = fast,
          .tf32_convolutions = true,
          .reduced_precision_reductions = true,
          .autotuning = fast,
          .deterministic_convolutions = false};
}

void set_math_settings(const MathSettings& settings) {
  // Newer releases have a second set of TF32 switches, and advertise it.
  const QuietWarnings quiet;
  for (const auto& [name, value, set, member] : kMathSwitches)
    set(at::globalContext(), member == nullptr ? value : settings.*member);
  // A processor heeds none of them.
  if (auto* recording = Recording::active(); recording != nullptr && at::hasCUDA())
    record_math_settings(*recording, settings);
}

void change_math_settings(const MathSettings& settings) {
  const QuietWarnings quiet;
  for (const auto& [name, value, set, member] : kMathSwitches) {
    if (member != nullptr) set(at::globalContext(), settings.*member);
  }
}

std::map<std::string, std::string> math_settings() {
  std::map<std::string, std::string> settings;
  for (const auto& [name, value, set, member] : kMathSwitches)
    settings[name] = value ? "on" : "off";
  return settings;
}

}  // namespace assay
