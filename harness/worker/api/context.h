// What a case is given: its devices, its inputs, and the checks.
#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <functional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "harness/include/assay/plugin.h"
#include "harness/oracle/compare.h"
#include "harness/oracle/random.h"
#include "harness/worker/api/rank.h"
#include "harness/worker/api/shared_values.h"

namespace assay {

/// The name of a check, and the place of the call. The name is what a failure is known by, so it
/// should say which tensor or property was checked, and hold no step number.
struct Check {
  template <class Text>
  // NOLINTNEXTLINE(google-explicit-constructor): a check is named by a plain string
  Check(const Text& text, std::source_location place = std::source_location::current())
      : Check(std::string(std::string_view(text)), place.file_name(),
              static_cast<int>(place.line())) {}
  Check(std::string text, std::string in_file, int at_line)
      : name(std::move(text)), file(std::move(in_file)), line(at_line) {}

  std::string name;
  std::string file;
  int line;
};

/// Only the `expect` members count as checks; a case that makes none fails. GoogleTest's own
/// assertions can fail a case as well. Use a Context from one thread.
class Context {
 public:
  Context(Rank& rank, const std::string& id, bool is_repeat = false);

  [[nodiscard]] const std::string& id() const { return id_; }

  [[nodiscard]] Backend& backend() const { return rank_->backend(); }
  /// Every backend, as probed.
  [[nodiscard]] const std::vector<BackendInfo>& backends() const {
    return rank_->config().backends;
  }
  /// The backend under test, as probed.
  [[nodiscard]] const BackendInfo& backend_info() const { return rank_->backend_info(); }

  /// Whether the devices are neither the processor nor simulated, and so want large sizes.
  [[nodiscard]] bool is_accelerator() const { return backend_info().is_accelerator(); }

  [[nodiscard]] int rank() const { return rank_->config().rank; }
  [[nodiscard]] int world_size() const { return rank_->config().ranks; }
  /// The devices of all ranks together.
  [[nodiscard]] const std::vector<int>& group_indices() const { return rank_->config().devices; }
  /// This rank's devices.
  [[nodiscard]] std::vector<int> indices() const { return rank_->indices(); }
  const std::vector<at::Device>& devices() { return rank_->devices(); }
  at::Device device() { return devices().front(); }
  const Communicator& communicator() { return rank_->communicator(); }
  /// The group of these ranks, in ascending order; null on any other. Every rank must make the
  /// call.
  const Communicator* subgroup(const std::vector<int>& ranks) { return rank_->subgroup(ranks); }
  /// Lays all ranks out in row-major order, as DeviceMesh does, and returns this rank's group along
  /// each dimension. Its rank in one is its coordinate there. Every rank must make the call.
  std::vector<Communicator> mesh(const std::vector<int>& shape);
  /// Waits for the devices that this rank has used.
  void synchronize() const { rank_->synchronize(); }
  /// The readings of this rank's first device.
  [[nodiscard]] ReadTelemetry open_telemetry() const {
    return backend().open_telemetry(backend_info().device(indices().front()));
  }

  /// Whether the node is held to what a new one must do, and not only to working.
  [[nodiscard]] bool has_acceptance_rules() const { return rank_->config().acceptance_rules; }

  /// The seconds for which a load of the burn-in runs at a time.
  [[nodiscard]] double slice() const { return rank_->config().slice.value_or(0); }

  /// An object that lives as long as this process. `make` is called for the first use of `name`.
  template <class T>
  T& cached(const std::string& name, const std::function<std::shared_ptr<T>()>& make) {
    auto& kept = rank_->cached[name];
    if (!kept) kept = make();
    return *static_cast<T*>(kept.get());
  }

  /// The folder that --data names; empty for generated data.
  [[nodiscard]] const std::string& data_folder() const { return rank_->config().data_folder; }

  /// The same stream on every rank.
  Random& random() { return random_; }

  /// For what depends on the seed and the id alone, so that like devices compute it once. A repeat
  /// shares nothing.
  [[nodiscard]] SharedValues shared_values() const;

  /// An object that lives until this process starts another case, so that a repeat finds it.
  template <class T>
  T& kept_for_repeat() {
    if (!rank_->of_latest_case) rank_->of_latest_case = std::make_shared<T>();
    return *static_cast<T*>(rank_->of_latest_case.get());
  }

  [[nodiscard]] bool dumps_tensors() const {
    return !is_repeat_ && !rank_->config().tensor_folder.empty();
  }

  /// `values` on device(), kept under `name` for --dump-tensors.
  at::Tensor input(const std::string& name, const Array& values, at::ScalarType dtype);

  /// Keeps a copy for --dump-tensors.
  void keep(const std::string& name, const at::Tensor& tensor);

  /// A SCOPED_TRACE that also names the tensors that are kept while it lives.
  class Part {
   public:
    Part(Context& ctx, const std::string& name) : trace_("", 0, name), parts_(&ctx.parts_) {
      parts_->push_back(name);
    }
    ~Part() { parts_->pop_back(); }

   private:
    testing::ScopedTrace trace_;
    std::vector<std::string>* parts_;
  };
  /// Names a part of the case, such as a step, in the failures until the result goes out of scope.
  [[nodiscard]] Part during(const std::string& name) { return {*this, name}; }

  bool expect(const Check& check, bool holds, std::string_view otherwise = "does not hold");

  bool expect_close(const Check& check, const at::Tensor& actual, const Expected& expected,
                    NonFinite non_finite = NonFinite::kRefused);

  /// `source` is the tensor that has these values, if one has.
  bool expect_close(const Check& check, const Array& actual, const Expected& expected,
                    NonFinite non_finite = NonFinite::kRefused, const at::Tensor& source = {});

  /// For a comparison that the case has made itself.
  bool expect_within(const Check& check, const Comparison& comparison);

  bool expect_dtype(const Check& check, const at::Tensor& actual, at::ScalarType dtype);

  /// The same dtype, shape and values.
  bool expect_same(const Check& check, const at::Tensor& actual, const at::Tensor& expected,
                   NonFinite non_finite = NonFinite::kRefused);

  template <class T>
  bool expect_equal(const Check& check, const T& actual, const std::type_identity_t<T>& expected) {
    if (actual == expected) return expect(check, true);
    return expect(check, false,
                  fmt::format("expected {}, actual {}", show(expected), show(actual)));
  }

  /// With a GoogleTest matcher, which words the failure: `testing::Gt(0.7)`.
  template <class T>
  bool expect_that(const Check& check, const T& actual,
                   const std::type_identity_t<testing::Matcher<const T&>>& matcher) {
    if (matcher.Matches(actual)) return expect(check, true);
    std::ostringstream wanted;
    matcher.DescribeTo(&wanted);
    return expect(check, false,
                  fmt::format("expected a value that {}, actual {}", wanted.str(), show(actual)));
  }

  /// `action` must throw, with `words` in the message.
  bool expect_error(const Check& check, const std::function<void()>& action,
                    std::string_view words);

  /// For a refusal that only shows once the case runs. The case should return after it.
  static void skip(std::string_view reason);

  /// Runs `body`, and makes it a skip that names the operator if the backend does not implement
  /// one that it calls.
  void skip_if_unimplemented(const std::function<void()>& body);

  /// Runs `body`, which needs something that a backend need not offer. An error is then a skip if
  /// `probe`, the plainest call of that kind, throws as well, and `control`, a like call that every
  /// backend must serve, does not.
  void skip_if_refused(const std::function<void()>& body, const std::function<void()>& probe,
                       const std::function<void()>& control);

  /// The message of a case that passes.
  void remark(const std::string& text) { outcome_.merge({.message = text}); }

  /// Notes a behaviour that PyTorch intends, and that may surprise. It fails nothing.
  void note_hazard(const std::string& text) { outcome_.merge({.hazard = text}); }

  /// A fault fails, a warning passes with its text, and an unknown reading skips.
  void judge(const plugin::Reading& reading);

  /// For a reading: the parts that it has read, with their counters.
  void note_parts(std::vector<PartInfo> parts) { outcome_.merge({.parts = std::move(parts)}); }

  void note_rdma_adapters(int count) { outcome_.rdma_adapters = count; }

  /// For a reading that fails: what to do, and to which parts if it has no device.
  void note_remedy(Remedy remedy, std::vector<std::string> parts) {
    outcome_.merge({.at_fault = std::move(parts), .remedy = remedy});
  }

  /// What a benchmark or a load has measured. It only counts if the case passes.
  void record(Measured measured);

  /// For a call of a workload: what it is held to, and how long it takes.
  void note_bound(Bound bound) { outcome_.bound = bound; }
  void note_call_seconds(double seconds) { outcome_.call_seconds = seconds; }

  void note_attention_kernel(const std::string& name) {
    outcome_.merge({.attention_kernels = {name}});
  }

  /// Ends this process after the case, because its memory may have been corrupted, or because it
  /// leaves its peers waiting.
  void request_restart() { outcome_.needs_restart = true; }

  /// Runs `body` as `ranks` forked ranks that share out the devices, and takes over their checks.
  /// The case needs `own_process`, and must not have used a device yet.
  void spawn(int ranks, const std::function<void(Context&)>& body);

  /// Runs `body`, waits for the devices, and turns an exception, or the lack of any check, into a
  /// failure.
  void run(const std::function<void(Context&)>& body);

  /// Takes a result from GoogleTest's listener.
  void observe(const testing::TestPartResult& result);

  [[nodiscard]] const Outcome& outcome() const { return outcome_; }

 private:
  template <class T>
  static std::string show(const T& value) {
    if constexpr (NamedEnum<T>) {
      return std::string(name_of(value));
    } else {
      return testing::PrintToString(value);
    }
  }

  void fail(const Check& check, std::string_view text);
  void save_tensors();
  [[nodiscard]] bool has_survived(const std::exception& error) const;

  Rank* rank_;
  std::string id_;
  bool is_repeat_;
  Random random_;
  Outcome outcome_;
  std::vector<std::string> parts_;
  std::string failing_check_;
  std::vector<std::pair<std::string, at::Tensor>> kept_;
};

}  // namespace assay
