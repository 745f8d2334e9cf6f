// The failures that one stack is expected to have, as trusted nodes have shown them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "reports/model/report.h"

namespace assay {

struct ExpectedFailure {
  std::string id;
  int devices = 1;
  std::vector<std::string> signature;
  std::string example;  ///< For people: how it failed on one device.

  ASSAY_FIELDS(id, devices, signature, example)
};

struct StackBaseline {
  Params stack;
  std::vector<std::string> hosts;  ///< For people: where it was taken.
  std::vector<ExpectedFailure> failures;

  ASSAY_FIELDS(stack, hosts, failures)
};

struct Baseline {
  std::string file;
  std::vector<StackBaseline> stacks;

  /// Whether it lists this failure of the report for exactly its stack. It does not ask whether the
  /// failure repeats, or whether like devices share it.
  [[nodiscard]] bool lists(const Report& report, const CaseResult& failure) const;

  /// For the report of one host, which has chosen its devices.
  [[nodiscard]] BaselineUse use_on(const Report& host) const;

  /// Makes the listed failures of a saved report `known`, and no others.
  void apply(Report& report) const;
};

/// The models of these devices of one host, and all the software that may change a result.
Params exact_stack(const Report& host, const std::vector<std::string>& devices);

/// The same for a result. Nothing if it spans hosts that differ.
std::optional<Params> exact_stack_of(const Report& report, const CaseResult& result);

/// Why no baseline may list the failure; empty if one may.
std::string why_unfit_for_a_baseline(const CaseResult& failure);

/// Throws BadInput, naming the line, for anything but a valid baseline.
Baseline read_baseline(const std::filesystem::path& path);

std::string to_json(const Baseline& baseline);

/// The failures of trusted nodes. Throws BadInput, naming them, if any is flaky, differs between
/// like devices or is not the stack's, and for a report that is unfinished.
Baseline baseline_from(const std::vector<std::filesystem::path>& files);

}  // namespace assay
