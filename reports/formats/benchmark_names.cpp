#include "reports/formats/benchmark_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "reports/base/text.h"

namespace assay {
namespace {

using Wording = std::map<std::string, std::string>;

using Subject = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kWorkloadSubject = "workload.";

/// The first parts of ids, in the order in which they are shown. The collectives come late, as
/// their many sizes would push the other figures out of sight. A burn-in's sensors come last.
constexpr auto kBenchmarkSubjects = std::to_array<Subject>({
    {"workload.step", "Your model's step"},
    {"gemm", "Matrix product"},
    {"copy", "Memory bandwidth"},
    {"memory", "Memory bandwidth"},
    {"host_to_device", "Copy from host to device"},
    {"device_to_host", "Copy from device to host"},
    {"peer_copy", "Copy between devices"},
    {"training", "Training"},
    {"replay", "Repeated training"},
    {"optimizer", "Optimizer step"},
    {"processor_gemm", "Whole processor: matrix product"},
    {"processor_copy", "Whole processor: memory bandwidth"},
    {"all_reduce", "All-reduce"},
    {"all_gather", "All-gather"},
    {"reduce_scatter", "Reduce-scatter"},
    {"all_to_all", "All-to-all"},
    {"broadcast", "Broadcast"},
    {"reduce", "Reduce"},
    {"gather", "Gather"},
    {"scatter", "Scatter"},
    {"send_receive", "Send and receive"},
    {"temperature", "Temperature"},
    {"power", "Power"},
    {"clock", "Clock"},
});

struct BenchmarkId {
  std::string setting;             ///< What its prefix means.
  std::vector<std::string> parts;  ///< After the prefix. There is at least one.
  size_t subject = 0;              ///< Its place in kBenchmarkSubjects, or their number.
};

BenchmarkId parse_benchmark_id(const std::string& id) {
  static const Wording kSettings = {
      {"burn", " (burn-in)"}, {"cluster", " (across hosts)"}, {"link", " (between two hosts)"}};
  auto parts = split(id, '/');
  std::string setting;
  if (parts.size() > 1 && kSettings.contains(parts.front())) {
    setting = kSettings.at(parts.front());
    parts.erase(parts.begin());
  }
  if (parts.size() > 1 && parts.front() == "collective") parts.erase(parts.begin());
  const auto subject = std::ranges::find(kBenchmarkSubjects, parts.front(), &Subject::first) -
                       kBenchmarkSubjects.begin();
  return {setting, parts, static_cast<size_t>(subject)};
}

/// A later part of the id whose first part is `subject`.
std::string benchmark_detail(const std::string& subject, const std::string& part) {
  static const Wording kDetails = {{"adamw", "AdamW"},        {"sgd", "SGD"},
                                   {"dp", "DataParallel"},    {"ddp", "DDP"},
                                   {"32_true", "fp32"},       {"bf16_mixed", "bf16 mixed"},
                                   {"16_mixed", "fp16 mixed"}};
  static const std::map<char, std::string> kSizes = {{'k', "KiB"}, {'m', "MiB"}, {'g', "GiB"}};
  if (kDetails.contains(part)) return kDetails.at(part);
  if (part == "single") return subject == "training" ? "one device" : "tensor by tensor";
  if (subject.starts_with(kWorkloadSubject)) {
    // The shapes come before a hash, which only tells calls apart.
    auto shapes = split(part, '_');
    if (shapes.size() > 1) shapes.pop_back();
    return joined(shapes, " ");
  }
  if (parse_int(part))
    return subject.ends_with("gemm") ? fmt::format("{0} × {0}", part) : part + " B";
  if (!part.empty() && kSizes.contains(part.back())) {
    if (const auto count = parse_int(std::string_view(part).substr(0, part.size() - 1)))
      return fmt::format("{} {}", *count, kSizes.at(part.back()));
  }
  return part;
}

}  // namespace

std::string benchmark_name(const std::string& id) {
  const auto [setting, parts, subject] = parse_benchmark_id(id);
  std::string name;
  if (subject < kBenchmarkSubjects.size()) {
    name = kBenchmarkSubjects.at(subject).second;
  } else if (parts.front().starts_with(kWorkloadSubject)) {
    name = "Your model's " + parts.front().substr(kWorkloadSubject.size());
  } else {
    return id;
  }
  for (const auto& part : std::span(parts).subspan(1))
    name += ", " + benchmark_detail(parts.front(), part);
  return name + setting;
}

size_t benchmark_rank(const std::string& id) { return parse_benchmark_id(id).subject; }

}  // namespace assay
