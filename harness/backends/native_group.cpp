#include "harness/backends/native_group.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <bit>

#include "reports/unique_fd.h"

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

}  // namespace

c10::intrusive_ptr<c10d::Store> open_store(const Rendezvous& rendezvous) {
  if (!rendezvous.file.empty())
    return c10::make_intrusive<c10d::FileStore>(rendezvous.file, rendezvous.size);
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(rendezvous.port);
  options.isServer = rendezvous.rank == 0 && !rendezvous.launcher_hosts_store;
  options.numWorkers = rendezvous.size;
  options.useLibUV = false;  // Not every build has it.
  if (options.isServer && rendezvous.one_machine())
    options.masterListenFd = loopback_socket(rendezvous.port);
  return c10::make_intrusive<c10d::PrefixStore>(
      "assay", c10::make_intrusive<c10d::TCPStore>(rendezvous.address, options));
}

Communicator wrap_backend(const c10::intrusive_ptr<c10d::Store>& store,
                          const std::vector<at::DeviceType>& device_types,
                          c10d::ProcessGroup::BackendType type,
                          const c10::intrusive_ptr<c10d::Backend>& backend) {
  auto group =
      c10::make_intrusive<c10d::ProcessGroup>(store, backend->getRank(), backend->getSize());
  for (const auto device_type : device_types) group->setBackend(device_type, type, backend);
  group->setDefaultBackend(type);
  return Communicator(std::make_shared<NativeGroup>(NativeGroup{group}));
}

Communicator connect_gloo(const Rendezvous& rendezvous, at::DeviceType staged_type) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create();
  options->devices.push_back(rendezvous.one_machine() ? Gloo::createDeviceForHostname("127.0.0.1")
                                                      : Gloo::createDefaultDevice());
  const auto store = open_store(rendezvous);
  return wrap_backend(store, {at::kCPU, staged_type}, c10d::ProcessGroup::GLOO,
                      c10::make_intrusive<Gloo>(store, rendezvous.rank, rendezvous.size, options));
}

}  // namespace assay
