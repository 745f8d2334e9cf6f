#include "harness/supervisor/cluster/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include "harness/supervisor/cluster/follower.h"
#include "harness/supervisor/cluster/leader.h"
#include "harness/supervisor/process/interrupt.h"
#include "harness/supervisor/process/libtorch.h"
#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/formats/run_document.h"

namespace assay {
namespace {

/// Paths, devices' names and --inject may differ from host to host.
Params shared_settings(const RunOptions& options, const Report& report) {
  const auto& selection = options.cases.selection;
  Params terms = {
      {"assay", kAssayVersion},
      {"the command", std::string(name_of(selection.command))},
      {"--backend", options.hardware.backend},
      {"--devices",
       options.hardware.devices.count ? std::to_string(*options.hardware.devices.count) : "auto"},
      {"--level", std::string(name_of(selection.level))},
      {"--seed", std::to_string(options.cases.seed)},
      {"--filter", fmt::format("[{}]", fmt::join(selection.filters, " "))},
      {"--exclude", fmt::format("[{}]", fmt::join(selection.excludes, " "))},
      {"--plugin", counted(options.worker.plugins.size(), "plug-in")},
      {"--threads", std::to_string(options.cases.threads)},
      {"--timeout", fmt::format("{:g}", options.cases.timeout_on({}))},
      {"--duration", fmt::format("{:g}", options.cases.duration)},
      {"--workload", selection.workload ? selection.workload->digest : "none"},
      {"--passive", selection.passive ? "on" : "off"},
      {"--budget", options.cases.budget ? fmt::format("{:g}", *options.cases.budget) : "none"},
      {"--baseline", options.baseline.empty() ? "off" : "on"},
      {"--strict", options.cases.strict ? "on" : "off"}};
  if (selection.command == Program::kAccept)
    terms["what --policy requires"] = fmt::format("[{}]", fmt::join(options.cases.required, " "));
  if (!report.machine.torch.version.empty()) terms["LibTorch"] = report.machine.torch.version;
  if (!report.run.devices.empty()) terms["the backend"] = report.run.backend;
  return terms;
}

class JobTask {
 public:
  JobTask(const RunOptions& options, const JobOptions& job)
      : options_(options), job_(job), launch_(job.launch), session_(options, /*in_job=*/true) {}

  int run() {
    if (launch_.task == 0) open_recorder();
    Route route;
    try {
      route = find_route(launch_);
      channel_.emplace(server_.emplace(options_.worker), launch_, route.store, job_.join_timeout);
    } catch (const Incomplete& error) {
      recorder_.reset();
      session_.report.run.problems.emplace_back(error.what());
      return report_alone();
    }
    return take_part(*server_, *channel_, route);
  }

 private:
  /// The file system may be shared, and task 0 may hold --out itself.
  int report_alone() {
    auto& report = session_.report;
    auto folder = options_.out;
    if (launch_.task != 0) folder /= fmt::format("{}.task{}", report.machine.host, launch_.task);
    Recorder(folder, /*policy=*/{}).finish(report);
    return job_.conclude(report, folder);
  }

  /// The other tasks must hear of bad input too, or they would wait for this one.
  void open_recorder() try {
    recorder_.emplace(options_.out, options_.policy).snapshot(session_.report);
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
    Follower follower(launch_.task == 0 ? options_.progress : ProgressStyle::kNone, server,
                      session_, channel);
    if (launch_.task == 0) return lead(channel, follower, route, ready);
    follower.send_hello(shared_settings(options_, session_.report), route, ready);
    const auto verdict = follower.follow();
    if (!verdict) return report_alone();
    channel.flush();
    if (verdict->number != kExitPass && launch_.local_task == 0) job_.remark(verdict->text);
    return verdict->number;
  }

  int lead(ControlChannel& channel, Follower& follower, const Route& route, bool ready) {
    Membership membership(launch_, channel);
    Report unused;
    const auto blank = session_.report;
    std::vector<Execution> stages;
    for (const auto stage : kStages) {
      if (session_.has_cases() && has_stage(blank.run.command, stage))
        stages.push_back(session_.execution(unused, stage));
    }
    follower.send_hello(shared_settings(options_, session_.report), route, ready);
    const std::jthread following([&] { follower.follow(); });
    try {
      if (refusal_ || !recorder_) refuse(membership);
      const auto report = Leader(options_.progress, membership, *recorder_, blank, stages,
                                 session_.cases(), session_.timetable())
                              .lead();
      const int code = job_.conclude(report, options_.out);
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

  const RunOptions& options_;
  const JobOptions& job_;
  const Launch& launch_;
  std::optional<ForkServerClient> server_;
  Session session_;
  std::optional<ControlChannel> channel_;
  std::optional<Recorder> recorder_;
  std::exception_ptr refusal_;
};

}  // namespace

int run_in_job(const RunOptions& options, const JobOptions& job) {
  return JobTask(options, job).run();
}

}  // namespace assay
