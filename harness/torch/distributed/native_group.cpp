#include "harness/torch/distributed/native_group.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <bit>
#include <cmath>

#include "reports/base/text.h"
#include "reports/base/unique_fd.h"

namespace assay {
namespace {

/// TCPStore would listen on every interface. It takes over the socket.
int loopback_socket(int port) {
  const int fd = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  const int reuse = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
  const auto address = std::bit_cast<sockaddr>(
      sockaddr_in{AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}});
  checked(bind(fd, &address, sizeof address), "binding the store's port");
  return fd;
}

auto gloo_device(const Rendezvous& rendezvous) {
  using Gloo = c10d::ProcessGroupGloo;
  if (rendezvous.one_machine()) return Gloo::createDeviceForHostname("127.0.0.1");
  if (const char* names = std::getenv("GLOO_SOCKET_IFNAME"); names != nullptr && *names != '\0')
    return Gloo::createDeviceForInterface(split(names, ',').front());
  return rendezvous.own_address.empty() ? Gloo::createDefaultDevice()
                                        : Gloo::createDeviceForHostname(rendezvous.own_address);
}

}  // namespace

c10::intrusive_ptr<c10d::Store> open_store(const Rendezvous& rendezvous) {
  if (!rendezvous.file.empty())
    return c10::make_intrusive<c10d::PrefixStore>(
        rendezvous.prefix, c10::make_intrusive<c10d::FileStore>(rendezvous.file, rendezvous.size));
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(rendezvous.port);
  options.isServer = rendezvous.rank == 0 && !rendezvous.launcher_hosts_store;
  if (rendezvous.size > 1) options.numWorkers = rendezvous.size;
  options.timeout = std::chrono::milliseconds(std::lround(1000 * rendezvous.timeout));
  options.useLibUV = false;  // Not every build has it.
  if (options.isServer && rendezvous.one_machine())
    options.masterListenFd = loopback_socket(rendezvous.port);
  return c10::make_intrusive<c10d::PrefixStore>(
      rendezvous.prefix, c10::make_intrusive<c10d::TCPStore>(rendezvous.address, options));
}

Communicator wrap_backend(const c10::intrusive_ptr<c10d::Store>& store, at::Device device,
                          c10d::ProcessGroup::BackendType type,
                          const c10::intrusive_ptr<c10d::Backend>& backend) {
  auto group =
      c10::make_intrusive<c10d::ProcessGroup>(store, backend->getRank(), backend->getSize());
  group->setBackend(device.type(), type, backend);
  group->setDefaultBackend(type);
  return Communicator(std::make_shared<NativeGroup>(NativeGroup{group, device}));
}

Communicator connect_gloo(const Rendezvous& rendezvous, at::Device device) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create();
  options->devices.push_back(gloo_device(rendezvous));
  const auto store = open_store(rendezvous);
  return wrap_backend(store, device, c10d::ProcessGroup::GLOO,
                      c10::make_intrusive<Gloo>(store, rendezvous.rank, rendezvous.size, options));
}

}  // namespace assay
