#include "tests/rehearsal/peers.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>
#include <stdexcept>
#include <thread>

namespace rehearsal {
namespace {

/// Calls bind or connect with a rank's abstract address, which leaves no file behind.
bool attach(int (*call)(int, const sockaddr*, socklen_t), int socket, const std::string& name,
            int rank) {
  sockaddr_un address{AF_UNIX};
  (name + "." + std::to_string(rank)).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

int new_socket() { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); }

size_t moved(ssize_t count) {
  if (count <= 0) throw std::runtime_error("a peer has gone");
  return static_cast<size_t>(count);
}

}  // namespace

Peers::Peers(const std::string& name, int rank, int size)
    : rank_(rank), sockets_(static_cast<size_t>(size), -1) {
  const int listener = new_socket();
  if (!attach(bind, listener, name, rank) || listen(listener, size) != 0)
    throw std::runtime_error("two processes have one rank");
  for (int peer = 0; peer < rank; ++peer) {
    const int link = sockets_[static_cast<size_t>(peer)] = new_socket();
    while (!attach(connect, link, name, peer))
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    moved(send(link, &rank, sizeof rank, MSG_NOSIGNAL));
  }
  for (int left = size - 1 - rank; left > 0; --left) {
    const int link = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    int peer = 0;
    moved(recv(link, &peer, sizeof peer, MSG_WAITALL));
    sockets_.at(static_cast<size_t>(peer)) = link;
  }
  close(listener);
}

void Peers::exchange(const std::vector<std::string>& outgoing,
                     std::vector<std::string>& incoming) const {
  const auto own = static_cast<size_t>(rank_);
  std::vector<size_t> sent(sockets_.size());
  std::vector<size_t> received(sockets_.size());
  incoming[own] = outgoing[own];
  while (true) {
    std::vector<pollfd> fds;
    bool any = false;
    for (size_t peer = 0; peer < sockets_.size(); ++peer) {
      const bool sends = peer != own && sent[peer] < outgoing[peer].size();
      const bool receives = peer != own && received[peer] < incoming[peer].size();
      fds.push_back({sends || receives ? sockets_[peer] : -1,
                     static_cast<int16_t>((sends ? POLLOUT : 0) + (receives ? POLLIN : 0))});
      any = any || sends || receives;
    }
    if (!any) return;
    if (poll(fds.data(), fds.size(), -1) < 0) continue;
    for (size_t peer = 0; peer < fds.size(); ++peer) {
      const auto ready = static_cast<uint16_t>(fds[peer].revents);
      if ((ready & unsigned{POLLOUT}) != 0) {
        sent[peer] += moved(send(sockets_[peer], &outgoing[peer][sent[peer]],
                                 outgoing[peer].size() - sent[peer], MSG_NOSIGNAL | MSG_DONTWAIT));
      } else if (ready != 0) {
        received[peer] += moved(recv(sockets_[peer], &incoming[peer][received[peer]],
                                     incoming[peer].size() - received[peer], MSG_DONTWAIT));
      }
    }
  }
}

}  // namespace rehearsal
