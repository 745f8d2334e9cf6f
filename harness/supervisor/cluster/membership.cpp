#include "harness/supervisor/cluster/membership.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/analysis/saved_reports.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay {
namespace {

/// Tasks that are each granted one GPU all call it 0.
std::string identity_of(const BackendInfo& backend, int index) {
  const auto& device = backend.device(index);
  return device.uuid.empty() && device.bus_id.empty() ? std::to_string(index)
                                                      : device.uuid + device.bus_id;
}

void renumber(Report& report, const std::map<int, int>& numbers) {
  const auto& backend = backend_under_test(report);
  std::map<std::string, std::string> labels;
  for (const auto& [own, shared] : numbers) labels[backend.label(own)] = backend.label(shared);
  const auto relabel_one = [&](std::string& name) {
    if (const auto found = labels.find(name); found != labels.end()) name = found->second;
  };
  const auto relabel = [&](std::vector<std::string>& devices) {
    for (auto& device : devices) relabel_one(device);
  };
  relabel(report.run.devices);
  if (auto& parts = report.machine.parts) {
    for (auto& part : *parts) relabel_one(part.name);
  }
  for (auto& benchmark : report.benchmarks) relabel(benchmark.devices);
  for (auto& result : report.cases) {
    relabel(result.devices);
    for (const auto& [own, shared] : numbers) {
      const auto option = fmt::format("--device {} ", own);
      const size_t place = result.reproduce.find(option);
      const auto& uuid = backend.device(own).uuid;
      if (place != std::string::npos && !uuid.empty())
        result.reproduce.replace(place, option.size(), "--device " + uuid + " ");
    }
  }
}

void add_omitted(const Omitted& more, Report& host) {
  auto& omitted =
      host.omitted ? *host.omitted : host.omitted.emplace(Omitted{.kept_for = more.kept_for});
  for (const auto& [suite, counts] : more.suites) {
    for (const auto& [status, count] : counts) omitted.suites[suite][status] += count;
  }
}

/// Each task of a host gets as far in its time as its own devices allow.
void keep_what_both_reached(Plan& plan, const Plan& other) {
  if (!other.unreached) return;
  add_new(plan.left_out, other.left_out);
  auto& unreached = plan.unreached ? *plan.unreached : plan.unreached.emplace();
  for (const auto& [stage, count] : *other.unreached)
    unreached[stage] = std::max(unreached[stage], count);
  std::erase_if(plan.suites, [&](const auto& own) { return !other.suites.contains(own.first); });
  for (auto& [suite, count] : plan.suites) count = std::min(count, other.suites.at(suite));
}

}  // namespace

Membership::Member& Membership::member(int task) {
  auto& own = members_.at(static_cast<size_t>(task));
  while (auto message = channel_.take(task)) {
    if (message->hello) own.hello = std::move(message->hello);
    if (message->type == MessageType::kEnds) {
      own.ends = std::move(message->ends);
      continue;
    }
    own.latest = message->type;
    if (message->text.empty()) continue;
    try {
      own.report = parse_report(message->text);
    } catch (const BadInput& error) {
      own.problems.emplace_back(error.what());
    }
  }
  if (own.lost.empty() && own.latest < MessageType::kReport) own.lost = channel_.why_lost(task);
  return own;
}

void Membership::await(MessageType type, const std::function<void()>& tick) {
  while (true) {
    bool waiting = false;
    for (int task = 0; task < size(); ++task) {
      const auto& own = member(task);
      waiting = waiting || (own.latest < type && own.lost.empty());
    }
    if (!waiting) return;
    tick();
    channel_.wait();
  }
}

std::vector<std::string> Membership::compare_settings() {
  std::map<std::string, std::map<std::string, int>> votes;
  for (const auto& own : members_) {
    if (!own.hello) continue;
    // Task 0 settles a tie.
    for (const auto& [name, value] : own.hello->terms)
      votes[name][value] += &own == members_.data() ? 3 : 2;
  }
  std::vector<std::string> hosts;
  for (auto& own : members_) {
    if (!own.hello) continue;
    const auto& hello = *own.hello;
    for (const auto& [name, value] : hello.terms) {
      const auto& usual = std::ranges::max_element(votes[name], {}, [](const auto& vote) {
                            return vote.second;
                          })->first;
      if (value == usual) continue;
      own.problems.push_back(fmt::format("task {} differs in {}: {}, where others have {}",
                                         &own - members_.data(), name, value, usual));
      add_new(hosts, {hello.host});
    }
  }
  return hosts;
}

std::vector<MemberDevice> Membership::assign_devices() {
  std::map<std::string, std::vector<MemberDevice>> by_host;
  std::set<std::pair<std::string, std::string>> taken;
  std::vector<std::string> order;
  for (int task = 0; task < size(); ++task) {
    const auto& own = member(task);
    if (!own.lost.empty() || !own.hello || !own.hello->backend || !own.hello->devices) continue;
    const auto& [host, terms, store_address, own_address, backend, devices] = *own.hello;
    if (!is_loopback(store_address)) public_address_ = store_address;
    if (!by_host.contains(host)) order.push_back(host);
    for (const int index : *devices) {
      if (taken.emplace(host, identity_of(*backend, index)).second)
        by_host[host].push_back({task, index, host, backend->label(index)});
    }
  }
  std::vector<MemberDevice> member_devices;
  for (const auto& host : order) {
    auto& own = by_host[host];
    const bool several_tasks = own.front().task != own.back().task;
    for (int number = 0; auto& member_device : own) {
      if (several_tasks) {
        numbers_[member_device.task][member_device.index] = number;
        member_device.label =
            fmt::format("{}:{}", split(member_device.label, ':').front(), number++);
      }
      member_devices.push_back(member_device);
    }
  }
  return member_devices;
}

StoreLocation Membership::store_location_of(int task, const std::string& prefix) const {
  const auto& hello = members_.at(static_cast<size_t>(task)).hello;
  // Many hosts resolve their own name to the loopback interface, where no other host can call.
  const auto reachable = [&](const std::string& address) {
    return is_loopback(address) && !public_address_.empty() ? public_address_ : address;
  };
  return hello ? StoreLocation{reachable(hello->store_address), launch_.port, prefix,
                               reachable(hello->own_address)}
               : StoreLocation();
}

std::vector<std::string> Membership::task_hosts() const {
  // The launcher's placement names the missing tasks, unless those that came contradict it.
  const auto& expected = launch_.expected_hosts;
  std::map<std::string, std::string> real_names;
  bool trusted = !expected.empty();
  for (size_t task = 0; task < members_.size() && trusted; ++task) {
    if (const auto& hello = members_[task].hello)
      trusted = real_names.emplace(expected[task], hello->host).first->second == hello->host;
  }
  std::vector<std::string> hosts;
  for (size_t task = 0; task < members_.size(); ++task) {
    if (const auto& hello = members_[task].hello) {
      hosts.push_back(hello->host);
    } else {
      hosts.push_back(trusted ? real_names.emplace(expected[task], expected[task]).first->second
                              : fmt::format("host-of-task-{}", task));
    }
  }
  return hosts;
}

void Membership::absorb(Report& host, Report part, int task) const {
  std::vector<DeviceInfo> devices;
  if (const auto numbers = numbers_.find(task); numbers != numbers_.end()) {
    for (const auto& [own, shared] : numbers->second)
      devices.emplace_back(backend_under_test(part).device(own)).index = shared;
    renumber(part, numbers->second);
  }
  const bool is_first = host.run.devices.empty();
  add_new(host.run.problems, part.run.problems);
  if (is_first && (!part.run.devices.empty() || host.machine.backends.empty())) {
    part.run.problems = std::move(host.run.problems);
    host = std::move(part);
  } else {
    add_new(host.run.devices, part.run.devices);
    host.run.take_caveats_of(part.run);
    if (host.run.plan && part.run.plan) keep_what_both_reached(*host.run.plan, *part.run.plan);
    std::ranges::move(part.cases, std::back_inserter(host.cases));
    std::ranges::move(part.benchmarks, std::back_inserter(host.benchmarks));
    if (auto& parts = host.machine.parts; part.machine.parts)
      add_parts(parts ? *parts : parts.emplace(), *part.machine.parts);
    if (part.omitted) add_omitted(*part.omitted, host);
  }
  for (auto& backend : host.machine.backends) {
    if (backend.name != host.run.backend || devices.empty()) continue;
    if (is_first) backend.devices.clear();
    backend.devices.insert(backend.devices.end(), devices.begin(), devices.end());
  }
}

std::vector<Report> Membership::host_reports(const Report& blank) const {
  const std::scoped_lock lock(mutex);
  const auto names = task_hosts();
  std::vector<Report> hosts;
  std::map<std::string, size_t> places;
  for (int task = 0; task < size(); ++task) {
    const auto& own = members_[static_cast<size_t>(task)];
    const auto& name = names[static_cast<size_t>(task)];
    if (places.emplace(name, hosts.size()).second)
      hosts.push_back({.run = blank.run, .machine = {.host = name}});
    auto& host = hosts[places[name]];
    if (own.report) absorb(host, *own.report, task);
    add_new(host.run.problems, own.problems);
    if (!own.lost.empty()) {
      host.run.problems.push_back(fmt::format("task {} {}", task, own.lost));
    } else if (own.latest < MessageType::kReport) {
      host.run.problems.push_back(
          fmt::format("task {} {}", task, own.hello ? "has not finished" : "has not arrived"));
    }
  }
  return hosts;
}

}  // namespace assay
