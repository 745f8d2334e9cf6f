#include "harness/supervisor/cluster/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "harness/platform/host.h"
#include "harness/supervisor/cluster/follower.h"
#include "harness/supervisor/cluster/leader.h"
#include "harness/supervisor/process/interrupt.h"
#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/formats/run_document.h"

namespace assay {
namespace {

/// The file system may be shared, and task 0 may hold --out itself.
int report_alone(Report& report, Options options, const Launch& launch, const JobOutput& output) {
  if (launch.task != 0) options.out /= fmt::format("{}.task{}", report.machine.host, launch.task);
  options.policy.clear();
  Recorder(options).finish(report);
  return output.conclude(report, options);
}

class JobTask {
 public:
  JobTask(const Options& options, const Launch& launch, const JobOutput& output)
      : options_(options), launch_(launch), output_(output), session_(options) {}

  int run() {
    if (launch_.task == 0) open_recorder();
    Route route;
    try {
      route = find_route(launch_);
      channel_.emplace(server_.emplace(options_), launch_, route.store,
                       Seconds(options_.join_timeout));
    } catch (const Incomplete& error) {
      recorder_.reset();
      session_.report.run.problems.emplace_back(error.what());
      return report_alone(session_.report, options_, launch_, output_);
    }
    return take_part(*server_, *channel_, route);
  }

 private:
  /// The other tasks must hear of bad input too, or they would wait for this one.
  void open_recorder() try {
    recorder_.emplace(options_).snapshot(session_.report);
  } catch (const std::exception&) {
    refusal_ = std::current_exception();
  }

  bool prepare(const ForkServerClient& server) {
    try {
      session_.prepare(server);
      return true;
    } catch (const std::exception& error) {
      session_.report.run.problems.emplace_back(error.what());
      if (launch_.task == 0 && dynamic_cast<const BadInput*>(&error) != nullptr)
        refusal_ = std::current_exception();
      return false;
    }
  }

  int take_part(const ForkServerClient& server, ControlChannel& channel, const Route& route) {
    const bool ready = prepare(server);
    auto own = options_;
    own.quiet = own.quiet || launch_.task != 0;
    Follower follower(own, server, session_, channel);
    if (launch_.task == 0) return lead(channel, follower, route, ready);
    follower.send_hello(route, ready);
    const auto verdict = follower.follow();
    if (!verdict) return report_alone(session_.report, options_, launch_, output_);
    channel.flush();
    if (verdict->number != kExitPass && launch_.local_task == 0) output_.remark(verdict->text);
    return verdict->number;
  }

  int lead(ControlChannel& channel, Follower& follower, const Route& route, bool ready) {
    Membership membership(launch_, channel);
    Report unused;
    const auto blank = session_.report;
    const auto local =
        session_.has_cases() ? std::optional(session_.execution(unused)) : std::nullopt;
    follower.send_hello(route, ready);
    const std::jthread following([&] { follower.follow(); });
    try {
      if (refusal_ || !recorder_) refuse(membership);
      const auto report =
          Leader(options_, membership, *recorder_, blank, local, session_.cases()).lead();
      const int code = output_.conclude(report, options_);
      end_tasks(membership, code, to_brief(document_of(report, summarize(report))));
      return code;
    } catch (const std::exception& error) {
      end_tasks(membership,
                dynamic_cast<const BadInput*>(&error) == nullptr ? kExitIncomplete : kExitBadInput,
                error.what());
      throw;
    }
  }

  [[noreturn]] void refuse(Membership& membership) const {
    if (recorder_) recorder_->restore();
    membership.await(MessageType::kHello, throw_if_interrupted);
    std::rethrow_exception(refusal_);
  }

  const Options& options_;
  const Launch& launch_;
  const JobOutput& output_;
  std::optional<ForkServerClient> server_;
  Session session_;
  std::optional<ControlChannel> channel_;
  std::optional<Recorder> recorder_;
  std::exception_ptr refusal_;
};

}  // namespace

int run_in_job(const Options& options, const Launch& launch, const JobOutput& output) {
  return JobTask(options, launch, output).run();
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
