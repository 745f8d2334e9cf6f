#include "reports/formats/prometheus.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "reports/base/text.h"
#include "reports/base/times.h"
#include "reports/model/hosts.h"

namespace assay {
namespace {

std::string label_value(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped;
}

/// The format wants each metric's samples together, and each set of labels once.
class Gauges {
 public:
  void add_report(const Report& report, const Summary& summary, const std::string& host) {
    const auto& run = report.run;
    common_ = {{"host", host},
               {"command", run.passive ? "passive" : std::string(name_of(run.command))}};
    add("assay_info", "What was run.", 1,
        {{"backend", run.backend},
         {"level", std::string(name_of(run.level))},
         {"torch", report.machine.torch.version},
         {"simulated", run.simulated ? "true" : "false"},
         {"injected", run.injected}});
    for (const auto verdict : spellings(Verdict{})) {
      add("assay_verdict", "1 for the verdict of the run.",
          verdict == name_of(summary.verdict) ? 1 : 0, {{"verdict", std::string(verdict)}});
    }
    add("assay_answers", "What the run says of the hardware and of the software.", 1,
        {{"hardware", std::string(name_of(summary.answers.hardware))},
         {"software", std::string(name_of(summary.answers.software))}});
    add("assay_start_time_seconds", "When the run began.",
        static_cast<double>(parse_time(run.started).value_or(0)));
    add("assay_duration_seconds", "How long the run took.", run.seconds);
    add("assay_policy_breaches", "Rules of the policy that are not met.",
        report.policy ? static_cast<double>(report.policy->violations.size()) : 0);
    for (const auto& [suite, counts] : summary.suites) {
      for (const auto& [status, count] : counts)
        add("assay_cases", "Results by suite and status.", count,
            {{"suite", suite}, {"status", status}});
    }
    for (const auto& device : run.devices) {
      add("assay_device_at_fault", "1 if the failures point to this tested device.",
          static_cast<double>(std::ranges::count(summary.suspects, device)), {{"device", device}});
    }
    for (const auto& benchmark : report.benchmarks) {
      if (benchmark.host) continue;
      add("assay_benchmark", "A benchmark's median, in its unit.", benchmark.value,
          {{"id", benchmark.id},
           {"devices", place_of({}, benchmark.devices)},
           {"unit", benchmark.unit}});
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const auto& [name, gauge] : gauges_) {
      text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, gauge.help);
      for (const auto& [labels, value] : gauge.samples)
        text += fmt::format("{}{{{}}} {}\n", name, labels, value);
    }
    return text;
  }

 private:
  struct Gauge {
    std::string help;
    std::map<std::string, double> samples;
  };

  void add(const char* name, const char* help, double value, Params labels = {}) {
    labels.insert(common_.begin(), common_.end());
    std::vector<std::string> parts;
    parts.reserve(labels.size());
    for (const auto& [key, text] : labels)
      parts.push_back(fmt::format("{}=\"{}\"", key, label_value(text)));
    gauges_[name].help = help;
    gauges_[name].samples[joined(parts, ",")] = value;
  }

  Params common_;
  std::map<std::string, Gauge> gauges_;
};

}  // namespace

std::string to_prometheus(const Report& report, const Summary& summary) {
  Gauges gauges;
  gauges.add_report(report, summary, report.hosts.empty() ? report.machine.host : "");
  auto own = summary.hosts.begin();
  for_each_host(report,
                [&](const Report& host) { gauges.add_report(host, *own++, host.machine.host); });
  return gauges.text();
}

}  // namespace assay
