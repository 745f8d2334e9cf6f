// Cases that go wrong on purpose, for the end-to-end tests of the runner. Those tests steer some of
// them through MISBEHAVE_* variables.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "harness/platform/environment.h"
#include "harness/worker/api/case.h"
#include "reports/base/text.h"
#include "reports/base/unique_fd.h"

namespace assay {

// Outside the unnamed namespace, so that a stack trace can name them.
[[gnu::noinline]] void raise_sigsegv(Context& ctx) {
  std::puts("about to crash");
  raise(SIGSEGV);
  ctx.expect("unreachable", false);
}

[[noreturn, gnu::noinline]] void wait_for_ever() {
  std::puts("about to hang");
  while (true) pause();
}

namespace {

using namespace std::chrono_literals;

std::string setting(const std::string& name) {
  return value_of(current_environment(), "MISBEHAVE_" + name);
}

/// True for the first process that asks.
bool first_to_claim(const std::string& name) {
  return static_cast<bool>(
      UniqueFd(open((setting("DIR") + "/" + name).c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
}

bool listed_in(const std::string& name, int device) {
  return setting(name).find(std::to_string(device)) != std::string::npos;
}

bool on_bad_device(Context& ctx) { return listed_in("DEVICES", ctx.indices().front()); }

void passes(Context& ctx) { ctx.expect_close("sum", at::ones({3}, ctx.device()).sum(), scalar(3)); }

void first_basic(Context& ctx) { ctx.expect("basic", !listed_in("BASIC", ctx.indices().front())); }
ASSAY_CASE(basics, first_basic).basic();

void second_basic(Context& ctx) { first_basic(ctx); }
ASSAY_CASE(basics, second_basic).basic();

void connects(Context& ctx) { ctx.expect("connects", setting("RENDEZVOUS").empty()); }
ASSAY_CASE(basics, connects).basic().run_if({.ranks = 2});

void before(Context& ctx) { passes(ctx); }
ASSAY_CASE(bad, before);

void wrong_element(Context& ctx) {
  Array values({2, 3}, 1);
  values[4] = 1.5;
  values[5] = 1.25;
  ctx.keep("drawn", to_tensor(ctx.random().normal({4}), at::kDouble));
  ctx.expect_close("weights", ctx.input("values", values, at::kFloat),
                   Expected({2, 3}, Approx(1, 0.125)));
}
ASSAY_CASE(bad, wrong_element);

void nan_against_nan(Context& ctx) {
  ctx.expect_same("loss", at::full({}, NAN), at::full({}, NAN));
}
ASSAY_CASE(bad, nan_against_nan);

void huge_integer(Context& ctx, int64_t expected) {
  ctx.expect_same("count", at::full({}, INT64_MAX, at::kLong), at::full({}, expected, at::kLong));
}
ASSAY_CASE(bad, huge_integer)
    .over(Axis<int64_t>{"expected", {{"small", 1}, {"nearby", INT64_MAX - 1}}});

void gtest_assertion(Context& ctx) {
  passes(ctx);
  EXPECT_EQ(ctx.rank(), 7);
}
ASSAY_CASE(bad, gtest_assertion);

void checks_nothing(Context& /*ctx*/) {}
ASSAY_CASE(bad, checks_nothing);

void throws(Context& /*ctx*/) { TORCH_CHECK_NOT_IMPLEMENTED(false, "no such kernel"); }
ASSAY_CASE(bad, throws);

void throws_an_int(Context& /*ctx*/) { throw 42; }
ASSAY_CASE(bad, throws_an_int);

void fails_then_skips(Context& ctx) {
  ctx.expect("first", false);
  Context::skip("too late");
}
ASSAY_CASE(bad, fails_then_skips);

void runs_out_of_memory(Context& ctx) { at::empty({int64_t{1} << 50U}, ctx.device()); }
ASSAY_CASE(bad, runs_out_of_memory);

void crashes(Context& ctx) { raise_sigsegv(ctx); }
ASSAY_CASE(bad, crashes);

void aborts(Context& /*ctx*/) { std::abort(); }
ASSAY_CASE(bad, aborts);

void exits_with_zero(Context& ctx) {
  passes(ctx);
  std::exit(0);
}
ASSAY_CASE(bad, exits_with_zero);

void hangs(Context& /*ctx*/) {
  first_to_claim("hanging");
  wait_for_ever();
}
ASSAY_CASE(bad, hangs);

void ignores_signals(Context& /*ctx*/) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  // The child has no tie to this process.
  if (fork() != 0) first_to_claim("hanging");
  wait_for_ever();
}
ASSAY_CASE(bad, ignores_signals);

void floods_for_ever(Context& /*ctx*/) {
  const std::string line(4000, 'x');
  while (true) std::puts(line.c_str());
}
ASSAY_CASE(bad, floods_for_ever);

void prints_every_byte(Context& ctx) {
  std::string bytes =
      "]]> <tag a=\"&amp;\"> \x1b[31m \xef\xbf\xbf \xed\xa0\x80 \xc0\xaf caf\xc3\xa9 ";
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  for (int repeat = 0; repeat < 20000; ++repeat) std::fwrite(bytes.data(), 1, bytes.size(), stderr);
  ctx.expect("bytes", false, bytes);
}
ASSAY_CASE(bad, prints_every_byte);

void fails_once(Context& ctx) { ctx.expect("steady", !first_to_claim("failed")); }
ASSAY_CASE(bad, fails_once);

bool& polluted() {
  static bool flag = false;
  return flag;
}

void pollutes(Context& ctx) {
  polluted() = true;
  passes(ctx);
}
ASSAY_CASE(bad, pollutes);

void pollutes_and_fails(Context& ctx) {
  polluted() = true;
  ctx.expect("result", false);
}
ASSAY_CASE(bad, pollutes_and_fails);

void needs_clean_state(Context& ctx) { ctx.expect("clean", !polluted()); }
ASSAY_CASE(bad, needs_clean_state);

void has_own_process(Context& ctx) { needs_clean_state(ctx); }
ASSAY_CASE(bad, has_own_process).run_if({.own_process = true});

void zz_after(Context& ctx) { passes(ctx); }
ASSAY_CASE(bad, zz_after);

using FaultAction = void (*)(Context&);

Axis<FaultAction> fault_actions() {
  return {"action",
          {{"none", passes},
           {"crash", crashes},
           {"hang", hangs},
           {"throw", throws},
           {"exit", exits_with_zero}}};
}

// Rank 0 waits in a collective while rank 1 misbehaves.
void one_rank(Context& ctx, FaultAction action) {
  const auto& communicator = ctx.communicator();
  if (ctx.rank() == 1) action(ctx);
  const auto tensor = at::ones({2}, ctx.device());
  communicator.all_reduce(tensor).wait();
  ctx.expect_close("sum", tensor, Expected({2}, 2));
}
ASSAY_CASE(ranks, one_rank).over(fault_actions()).run_if({.ranks = 2, .collective = "any"});

/// If a rank let go of its group before it had answered, its peer would have this long to fail
/// first.
struct SlowToEnd {
  ~SlowToEnd() { std::this_thread::sleep_for(300ms); }
};

void spawned(Context& outer, FaultAction action) {
  outer.spawn(2, [&](Context& ctx) {
    if (ctx.rank() == 1)
      ctx.cached<SlowToEnd>("slow", [] { return std::make_shared<SlowToEnd>(); });
    one_rank(ctx, action);
  });
}
ASSAY_CASE(ranks, spawned)
    .over(fault_actions())
    .run_if({.min_devices = 2, .collective = "any", .own_process = true});

void one_skips(Context& ctx) { ctx.rank() == 1 ? Context::skip("not here") : passes(ctx); }
ASSAY_CASE(ranks, one_skips).run_if({.ranks = 2});

void zz_after_ranks(Context& ctx) { one_rank(ctx, passes); }
ASSAY_CASE(ranks, zz_after_ranks).run_if({.ranks = 2, .collective = "any"});

/// MISBEHAVE_SCRIPT is such as `devices.one_is_bad=fail,kill,pass`: what the case does on the
/// devices of MISBEHAVE_DEVICES each time that it runs, in whichever process. The last word stays.
/// Returns whether the script has settled the case.
bool follows_script(Context& ctx) {
  const auto script = split(setting("SCRIPT"), '=');
  if (script.front() != ctx.id() || !on_bad_device(ctx)) return false;
  const auto steps = split(script.back(), ',');
  size_t step = 0;
  while (step + 1 < steps.size() &&
         !first_to_claim(fmt::format("step{}.{}", step, ctx.indices().front())))
    ++step;
  const auto& word = steps[step];
  if (word == "kill") raise(SIGKILL);
  if (word == "crash") crashes(ctx);
  if (word == "hang") hangs(ctx);
  if (word == "threads") throw std::system_error(EAGAIN, std::generic_category());
  if (word == "files") throw std::system_error(EMFILE, std::generic_category());
  ctx.expect("healthy", word != "fail");
  return true;
}

void one_is_bad(Context& ctx) {
  if (!follows_script(ctx)) ctx.expect("healthy", !on_bad_device(ctx));
}
ASSAY_CASE(devices, one_is_bad);

void scripted(Context& ctx) {
  if (!follows_script(ctx)) passes(ctx);
}
ASSAY_CASE(devices, scripted).by_name_only();

void scripted_load(Context& ctx) { scripted(ctx); }
ASSAY_CASE(burn, scripted_load).by_name_only();

void scripted_reading(Context& ctx) { scripted(ctx); }
ASSAY_CASE(health, scripted_reading).by_name_only().reading();

// It fails on the devices of MISBEHAVE_DEVICES, in the check that MISBEHAVE_CHECK names.
void mismatch(Context& ctx, int /*number*/, int /*ranks*/) {
  if (ctx.world_size() > 1) ctx.communicator().barrier().wait();
  ctx.expect("result" + setting("CHECK"), !on_bad_device(ctx));
}
ASSAY_CASE(devices, mismatch)
    .over(numbers("number", {1, 2, 3, 4}), numbers("ranks", {1, 2}))
    .run_with([](int, int ranks) {
      return Requirements{.ranks = ranks, .collective = ranks > 1 ? "any" : ""};
    });

void fails_on_first_use(Context& ctx) {
  static bool used = false;
  ctx.expect("healthy", std::exchange(used, true));
}
ASSAY_CASE(devices, fails_on_first_use);

// Each process that computes the reference leaves a file.
void shares_its_reference(Context& ctx) {
  const auto expected = ctx.shared_values().once("twos", [&] {
    first_to_claim(fmt::format("computed{}", ctx.indices().front()));
    return Expected({2, 3}, Approx(2, 0.25));
  });
  ctx.expect_close("twos", at::full({2, 3}, on_bad_device(ctx) ? 2.5 : 2.125, ctx.device()),
                   expected);
}
ASSAY_CASE(devices, shares_its_reference);

void exclusive(Context& ctx, int /*repeat*/, int /*width*/) {
  for (const int index : ctx.indices())
    ctx.expect("device is free", first_to_claim(fmt::format("busy{}", index)));
  std::this_thread::sleep_for(30ms);
  for (const int index : ctx.indices())
    unlink(fmt::format("{}/busy{}", setting("DIR"), index).c_str());
}
ASSAY_CASE(devices, exclusive)
    .over(numbers("repeat", {1, 2, 3}), numbers("width", {1, 2, 3}))
    .run_with([](int, int width) {
      return Requirements{.min_devices = width, .own_process = true};
    });

// Passes only if all four devices are in it at the same time.
void in_parallel(Context& ctx) {
  first_to_claim(fmt::format("arrived{}", ctx.indices().front()));
  for (int index = 0; index < 4; ++index) {
    while (!std::filesystem::exists(fmt::format("{}/arrived{}", setting("DIR"), index)))
      std::this_thread::sleep_for(5ms);
  }
  passes(ctx);
}
ASSAY_CASE(devices, in_parallel);

void needs_much(Context& ctx) { passes(ctx); }
ASSAY_CASE(skips, needs_much)
    .run_if({.min_cuda_gpus = 1, .hpu = true, .min_torch = "99.1", .collective = "nccl"});

void refused(Context& /*ctx*/) { Context::skip("the backend refuses it"); }
ASSAY_CASE(skips, refused);

void reproduction(Context& ctx, bool trigger) {
  if (follows_script(ctx)) return;
  TORCH_CHECK(!trigger || setting("REFUSAL").empty(), "refused");
  ctx.expect("reproduction", setting(trigger ? "TRIGGER" : "CONTROL").empty());
}
ASSAY_CASE(defects, reproduction)
    .over(Axis<bool>("role", {{"trigger", true}, {"control", false}}))
    .by_name_only();

void exhausts_device_1(Context& ctx) {
  const int64_t size = ctx.indices().front() == 1 ? int64_t{1} << 40U : 1;
  const auto device = std::getenv("MISBEHAVE_ON_HOST") == nullptr ? ctx.device() : at::kCPU;
  ctx.expect_equal("size", at::empty({size}, device).numel(), size);
}
ASSAY_CASE(burn, exhausts_device_1);

void says_so(Context& ctx) {
  first_to_claim(fmt::format("burning{}", ctx.rank()));
  std::this_thread::sleep_for(std::chrono::duration<double>(ctx.slice()));
  passes(ctx);
}
ASSAY_CASE(burn, says_so).by_name_only();

// For measuring the runner's own cost.
Axis<int> up_to(int count) {
  std::vector<Axis<int>::Entry> entries;
  entries.reserve(static_cast<size_t>(count));
  for (int number = 0; number < count; ++number)
    entries.push_back({std::to_string(number), number});
  return {"number", entries};
}
void many(Context& ctx, int /*hundreds*/, int /*units*/) { ctx.expect("nothing", true); }
ASSAY_CASE(cost, many).over(up_to(100), up_to(100)).from(Level::kDeep);

}  // namespace
}  // namespace assay
