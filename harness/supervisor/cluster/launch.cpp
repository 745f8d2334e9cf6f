#include "harness/supervisor/cluster/launch.h"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/base/unique_fd.h"

namespace assay {
namespace {

constexpr int kHighestPort = 65535;

void override_rendezvous(const std::string& rendezvous, Launch& launch) {
  auto host = rendezvous;
  if (const size_t colon = host.rfind(':');
      colon != std::string::npos && (host.find(':') == colon || host[colon - 1] == ']')) {
    launch.port = parse_int(host.substr(colon + 1)).value_or(0);
    launch.launcher_hosts_store = false;
    host.resize(colon);
  }
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  if (host.empty())
    throw BadInput(fmt::format("--rendezvous must be HOST or HOST:PORT, not \"{}\"", rendezvous));
  launch.addresses = {host};
  launch.one_host = false;
}

std::string numeric(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

}  // namespace

std::optional<Launch> detect_launch(const Environment& environment, const std::string& rendezvous) {
  auto launch = read_launch(environment);
  if (launch.tasks <= 1) return std::nullopt;
  if (launch.task >= launch.tasks)
    throw BadInput(fmt::format("{} calls this task {} of {}", name_of(launch.launcher), launch.task,
                               launch.tasks));

  if (!rendezvous.empty()) override_rendezvous(rendezvous, launch);
  if (launch.port < 1 || launch.port > kHighestPort)
    throw BadInput("the port of the rendezvous must be from 1 to 65535");
  return launch;
}

Route find_route(const Launch& launch) {
  if (launch.addresses.empty())
    throw Incomplete("the launcher does not say where task 0 is; pass --rendezvous HOST");
  for (const auto& name : launch.addresses) {
    const addrinfo hints{.ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(name.c_str(), std::to_string(launch.port).c_str(), &hints, &found) != 0)
      continue;
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
    // Every task must choose the same family, and IPv4 is the one that all of a cluster has.
    for (const int family : {AF_INET, AF_INET6}) {
      for (const auto* entry = found; entry != nullptr; entry = entry->ai_next) {
        const UniqueFd probe(socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        sockaddr_storage storage{};
        auto* own = reinterpret_cast<sockaddr*>(&storage);
        socklen_t size = sizeof storage;
        if (entry->ai_family == family &&
            connect(probe.get(), entry->ai_addr, entry->ai_addrlen) == 0 &&
            getsockname(probe.get(), own, &size) == 0)
          return {numeric(entry->ai_addr, entry->ai_addrlen), numeric(own, size)};
      }
    }
  }
  throw Incomplete(fmt::format("there is no route to task 0's host {}; pass --rendezvous HOST",
                               launch.addresses.front()));
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

}  // namespace assay
