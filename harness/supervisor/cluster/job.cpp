#include "harness/supervisor/cluster/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "harness/platform/host.h"
#include "harness/supervisor/cluster/follower.h"
#include "harness/supervisor/cluster/leader.h"
#include "harness/supervisor/process/interrupt.h"
#include "reports/base/errors.h"
#include "reports/formats/run_document.h"

namespace assay {
namespace {

/// The file system may be shared, and task 0 may hold --out itself.
int report_alone(Report& report, Options options, const Launch& launch,
                 const Announcer& announcer) {
  if (launch.task != 0) options.out /= fmt::format("{}.task{}", report.machine.host, launch.task);
  options.policy.clear();
  Recorder(options).finish(report);
  return announcer.conclude(report, options);
}

class JobTask {
 public:
  JobTask(const Options& options, const Launch& launch, const Announcer& announcer)
      : options_(options), launch_(launch), announcer_(announcer), session_(options) {}

  int run() {
    if (launch_.task == 0) open_recorder();
    Route route;
    try {
      route = find_route(launch_);
      mailbox_.emplace(host_.emplace(options_), launch_, route.store,
                       Seconds(options_.join_timeout));
    } catch (const Incomplete& error) {
      recorder_.reset();
      session_.report.run.problems.emplace_back(error.what());
      return report_alone(session_.report, options_, launch_, announcer_);
    }
    return take_part(*host_, *mailbox_, route);
  }

 private:
  /// The other tasks must hear of bad input too, or they would wait for this one.
  void open_recorder() try {
    recorder_.emplace(options_).snapshot(session_.report);
  } catch (const std::exception&) {
    refusal_ = std::current_exception();
  }

  bool prepare(const WorkerHost& host) {
    try {
      session_.prepare(host);
      return true;
    } catch (const std::exception& error) {
      session_.report.run.problems.emplace_back(error.what());
      if (launch_.task == 0 && dynamic_cast<const BadInput*>(&error) != nullptr)
        refusal_ = std::current_exception();
      return false;
    }
  }

  int take_part(const WorkerHost& host, Mailbox& mailbox, const Route& route) {
    const bool ready = prepare(host);
    auto own = options_;
    own.quiet = own.quiet || launch_.task != 0;
    Follower follower(own, host, session_, mailbox);
    if (launch_.task == 0) return lead(mailbox, follower, route, ready);
    follower.say_hello(route, ready);
    const auto verdict = follower.follow();
    if (!verdict) return report_alone(session_.report, options_, launch_, announcer_);
    mailbox.flush();
    if (verdict->number != kExitPass && launch_.local_task == 0) announcer_.remark(verdict->text);
    return verdict->number;
  }

  int lead(Mailbox& mailbox, Follower& follower, const Route& route, bool ready) {
    Roster roster(launch_, mailbox);
    Report unused;
    const auto blank = session_.report;
    const auto local = session_.has_cases() ? std::optional(session_.stage(unused)) : std::nullopt;
    follower.say_hello(route, ready);
    const std::jthread following([&] { follower.follow(); });
    try {
      if (refusal_ || !recorder_) refuse(roster);
      const auto report =
          Leader(options_, roster, *recorder_, blank, local, session_.cases()).lead();
      const int code = announcer_.conclude(report, options_);
      dismiss(roster, code, to_brief(document_of(report, summarize(report))));
      return code;
    } catch (const std::exception& error) {
      dismiss(roster,
              dynamic_cast<const BadInput*>(&error) == nullptr ? kExitIncomplete : kExitBadInput,
              error.what());
      throw;
    }
  }

  [[noreturn]] void refuse(Roster& roster) const {
    if (recorder_) recorder_->restore();
    roster.await(Topic::kHello, throw_if_interrupted);
    std::rethrow_exception(refusal_);
  }

  const Options& options_;
  const Launch& launch_;
  const Announcer& announcer_;
  std::optional<WorkerHost> host_;
  Session session_;
  std::optional<Mailbox> mailbox_;
  std::optional<Recorder> recorder_;
  std::exception_ptr refusal_;
};

}  // namespace

int run_in_job(const Options& options, const Launch& launch, const Announcer& announcer) {
  return JobTask(options, launch, announcer).run();
}

std::optional<Options> independent_options(Options options, const Launch& launch) {
  const auto host = probe_host(options.environment).host;
  if (launch.local_task > 0) {
    const auto limits_devices = [](const auto& variable) {
      return variable.first.find("_VISIBLE_") != std::string::npos &&
             !variable.first.starts_with("NVIDIA_");
    };
    if (std::ranges::none_of(options.environment, limits_devices)) return std::nullopt;
    throw BadInput(
        fmt::format("--launcher none makes one report per host, but the tasks on {} may each see "
                    "other devices; start one task per host",
                    host));
  }
  if (std::count(options.out.begin(), options.out.end(), host) == 0) options.out /= host;
  return options;
}

}  // namespace assay
