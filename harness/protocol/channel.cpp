#include "harness/protocol/channel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstring>

namespace assay {
namespace {

using RawFds = std::array<int, 5>;

/// One byte with descriptors attached. It points into itself, so it must stay where it is.
struct Envelope {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(RawFds))> rights{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = rights.data(),
                .msg_controllen = rights.size()};
};

}  // namespace

int stack_request_signal() { return SIGRTMIN + 4; }

bool send_fds(int socket, const ProcessFds& fds) {
  const RawFds raw = {fds.lifecycle.get(), fds.control.get(), fds.output.get(), fds.trace.get(),
                      fds.store.get()};
  Envelope envelope;
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof raw);
  std::memcpy(CMSG_DATA(rights), raw.data(), sizeof raw);
  return TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL)) == 1;
}

std::optional<ProcessFds> receive_fds(int socket) {
  Envelope envelope;
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC)) != 1)
    return std::nullopt;
  RawFds raw{};
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights == nullptr || rights->cmsg_len != CMSG_LEN(sizeof raw)) {
    throw std::system_error(EMFILE, std::generic_category(), "receiving descriptors");
  }
  std::memcpy(raw.data(), CMSG_DATA(rights), sizeof raw);
  return ProcessFds{UniqueFd(raw[0]), UniqueFd(raw[1]), UniqueFd(raw[2]), UniqueFd(raw[3]),
                    UniqueFd(raw[4])};
}

UniqueFd memory_file(const char* name) {
  return UniqueFd(checked(memfd_create(name, MFD_CLOEXEC), "memfd_create"));
}

std::pair<UniqueFd, UniqueFd> socket_pair(int type) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

std::pair<UniqueFd, UniqueFd> make_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

std::optional<std::string> LineBuffer::take_line() {
  const size_t end = bytes_.find('\n', searched_);
  searched_ = end == std::string::npos ? bytes_.size() : 0;
  if (end == std::string::npos) return std::nullopt;
  auto line = bytes_.substr(0, end);
  bytes_.erase(0, end + 1);
  return line;
}

std::optional<std::string> LineBuffer::read_line(int fd) {
  while (true) {
    if (auto line = take_line()) return line;
    std::array<char, 4096> block{};
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd, block.data(), block.size()));
    if (size <= 0) return std::nullopt;
    append({block.data(), static_cast<size_t>(size)});
  }
}

}  // namespace assay
