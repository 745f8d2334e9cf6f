#include "reports/analysis/causes.h"

#include <algorithm>
#include <map>
#include <set>

#include "reports/model/signatures.h"

namespace assay {
namespace {

using Peers = std::vector<CaseResult*>;

/// Overlapping sets may all fail because of the one device that they share.
bool share_a_device(const Peers& peers) {
  return std::ranges::any_of(peers.front()->devices, [&](const std::string& device) {
    return std::ranges::all_of(peers, [&](const auto* peer) {
      return peer->host == peers.front()->host && contains(peer->devices, device);
    });
  });
}

struct PeerEvidence {
  Cause cause = Cause::kUnknown;
  bool disagree = false;  ///< One of them passes, or most fail in another way.
};

PeerEvidence evidence_of(const CaseResult& result, const Peers& peers) {
  std::map<std::optional<std::vector<std::string>>, Peers> by_signature;
  for (auto* peer : peers) {
    if (peer->status == Status::kPass) return {Cause::kDevice, true};
    by_signature[peer->signature].push_back(peer);
  }
  for (const auto& [signature, majority] : by_signature) {
    if (2 * majority.size() <= peers.size()) continue;
    const bool disagree = signature != result.signature;
    if (share_a_device(majority)) return {Cause::kUnknown, disagree};
    return {disagree ? Cause::kDevice : Cause::kStack, disagree};
  }
  return {};
}

/// cuDNN then picks an algorithm by timing, so one process may get another than the next.
bool is_autotuned(const CaseResult& result) {
  const auto settings = result.params.find("settings");
  return settings != result.params.end() && settings->second == "fast" &&
         result.id.find("conv") != std::string::npos;
}

/// A failure that like devices do not share is no defect of LibTorch's.
void reject_defect_match(CaseResult& result, Cause cause) {
  if (!result.defect) {
    result.message +=
        "\nOther devices of this model do not fail this way, so it is not a known defect.";
  } else if (result.defect == kBaselineDefect) {
    result.message +=
        "\nOther devices of this model do not fail this way, so the baseline does not apply.";
  } else {
    result.message += "\nIt looks like the listed defect " + *result.defect +
                      ", but other devices of this model do not fail this way.";
  }
  result.status = Status::kFail;
  result.cause = cause;
  result.repeatable = result.repeatable.value_or(false) && cause == Cause::kDevice;
  result.defect.reset();
}

void compare_peers(const Peers& peers) {
  const auto has_failed = [](const CaseResult* result) {
    return result->cause || result->defect || result->is_unconfirmed();
  };
  std::map<std::optional<std::vector<std::string>>, PeerEvidence> by_signature;
  for (const auto* result : peers) {
    if (has_failed(result) && !by_signature.contains(result->signature))
      by_signature[result->signature] = evidence_of(*result, peers);
  }
  for (auto* result : peers) {
    if (!has_failed(result)) continue;
    const auto [shown, disagree] = by_signature.at(result->signature);
    const bool recurred = result->recurred.value_or(false);
    const auto cause = shown == Cause::kDevice && !recurred ? Cause::kUnknown : shown;
    if (result->cause == Cause::kUnknown && (result->status != Status::kFlaky || recurred))
      result->cause = cause;
    if ((result->defect || result->is_unconfirmed()) && disagree)
      reject_defect_match(*result, cause);
  }
}

/// A host that is short of something also makes processes crash and hang without saying why.
void discount_crashes_beside_shortages(std::vector<CaseResult>& results) {
  std::set<std::optional<std::string>> troubled;
  for (const auto& result : results) {
    const auto signature = result.signature.value_or(std::vector<std::string>());
    if (std::ranges::count(signature, kShortage) >
        std::ranges::count(signature, kNoTemporaryFolder))
      troubled.insert(result.host);
  }
  for (auto& result : results) {
    if (result.cause != Cause::kDevice || !troubled.contains(result.host) || !result.signature ||
        !only_aborted(*result.signature))
      continue;
    result.cause = Cause::kUnknown;
    result.message +=
        "\nThe host ran out of resources in other cases, so the device is not blamed.";
  }
}

}  // namespace

void assign_causes(Report& report) {
  auto& results = report.cases;
  std::map<std::string, std::string> models;
  const auto add_models = [&](const Report& part, const std::optional<std::string>& host) {
    const auto& backend = backend_under_test(part);
    for (const auto& device : backend.devices)
      models[qualified(host, backend.label(device.index))] = device.name;
  };
  add_models(report, std::nullopt);
  for (const auto& host : report.hosts) add_models(host, host.machine.host);

  std::map<std::string, Peers> like_results;
  for (auto& result : results) {
    if (!result.was_tried()) continue;
    if (result.cause == Cause::kEnvironment) continue;
    if (result.devices.empty() || (!report.hosts.empty() && !result.host)) continue;
    // A job has said all that it knows of a host's part in it.
    if (suite_of(result.id) == "cluster") continue;
    auto key = result.id;
    for (const auto& device : result.devices) key += '\n' + models[qualified(result.host, device)];
    like_results[key].push_back(&result);
  }

  for (const auto& [key, peers] : like_results) compare_peers(peers);
  for (auto& result : results) {
    if (result.cause == Cause::kDevice && is_autotuned(result)) result.cause = Cause::kUnknown;
  }
  discount_crashes_beside_shortages(results);
}

}  // namespace assay
