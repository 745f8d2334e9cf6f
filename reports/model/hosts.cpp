#include "reports/model/hosts.h"

#include <utility>

namespace assay {

void add_host(Report& job, Report host) {
  for_each_list([&](auto list) {
    for (auto& entry : std::exchange(host.*list, {})) {
      entry.host = host.machine.host;
      (job.*list).push_back(std::move(entry));
    }
  });
  job.hosts.push_back(std::move(host));
}

std::map<std::string, Report*> by_name(std::vector<Report>& hosts) {
  std::map<std::string, Report*> named;
  for (auto& host : hosts) named[host.machine.host] = &host;
  return named;
}

void for_each_host(const Report& job, const std::function<void(const Report&)>& action) {
  if (job.hosts.empty()) return;
  // For each list in turn, the places of each host's entries.
  std::vector<std::map<std::string, std::vector<size_t>>> places;
  for_each_list([&](auto list) {
    auto& by_host = places.emplace_back();
    for (size_t i = 0; const auto& entry : job.*list)
      by_host[entry.host.value_or("")].push_back(i++);
  });
  for (auto host : job.hosts) {
    auto by_host = places.begin();
    for_each_list([&](auto list) {
      const auto& own = (*by_host++)[host.machine.host];
      (host.*list).reserve(own.size());
      for (const size_t i : own) (host.*list).emplace_back((job.*list)[i]).host.reset();
    });
    action(host);
  }
}

std::vector<Report> take_hosts(Report& job) {
  auto hosts = std::exchange(job.hosts, {});
  const auto named = by_name(hosts);
  std::map<std::string, size_t> sizes;
  for (const auto& result : job.cases) ++sizes[result.host.value_or("")];
  for (auto& host : hosts) host.cases.reserve(sizes[host.machine.host]);
  for_each_list([&](auto list) {
    for (auto& entry : std::exchange(job.*list, {})) {
      const auto found = named.find(entry.host.value_or(""));
      if (found != named.end()) entry.host.reset();
      ((found == named.end() ? job : *found->second).*list).push_back(std::move(entry));
    }
  });
  return hosts;
}

}  // namespace assay
