// What the supervisor and a worker process say to each other: one line of JSON per message.
// Both are built together, so nothing here is a stable interface.
#pragma once

#include <climits>
#include <optional>
#include <string>
#include <vector>

#include "harness/protocol/requirements.h"
#include "reports/model/report.h"
#include "reports/model/signatures.h"

namespace assay {

/// How a --plugin that names a Python module begins.
constexpr std::string_view kPythonPlugin = "python:";

/// Begins the line by which a process names the plug-in that it is about to load. With nothing
/// after it, the line says that all have loaded.
constexpr char kLoading = '#';

/// A workload, whose calls then take the place of the suites.
struct WorkloadFile {
  std::string path;
  std::string digest;  ///< What it had when the supervisor read it.

  ASSAY_FIELDS(path, digest)
};

struct Selection {
  Level level = Level::kStandard;
  std::vector<std::string> filters;
  std::vector<std::string> excludes;
  Program command = Program::kRun;
  bool passive = false;  ///< Readings only.
  std::optional<WorkloadFile> workload;

  ASSAY_FIELDS(command, passive, level, filters, excludes, workload)
};

/// A place in the TCPStore of a job.
struct StoreLocation {
  std::string address;
  int port = 0;
  std::string prefix;
  std::string own_address;  ///< Of this host, as the others reach it.

  ASSAY_FIELDS(address, port, prefix, own_address)
};

/// Makes a process carry one task's messages through the store. Each line in is `TASK TEXT`, to
/// deliver; each line out is a TEXT that has arrived.
struct Relay {
  StoreLocation meeting;
  int task = 0;
  bool hosts_store = false;
  bool loopback_only = false;
  double timeout = 0;

  ASSAY_FIELDS(meeting, task, hosts_store, loopback_only, timeout)
};

/// How far an Assignment's `upcoming` case is ahead.
constexpr size_t kCasesAhead = 16;

/// The supervisor's word to the ranks of a group. Each answers it with an Outcome.
struct Assignment {
  std::string id;  ///< Of the case. Without one, the ranks only get their devices ready.
  /// For a group of one process: those of its devices that the case is to use.
  std::vector<int> devices;
  bool is_repeat = false;  ///< It then saves no tensors, and computes its own references.
  bool connects = false;   ///< Getting ready includes the process group.
  std::string upcoming;    ///< The id of a case that the group will get a little later.
  /// In place of getting ready: other groups are about to use the devices.
  bool releases_memory = false;

  static constexpr bool kOmitsBlanks = true;
  ASSAY_FIELDS(id, devices, is_repeat, connects, upcoming, releases_memory)
};

/// What holds for all the cases of one group, as one of its ranks is told it.
struct GroupConfig {
  std::string backend;
  std::vector<BackendInfo> backends;
  uint64_t seed = 0;
  int threads = 1;
  std::string tensor_folder;  ///< Where failures save their tensors; empty for nowhere.
  std::string script_folder;  ///< Where each rank records its case; empty for nowhere.
  bool traces_operators = false;
  std::string data_folder;
  std::string inject;
  std::vector<int> devices;  ///< Of the whole group.
  int rank = 0;
  int ranks = 1;
  std::vector<std::string> ids;  ///< Only for --in-process. Otherwise cases come as Assignments.
  bool shares_devices = false;
  bool shares_values = false;  ///< With other groups on like devices, or with the threads below.
  int reference_threads = 0;   ///< They compute the references of upcoming cases.
  bool measures_speed = false;
  bool notes_transport = false;
  bool acceptance_rules = false;
  bool python = false;                   ///< Its cases are Python, and so is its process group.
  std::optional<double> slice;           ///< For a burn-in: how long each load lasts.
  std::optional<StoreLocation> meeting;  ///< For a group across tasks. Others meet in a file.
  std::optional<WorkloadFile> workload;

  ASSAY_FIELDS(backend, backends, seed, threads, tensor_folder, script_folder, traces_operators,
               data_folder, inject, devices, rank, ranks, ids, shares_devices, shares_values,
               reference_threads, measures_speed, notes_transport, acceptance_rules, python, slice,
               meeting, workload)
};

/// Asks for the PythonInfo of a backend.
struct PythonQuery {
  std::string device_type;
  bool for_vendor = false;  ///< A vendor's package runs in it too, so it must be the user's own.

  ASSAY_FIELDS(device_type, for_vendor)
};

/// What a fork server with Python imports before it forks. Each includes those before it.
enum class Preload : uint8_t { kTorch, kSuites, kWithLightning };
constexpr auto spellings(Preload /*tag*/) { return spelled("torch", "suites", "lightning"); }

/// A process serves one request. With no member set, it asks for the Description.
struct Request {
  std::optional<std::string> probe;  ///< Asks for this backend's BackendInfo.
  std::optional<Selection> select;   ///< Asks for a Catalog.
  std::optional<GroupConfig> run;
  std::optional<Relay> relay;
  std::optional<PythonQuery> python;
  bool operators = false;  ///< Asks for a list of OperatorInfo.
  bool without_plugins = false;
  bool passive = false;  ///< The probe is to run no kernel.

  ASSAY_FIELDS(probe, select, run, relay, python, operators, without_plugins, passive)
};

struct OperatorInfo {
  std::string name;  ///< Such as `aten::add.Tensor`.
  bool core = false;

  ASSAY_FIELDS(name, core)
};

struct FaultInfo {
  std::string name;
  std::string caught_by;   ///< A filter for the cases that should catch it.
  std::string bad_device;  ///< The one simulated device that it strikes; empty for any device.
  int min_ranks = 1;       ///< With fewer, it changes no result.
  /// For a fault of the simulated machine that is not in one device: what a report must name.
  std::vector<std::string> bad_parts;

  ASSAY_FIELDS(name, caught_by, bad_device, min_ranks, bad_parts)
};

/// What a worker knows without touching a driver.
struct Description {
  TorchInfo torch;
  std::string built_for;  ///< The LibTorch release whose headers it was compiled with.
  std::vector<std::string> backends;
  std::vector<std::string> simulated_backends;
  std::string known_defects;  ///< The built-in list, as JSON.
  std::vector<FaultInfo> faults;
  std::string plugin_error;  ///< Why a plug-in did not load.
  std::vector<std::string> replaced_operators;
  std::string plugin_backend;  ///< The backend of the device type that the plug-ins add.

  ASSAY_FIELDS(torch, built_for, backends, simulated_backends, known_defects, faults, plugin_error,
               replaced_operators, plugin_backend)
};

struct CaseSpec {
  std::string id;
  Params params;
  Requirements needs;
  Level level = Level::kSmoke;  ///< The lowest level that samples it.
  CaseKind kind = CaseKind::kCompute;
  bool basic = false;        ///< It runs first, and its failure holds back the rest on its devices.
  Boxed<ReplayedCall> call;  ///< As it is until it has run.
  /// Its place among the cases that catch the most of the self-test's faults for their time.
  std::optional<int> priority;

  /// The key by which cases are sorted before they run.
  [[nodiscard]] int turn() const { return priority.value_or(INT_MAX); }

  ASSAY_FIELDS(id, params, needs, level, kind, basic, call, priority)
};

struct Catalog {
  std::vector<CaseSpec> cases;
  std::string error;                  ///< What is wrong with the selection.
  bool only_at_deeper_level = false;  ///< The error is that the level is too low for a filter.
  std::vector<std::string> left_out;  ///< As in a report's Plan.

  ASSAY_FIELDS(cases, error, only_at_deeper_level, left_out)
};

/// What a benchmark, or one slice of a burn-in's load, has measured.
struct Measured {
  Benchmark rate;
  /// The share of its siblings' rate under which a device is clearly slower.
  double least_share = 0;
  double busy_seconds = 0;  ///< Of a slice: the time in its steps and their checks.
  std::map<std::string, double> sensors;
  std::optional<Fingerprint> fingerprint;

  ASSAY_FIELDS(rate, least_share, busy_seconds, sensors, fingerprint)
};

/// One case on one rank.
struct Outcome {
  Status status = Status::kPass;  ///< `pass`, `skip` or `fail`; `crash` for a rank that it spawned.
  int64_t checks = 0;
  double margin = 0;
  std::string message;
  std::vector<std::string> signature;
  bool needs_restart = false;  ///< The process cannot be trusted with another case.
  std::vector<std::string> tensors;
  bool injected = false;  ///< The injected fault struck.
  std::vector<std::string> host_fallbacks;
  std::optional<Measured> measured;
  std::vector<std::string> attention_kernels;
  std::vector<std::string> operators;  ///< Those that it called, if they are traced.
  std::string warning;
  std::string hazard;
  std::string missing_operator;
  bool out_of_address_space = false;  ///< When it threw.
  std::optional<Bound> bound;         ///< What a call of a workload was held to.
  std::optional<double> call_seconds;
  std::vector<PartInfo> parts;        ///< Those that a reading has read.
  std::vector<std::string> at_fault;  ///< Their names, for a reading of the host that fails.
  std::optional<Remedy> remedy;
  std::optional<int> rdma_adapters;

  static constexpr bool kOmitsBlanks = true;
  ASSAY_FIELDS(status, checks, margin, message, signature, needs_restart, tensors, injected,
               host_fallbacks, measured, attention_kernels, operators, warning, hazard,
               missing_operator, out_of_address_space, bound, call_seconds, parts, at_fault, remedy,
               rdma_adapters)

  /// Notes that a reading deserves a look, although it passes.
  void warn(const std::string& text);

  /// Adds a failure, which outranks any other status.
  void fail(const std::string& check, const std::string& text);

  /// Adds the outcome of another rank.
  void merge(const Outcome& other);
};

/// The case that starts to watch a device, so that the readings can tell what changed in the run.
constexpr const char* kBaselineReading = "health.baseline";
/// The same for the host's own parts.
constexpr const char* kHostBaselineReading = "health.host_baseline";

/// How the line of a stack trace begins that names the collective that the rank was in.
constexpr std::string_view kInCollective = "in collective: ";

/// The collective of a rank that is connecting to the others.
constexpr const char* kInRendezvous = "the rendezvous";

/// One line, without its newline.
template <class Message>
std::string encode_message(const Message& message);

/// Throws std::exception for anything but a Message.
template <class Message>
Message decode_message(const std::string& line);

}  // namespace assay
