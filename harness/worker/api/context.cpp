#include "harness/worker/api/context.h"

#include <ATen/Parallel.h>
#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "harness/platform/devices.h"
#include "harness/platform/limits.h"
#include "harness/protocol/children.h"
#include "harness/torch/backends/math_settings.h"
#include "harness/torch/dispatch/host_fallbacks.h"
#include "harness/torch/dispatch/kernels.h"
#include "harness/torch/dispatch/python_text.h"
#include "harness/torch/dispatch/recording.h"
#include "harness/torch/distributed/activity.h"
#include "harness/torch/distributed/spawn.h"
#include "harness/torch/training/tensor_file.h"
#include "harness/worker/api/faults.h"
#include "reports/base/text.h"

namespace assay {
namespace {

/// Without the stack trace that LibTorch appends, which takes milliseconds to make.
std::string message_of(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return torch_error == nullptr ? error.what() : torch_error->what_without_backtrace();
}

bool is_out_of_memory(const std::exception& error) {
  // The host's allocator, a context that does not fit, and the handles of cuBLAS and cuDNN.
  constexpr std::array kWords = {"can't allocate memory", "error: out of memory", "_ALLOC_FAILED"};
  const auto message = message_of(error);
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         std::ranges::any_of(kWords, [&](const char* words) {
           return message.find(words) != std::string_view::npos;
         });
}

const char* signature_of(const std::exception& error) {
  if (is_out_of_memory(error)) return kOutOfMemory;
  if (dynamic_cast<const WrongDevice*>(&error) != nullptr) return kNoDevice;
  const char* collective = current_collective;
  return collective != nullptr && collective == std::string_view(kInRendezvous) ? kNoGroup
                                                                                : kException;
}

/// `check (step 2): text`. GoogleTest puts its scoped traces last, the innermost first.
std::string word_failure(const std::string& check, std::string_view message) {
  constexpr std::string_view kPreamble = "Failed\n";
  if (message.starts_with(kPreamble)) message.remove_prefix(kPreamble.size());
  const size_t end = std::min(message.rfind("\nGoogle Test trace:\n"), message.size());
  std::vector<std::string> traces;
  for (const auto& line : split(message.substr(end), '\n')) {
    if (const size_t colon = line.find(": "); colon != std::string::npos)
      traces.insert(traces.begin(), line.substr(colon + 2));
  }
  const auto name = traces.empty() ? check : fmt::format("{} ({})", check, fmt::join(traces, ", "));
  return fmt::format("{}{}{}", trimmed(name), name.empty() ? "" : ": ",
                     trimmed(message.substr(0, end)));
}

}  // namespace

Context::Context(Rank& rank, const std::string& id, bool is_repeat)
    : rank_(&rank), id_(id), is_repeat_(is_repeat), random_(rank.config().seed, id) {}

SharedValues Context::shared_values() const {
  const auto& config = rank_->config();
  if (is_repeat_ || !config.shares_values) return {};
  const auto& model = backend_info().device(indices().front()).name;
  return SharedValues(fmt::format("{} {} {}", config.seed, id_, model));
}

std::vector<Communicator> Context::mesh(const std::vector<int>& shape) {
  TORCH_CHECK(c10::multiply_integers(shape) == world_size() && std::ranges::min(shape) > 0,
              "the mesh does not have the case's ", world_size(), " ranks");
  std::vector<Communicator> groups;
  int stride = world_size();
  for (const int extent : shape) {
    stride /= extent;
    for (int first = 0; first < world_size(); ++first) {
      if (first / stride % extent != 0) continue;
      std::vector<int> line(static_cast<size_t>(extent));
      std::ranges::generate(line, [&, next = 0]() mutable { return first + (stride * next++); });
      if (const auto* group = subgroup(line)) groups.push_back(*group);
    }
  }
  return groups;
}

at::Tensor Context::input(const std::string& name, const Array& values, at::ScalarType dtype) {
  const Unobserved unobserved;
  const auto host = to_tensor(values, dtype);
  keep(name, host);
  auto placed = host.to(device());
  if (auto* recording = Recording::active()) recording->name(placed, name);
  return placed;
}

void Context::keep(const std::string& name, const at::Tensor& tensor) {
  if (!dumps_tensors() || !tensor.defined()) return;
  auto key = parts_.empty() ? name : fmt::format("{} ({})", name, fmt::join(parts_, ", "));
  kept_.emplace_back(std::move(key),
                     tensor.detach().to(at::kCPU, tensor.scalar_type(), false, /*copy=*/true));
}

bool Context::expect(const Check& check, bool holds, std::string_view otherwise) {
  ++outcome_.checks;
  if (!holds) fail(check, otherwise);
  return holds;
}

bool Context::expect_close(const Check& check, const at::Tensor& actual, const Expected& expected,
                           NonFinite non_finite) {
  if (!actual.defined()) return expect(check, false, "the tensor is undefined");
  // A result that large needs no such care: however it rounds, it differs from what is expected.
  const auto is_exact = [](const Approx& x) { return std::abs(x.value) < 0x1p53; };
  TORCH_CHECK(actual.scalar_type() != at::kLong || std::ranges::all_of(expected.values, is_exact),
              "an int64 of 2^53 or more cannot be compared exactly; view it as int32");
  return expect_close(check, to_array(actual), expected, non_finite, actual);
}

bool Context::expect_dtype(const Check& check, const at::Tensor& actual, at::ScalarType dtype) {
  auto* recording = Recording::active();
  if (recording != nullptr && actual.scalar_type() != dtype)
    recording->add_check(check.name, actual, "{}.dtype == " + python_text::dtype(dtype), false);
  return expect_equal(check, actual.scalar_type(), dtype);
}

bool Context::expect_close(const Check& check, const Array& actual, const Expected& expected,
                           NonFinite non_finite, const at::Tensor& source) {
  if (auto* recording = Recording::active())
    recording->add_check(check.name, source, actual, expected, non_finite);
  const auto comparison = compare(actual, expected, non_finite);
  if (!comparison.mismatch.empty() && dumps_tensors()) {
    keep(check.name + ": actual", to_tensor(actual, at::kDouble));
    keep(check.name + ": expected",
         to_tensor(expected.map([](const Approx& x) { return x.value; }), at::kDouble));
    keep(check.name + ": bound",
         to_tensor(expected.map([](const Approx& x) { return x.error; }), at::kDouble));
  }
  return expect_within(check, comparison);
}

bool Context::expect_within(const Check& check, const Comparison& comparison) {
  outcome_.margin = std::max(outcome_.margin, comparison.margin);
  return expect(check, comparison.mismatch.empty(), comparison.mismatch);
}

bool Context::expect_same(const Check& check, const at::Tensor& actual, const at::Tensor& expected,
                          NonFinite non_finite) {
  if (actual.defined() && actual.scalar_type() != expected.scalar_type())
    return expect_dtype(check, actual, expected.scalar_type());
  return expect_close(check, actual, exactly(to_array(expected)), non_finite);
}

bool Context::expect_error(const Check& check, const std::function<void()>& action,
                           std::string_view words) {
  try {
    action();
  } catch (const std::exception& error) {
    const auto message = message_of(error);
    return expect(check, message.find(words) != std::string::npos,
                  fmt::format("expected an error with \"{}\", actual \"{}\"", words, message));
  }
  return expect(check, false, fmt::format("expected an error with \"{}\", but none came", words));
}

void Context::record(Measured measured) {
  if (backend().device_type() == at::kCPU) measured.rate.threads = at::get_num_threads();
  outcome_.measured = std::move(measured);
}

void Context::skip(std::string_view reason) { GTEST_SKIP() << reason; }

void Context::judge(const plugin::Reading& reading) {
  using Health = plugin::Reading::Health;
  if (reading.health == Health::kUnknown)
    return skip("Unknown: " +
                (reading.text.empty() ? "the device does not report it" : reading.text));
  if (!expect("reading", reading.health != Health::kFault, reading.text)) return;
  reading.health == Health::kWarning ? outcome_.warn(reading.text) : remark(reading.text);
}

void Context::skip_if_unimplemented(const std::function<void()>& body) try {
  body();
} catch (const c10::Error& error) {
  const auto missing = unimplemented_operator(error);
  if (!missing) throw;
  outcome_.merge({.missing_operator = *missing});
  skip("Not implemented: " + *missing);
}

void Context::skip_if_refused(const std::function<void()>& body, const std::function<void()>& probe,
                              const std::function<void()>& control) try {
  body();
} catch (const std::exception& error) {
  const auto message = first_line(message_of(error));
  if (is_breakdown(error) || is_out_of_memory(error)) throw;
  // If a peer has gone on, the probe may never return, and this is all that tells of the cause.
  if (world_size() > 1) fmt::print(stderr, "{}\n", message);
  const auto runs = [&](const std::function<void()>& call) {
    try {
      call();
      synchronize();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  };
  // A call that threw may have queued work on memory that is now free again.
  synchronize();
  if (runs(probe)) throw;
  synchronize();
  if (!runs(control)) throw;
  skip("Refused: " + message);
}

void Context::spawn(int ranks, const std::function<void(Context&)>& body) {
  // It outlives the body: a rank that closed its connections before it had answered would let a
  // healthy peer fail first, and seem to be the cause.
  std::optional<Rank> spawned;
  const auto answers = spawn_ranks(ranks, [&](int rank, const std::string& store_path) {
    // In the fork, this very object becomes the rank's, since GoogleTest's listener points to it.
    auto config = rank_->config();
    config.rank = rank;
    config.ranks = ranks;
    rank_ = &spawned.emplace(config, store_path);
    outcome_ = {};
    run(body);
    return SpawnAnswer{encode_message(outcome_), outcome_.status == Status::kFail};
  });
  for (const auto& answer : answers) outcome_.merge(decode_message<Outcome>(answer));
}

void Context::run(const std::function<void(Context&)>& body) {
  try {
    std::optional<Recording> recording;
    if (const std::filesystem::path folder = rank_->config().script_folder; !folder.empty()) {
      recording.emplace(folder / script_file_of(rank()));
      set_math_settings();
    }
    // LibTorch's own backends have all that training needs, and every backend has the basics.
    if (backend_info().external && suite_of(id_) != "basics") {
      skip_if_unimplemented([&] { body(*this); });
      // Its peers may have got further.
      if (!outcome_.missing_operator.empty() && world_size() > 1) request_restart();
    } else {
      body(*this);
    }
    // A lazy backend raises the error of a missing operator again at its next wait.
    const auto wait = [&] { rank_->synchronize(); };
    outcome_.missing_operator.empty() ? wait() : skip_if_unimplemented(wait);
  } catch (const RankDied& death) {
    outcome_.needs_restart = true;
    fail(crash_signature(death.wait_status), death.what());
    outcome_.status = Status::kCrash;
  } catch (const std::exception& error) {
    const char* signature = signature_of(error);
    outcome_.needs_restart =
        outcome_.needs_restart || signature != std::string_view(kException) || !has_survived(error);
    outcome_.out_of_address_space = is_address_space_spent();
    fail(signature, message_of(error));
  } catch (...) {
    outcome_.needs_restart = true;
    fail(kException, "something other than a std::exception was thrown");
  }
  outcome_.injected = take_fault_fired() || outcome_.injected;
  outcome_.merge({.host_fallbacks = take_host_fallbacks(), .operators = take_traced_operators()});
  if (outcome_.status == Status::kPass && outcome_.checks == 0)
    fail("no check", "the case made no check");
  if (outcome_.status == Status::kSkip && outcome_.message.empty())
    fail("skip", "the case skipped without a reason");
  if (outcome_.status == Status::kFail && !kept_.empty()) save_tensors();
}

/// LibTorch's own errors unwind in order, and so do a vendor's, whatever their type. If the device
/// still answers, nothing has been spoilt.
bool Context::has_survived(const std::exception& error) const try {
  const bool is_vendors = backend_info().external;
  if (world_size() > 1 ||
      (is_vendors ? is_breakdown(error) : dynamic_cast<const c10::Error*>(&error) == nullptr))
    return false;
  rank_->synchronize();
  if (!is_vendors) return true;
  const auto ones = at::ones({1}).to(rank_->devices().front());
  return to_array(ones + ones)[0] == 2;
} catch (const std::exception&) {
  return false;
}

void Context::observe(const testing::TestPartResult& result) {
  std::string_view text = result.summary();
  if (result.skipped())
    outcome_.merge({.status = Status::kSkip, .message = std::string(trimmed(text))});
  if (!result.failed()) return;
  // The case returns at once, and may leave its peers waiting.
  if (result.fatally_failed() && world_size() > 1) request_restart();
  const auto file =
      std::filesystem::path(result.file_name() == nullptr ? "" : result.file_name()).filename();
  const auto place = fmt::format("{}:{}", file.string(), result.line_number());
  outcome_.fail(failing_check_.empty() ? place : failing_check_,
                fmt::format("{} [{}, rank {}{}]", word_failure(failing_check_, text),
                            fmt::join(device_labels(backend_info(), indices()), ","), rank(),
                            file == "context.cpp" ? "" : ", " + place));
}

void Context::fail(const Check& check, std::string_view text) {
  failing_check_ = check.name;
  ADD_FAILURE_AT(check.file.c_str(), check.line) << text;
  failing_check_.clear();
}

void Context::save_tensors() {
  auto name = fmt::format("{}.{}{}.rank{}.pt", id_, rank_->config().backend,
                          fmt::join(group_indices(), "_"), rank());
  std::ranges::replace(name, '/', '-');
  const auto path = std::filesystem::path(rank_->config().tensor_folder) / name;
  try {
    create_directories(path.parent_path());
    save_tensor_file(path, kept_);
    outcome_.tensors.push_back(path.string());
  } catch (const std::exception& error) {
    outcome_.message += fmt::format("\nThe tensors could not be saved: {}", message_of(error));
  }
}

}  // namespace assay
