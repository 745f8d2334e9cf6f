// What the user asked of a command.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/platform/devices.h"
#include "harness/platform/environment.h"
#include "harness/protocol/messages.h"

namespace assay {

constexpr double kDefaultTimeout = 120;
constexpr double kDefaultDuration = 600;

struct Options {
  Environment environment;
  std::vector<std::string> plugins;  ///< Absolute paths, or `python:MODULE`.
  std::string backend = "auto";
  DeviceRequest devices;
  Selection selection;
  uint64_t seed = 0;
  std::optional<int> jobs;
  int threads = 1;
  double timeout = kDefaultTimeout;
  double probe_timeout = 60;
  double duration = kDefaultDuration;
  bool fail_fast = false;
  bool quiet = false;
  std::string inject;
  bool strict = false;
  bool dump_tensors = false;
  std::vector<std::filesystem::path> defect_files;
  std::filesystem::path data;
  std::filesystem::path policy;
  std::filesystem::path baseline;
  bool independent = false;  ///< `--launcher none`
  std::string rendezvous;
  double join_timeout = 120;
  bool spans_hosts = false;  ///< The devices are a whole job's, and no command could name them.
  std::filesystem::path out = "assay-report";
};

}  // namespace assay
