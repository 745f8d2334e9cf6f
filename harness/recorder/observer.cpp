// The observer that `assay record` loads into each Python process of a job, through
// sitecustomize.py. It sees every thread's calls, and changes none of them.
#include <ATen/Parallel.h>
#include <fnmatch.h>
#include <pthread.h>
#include <unistd.h>

#include <ranges>
#include <set>

#include "harness/recorder/arguments.h"
#include "harness/recorder/journal_writer.h"
#include "harness/recorder/operators.h"
#include "harness/recorder/values.h"
#include "harness/torch/compat/current_switches.h"
#include "harness/torch/dispatch/dtype_names.h"
#include "harness/workload/portable.h"
#include "harness/workload/unseen.h"
#include "reports/base/lists.h"

namespace assay::recorder {
namespace {

namespace unseen = workload::unseen;

struct Process {
  void (*flush_output)() = nullptr;  ///< Python's.
  std::atomic<bool> is_capturing = false;
  std::string folder;
  int64_t steps = 0;  ///< 0 for no limit.
  std::vector<std::string> kept;
  /// Never destroyed: other threads go on while the process exits, and a fork may find it locked.
  JournalWriter* journal = nullptr;
  std::mutex optimizers_mutex;
  std::optional<const void*> leading_optimizer;
  std::set<const void*> other_optimizers;  ///< Those that have stepped since.
};

Process& process() {
  static auto* const kInstance = new Process();
  return *kInstance;
}

struct Thread {
  bool is_ignored = is_not_the_jobs();
  int depth = 0;  ///< Within a call that has been dealt with, and so hides those that it makes.
  int optimizer_depth = 0;
  const void* optimizer = nullptr;  ///< The outermost that is taking a step.
  bool is_step_unfinished = false;
  int number = JournalWriter::kNone;  ///< Of the outermost call.
  bool is_first_run = false;
  int exceptions = 0;
  Clock::time_point start;

  /// The threads of a collective's library and of a data loader.
  static bool is_not_the_jobs() {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    const std::string_view text = name.data();
    return text.starts_with("pt_gloo") || text.starts_with("gloo") || text.starts_with("pt_data");
  }
};

std::optional<Thread>& thread_state() {
  thread_local std::optional<Thread> state;
  return state;
}

Thread& this_thread() {
  auto& state = thread_state();
  return state ? *state : state.emplace();
}

bool heeds_switches(const workload::Call& call) {
  const auto name = call.name();
  return name.ends_with("mm") || name.ends_with("mv") || name.starts_with("convolution") ||
         name.ends_with("attention") || name.ends_with("attention_backward");
}

workload::Switches current_switches() {
  const auto& context = at::globalContext();
  return {is_tf32_on([](const at::Context& own) { return own.allowTF32CuBLAS(); }),
          is_tf32_on([](const at::Context& own) { return own.allowTF32CuDNN(); }),
          allows_reduced_precision_reductions(), context.benchmarkCuDNN(),
          context.deterministicCuDNN() || context.deterministicAlgorithms()};
}

/// Its old values are whatever was in memory.
bool is_only_written(const c10::FunctionSchema& schema, size_t argument) {
  constexpr std::array<std::string_view, 9> kFills = {
      "aten::copy_",      "aten::fill_",          "aten::zero_",
      "aten::normal_",    "aten::random_",        "aten::uniform_",
      "aten::bernoulli_", "aten::_foreach_copy_", "aten::_foreach_zero_"};
  const auto& declared = schema.arguments().at(argument);
  return declared.is_out() || declared.name().starts_with("output_tensor") ||
         (argument == 0 && (contains(kFills, schema.name()) || schema.name().ends_with("_like")));
}

bool keeps_values_of(const workload::Call& call) {
  const auto id = id_of(portable(call));
  return !call.group && std::ranges::any_of(process().kept, [&](const std::string& glob) {
    return fnmatch(glob.c_str(), id.c_str(), 0) == 0 || id.starts_with(glob + '/');
  });
}

void add_values(workload::Call& call, const c10::FunctionSchema& schema,
                c10::ArrayRef<const c10::IValue> values) {
  std::vector<std::pair<workload::TensorSpec*, at::Tensor>> inputs;
  int64_t bytes = 0;
  const auto specs = call.tensors();
  for (size_t i = 0, next = 0; i < values.size(); ++i) {
    for (const auto& tensor : Arguments::tensors_in(values[i])) {
      auto* spec = specs.at(next++);
      if (is_only_written(schema, i) || !is_readable(tensor)) continue;
      inputs.emplace_back(spec, tensor);
      bytes += tensor.numel() * tensor.element_size();
    }
  }
  const bool wanted = !process().kept.empty() && keeps_values_of(call);
  const bool keeps = wanted && process().journal->reserve(bytes);
  if (wanted && !keeps) process().journal->count_unseen(unseen::kValuesOverLimit);
  for (auto& [spec, tensor] : inputs) {
    spec->statistics = statistics_of(tensor);
    if (keeps) spec->bytes = hexadecimal_of(tensor);
  }
}

/// Nothing if a file cannot hold it.
std::optional<workload::Call> first_description(const c10::FunctionSchema& schema,
                                                const Arguments& arguments,
                                                const at::RecordFunction& range) try {
  const at::DisableRecordFunctionGuard unobserved;
  auto call = arguments.describe(schema);
  // Reading a tensor waits for the device, which would break the capture of a CUDA graph.
  if (arguments.device() != c10::kCUDA || !process().is_capturing)
    add_values(call, schema, range.inputs());
  if (heeds_switches(call)) call.switches = current_switches();
  return call;
} catch (const std::exception&) {
  return std::nullopt;
}

void begin_call(const c10::FunctionSchema& schema, const Arguments& arguments,
                const at::RecordFunction& range, Thread& thread) {
  auto& journal = *process().journal;
  if (!arguments.are_plain()) return journal.count_unseen(unseen::kUnsupported, range.name());
  const uint64_t hash = arguments.hash(&schema);
  auto number = journal.find(hash);
  thread.is_first_run = !number;
  if (!number) {
    if (journal.is_full()) return journal.count_unseen(unseen::kOverLimit);
    number = journal.add(hash, first_description(schema, arguments, range),
                         c10::DeviceTypeName(arguments.device(), /*lower_case=*/true));
  }
  if (*number == JournalWriter::kNone) journal.count_unseen(unseen::kUnsupported, range.name());
  thread.number = *number;
  thread.exceptions = std::uncaught_exceptions();
  thread.start = Clock::now();
}

/// Python opens a range for each function of its own that autograd knows, and for compiled code.
void note_range(std::string_view name) {
  constexpr std::array<std::string_view, 5> kKnownToLaunchNothing = {
      "RegisterPostBackwardFunction", "Redistribute", "_FromTorchTensor", "_ToTorchTensor",
      "CheckpointFunction"};
  if (name.starts_with("Torch-Compiled Region")) {
    process().journal->count_unseen(unseen::kCompiled);
  } else if (name.find_first_of(": ") == std::string_view::npos && !name.starts_with("Compiled") &&
             !contains(kKnownToLaunchNothing, name)) {
    process().journal->count_unseen(unseen::kCustomFunctions, std::string(name).c_str());
  }
}

std::unique_ptr<at::ObserverContext> on_enter(const at::RecordFunction& range) {
  auto& thread = this_thread();
  if (thread.depth > 0 || thread.is_ignored || at::in_parallel_region()) {
    ++thread.depth;
    return nullptr;
  }
  const auto* op = operator_of(range);
  // Only autograd's functions have a sequence number.
  if (op == nullptr && (range.seqNr() >= 0 || std::string_view(range.name()).starts_with("Torch")))
    note_range(range.name());
  if (op == nullptr || !op->handle) return nullptr;
  const Arguments arguments(range.inputs());
  if (!reaches_a_kernel(*op, arguments.keys())) return nullptr;
  if (op->role == Role::kCustom) {
    process().journal->count_unseen(unseen::kCustomOperators, range.name());
    return nullptr;
  }
  thread.depth = 1;
  if (op->role != Role::kNoKernel && arguments.device() != c10::kMeta)
    begin_call(op->handle->schema(), arguments, range, thread);
  return nullptr;
}

/// Nothing if a file cannot hold one of them.
std::optional<std::vector<workload::Result>> results_of(const at::RecordFunction& range) {
  std::vector<workload::Result> results;
  for (const auto& output : range.outputs()) {
    for (const auto& tensor : Arguments::tensors_in(output)) {
      const auto dtype = name_of_dtype(tensor.scalar_type());
      if (!dtype || tensor.is_nested() || tensor.layout() != at::kStrided) return std::nullopt;
      results.push_back({std::string(*dtype), tensor.sizes().vec()});
    }
  }
  return results;
}

void on_leave(const at::RecordFunction& range, at::ObserverContext* /*context*/) {
  auto& thread = this_thread();
  if (thread.depth == 0) return;
  --thread.depth;
  if (thread.depth > 0 || thread.number == JournalWriter::kNone) return;
  const auto time = Clock::now() - thread.start;
  const int number = std::exchange(thread.number, JournalWriter::kNone);
  const bool threw = std::uncaught_exceptions() > thread.exceptions;
  auto& journal = *process().journal;
  if (thread.is_first_run)
    journal.complete({.number = number, .results = results_of(range), .threw = threw});
  if (!threw) journal.count(number, time);
}

bool is_optimizer_step(const at::RecordFunction& range) {
  return std::string_view(range.name()).starts_with("Optimizer.step#");
}

std::unique_ptr<at::ObserverContext> on_enter_scope(const at::RecordFunction& range) {
  if (is_optimizer_step(range)) ++this_thread().optimizer_depth;
  return nullptr;
}

/// With several optimizers, a step lasts from one step of the first to its next. One that steps
/// twice in that time takes its place, since the first may have been thrown away.
bool ends_a_step(const void* optimizer) {
  auto& own = process();
  const std::scoped_lock lock(own.optimizers_mutex);
  if (own.leading_optimizer.value_or(optimizer) != optimizer &&
      own.other_optimizers.insert(optimizer).second)
    return false;
  own.leading_optimizer = optimizer;
  own.other_optimizers.clear();
  return true;
}

void on_leave_scope(const at::RecordFunction& range, at::ObserverContext* /*context*/) {
  auto& thread = this_thread();
  if (!is_optimizer_step(range) || --thread.optimizer_depth > 0) return;
  auto& own = process();
  const void* optimizer = std::exchange(thread.optimizer, nullptr);
  // Python closes the range on an exception too, and Lightning's whole step runs inside it.
  if (std::exchange(thread.is_step_unfinished, false)) return;
  if (!ends_a_step(optimizer) || own.journal->end_step() != own.steps) return;
  own.flush_output();
  own.journal->finish();
  own.journal->announce_the_end();
  // None of the script's clean-up runs, which might save an untrained model over a real one.
  _exit(0);
}

void start_journal() {
  process().journal = new JournalWriter(process().folder);
  // A data loader's worker names itself after the fork.
  thread_state().reset();
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void assay_start_recording(void (*flush_output)()) {
  auto& own = process();
  own.flush_output = flush_output;
  own.folder = variable(workload::journal::kFolder);
  own.steps = std::strtoll(variable(workload::journal::kSteps).c_str(), nullptr, 10);
  const auto globs = variable(workload::journal::kKept);
  for (const auto glob : std::views::split(globs, '\n'))
    own.kept.emplace_back(glob.begin(), glob.end());
  start_journal();
  pthread_atfork(nullptr, nullptr, start_journal);
  at::addGlobalCallback(at::RecordFunctionCallback(on_enter, on_leave)
                            .needsInputs(true)
                            .needsOutputs(true)
                            .scopes({at::RecordScope::FUNCTION}));
  at::addGlobalCallback(at::RecordFunctionCallback(on_enter_scope, on_leave_scope)
                            .scopes({at::RecordScope::USER_SCOPE}));
}

extern "C" [[gnu::visibility("default")]] void assay_note_step(const void* optimizer,
                                                               int has_ended) {
  auto& thread = this_thread();
  if (thread.optimizer_depth != 1) return;
  thread.optimizer = optimizer;
  thread.is_step_unfinished = has_ended == 0;
}

extern "C" [[gnu::visibility("default")]] void assay_note_capture(int has_begun) {
  process().is_capturing = has_begun != 0;
}

extern "C" [[gnu::visibility("default")]] void assay_finish_recording() {
  process().journal->finish();
}

}  // namespace assay::recorder
