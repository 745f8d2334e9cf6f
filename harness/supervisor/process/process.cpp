#include "harness/supervisor/process/process.h"

#include <cxxabi.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <memory>

#include "harness/protocol/messages.h"
#include "harness/supervisor/process/interrupt.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr size_t kOutputKept = 4096;
constexpr size_t kTraceKept = 32768;
constexpr Seconds kStackPatience{2};
constexpr Seconds kExitPatience{10};

/// What is ready on `fd`, which is closed at the end of the stream. One read takes a whole pipe
/// buffer, and no more, so that a flood cannot keep the deadline from being checked.
std::string read_ready(UniqueFd& fd) {
  if (!fd) return "";
  static thread_local std::array<char, 65536> block;
  const ssize_t size = read(fd.get(), block.data(), block.size());
  if (size > 0) return {block.data(), static_cast<size_t>(size)};
  if (size == 0 || (errno != EAGAIN && errno != EINTR)) fd.reset();
  return "";
}

int milliseconds_until(Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  return static_cast<int>(std::clamp<int64_t>(left, 0, 60'000));
}

/// `/opt/lib/libc10.so(_ZN3c103fooEv+0x1f)[0x7f00]` becomes `c10::foo() in libc10.so+0x1f`.
std::string readable_frame(const std::string& line) {
  constexpr size_t kLongestName = 160;
  const size_t open = line.rfind('(');
  const size_t plus = line.rfind('+');
  const size_t close = line.rfind(')');
  if (close == std::string::npos || open >= plus || plus >= close) return line;
  const auto file = std::filesystem::path(line.substr(0, open)).filename().string();
  auto name = line.substr(open + 1, plus - open - 1);
  if (name.empty()) return file + line.substr(plus, close - plus);
  const std::unique_ptr<char, decltype(&free)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
  if (demangled) name = demangled.get();
  return fmt::format("{} in {}", name.substr(0, kLongestName), file);
}

}  // namespace

Process::Process(const ForkServerClient& server, const UniqueFd& store) : server_(&server) {
  ProcessFds theirs;
  std::tie(fds_.lifecycle, theirs.lifecycle) = socket_pair(SOCK_STREAM);
  std::tie(fds_.control, theirs.control) = socket_pair(SOCK_STREAM);
  std::tie(fds_.output, theirs.output) = make_pipe();
  std::tie(fds_.trace, theirs.trace) = make_pipe();
  theirs.store = UniqueFd(checked(fcntl(store.get(), F_DUPFD_CLOEXEC, 0), "dup"));
  for (const auto* fd : {&fds_.lifecycle, &fds_.control, &fds_.output, &fds_.trace}) {
    checked(fcntl(fd->get(), F_SETFL, O_NONBLOCK), "fcntl");
  }
  server.fork_process(theirs);
}

bool Process::wait(std::span<Process> processes, Clock::time_point deadline) {
  std::vector<pollfd> fds = {{interrupt_fd(), POLLIN, 0}};
  for (const auto& process : processes) process.add_poll_fds(fds);
  // Judged before anything is read: a supervisor that was suspended must see it first.
  const bool in_time = Clock::now() < deadline;
  poll(fds.data(), fds.size(), milliseconds_until(deadline));
  throw_if_interrupted();
  for (auto& process : processes) process.read_available();
  return in_time;
}

void Process::collect_stacks(std::span<Process> processes) {
  for (auto& process : processes) {
    process.is_asked_for_stack_ = true;
    process.signal(stack_request_signal());
  }
  const auto deadline = after(kStackPatience);
  const auto writing = [](const Process& process) { return static_cast<bool>(process.fds_.trace); };
  while (std::ranges::any_of(processes, writing) && wait(processes, deadline)) {
  }
}

void Process::kill(std::span<Process> processes) noexcept {
  for (const auto& process : processes) process.signal(SIGKILL);
  // A process that is stuck in a driver cannot be killed, and must not hold up the run.
  const auto deadline = after(kExitPatience);
  for (const auto& process : processes) {
    std::array<pollfd, 2> fds = {
        {{process.fds_.lifecycle.get(), POLLIN, 0}, {interrupt_fd(), POLLIN, 0}}};
    if (process.fds_.lifecycle) poll(fds.data(), fds.size(), milliseconds_until(deadline));
  }
}

void Process::send(const std::string& line) {
  outbox_ += line + '\n';
  flush();
}

std::optional<std::string> Process::take_message() {
  auto line = inbox_.take_line();
  for (; line && line->starts_with(kLoading); line = inbox_.take_line()) loading_ = line->substr(1);
  return line;
}

std::string Process::take_output() { return std::exchange(output_, ""); }

std::string Process::stack() const {
  std::string text;
  for (const auto& line : split(trace_, '\n')) {
    if (!line.empty()) text += readable_frame(line) + '\n';
  }
  return text;
}

void Process::signal(int number) const {
  const auto byte = static_cast<char>(number);
  if (fds_.lifecycle) ::send(fds_.lifecycle.get(), &byte, 1, MSG_NOSIGNAL);
}

void Process::add_poll_fds(std::vector<pollfd>& fds) const {
  fds.push_back(
      {fds_.control.get(), static_cast<int16_t>(outbox_.empty() ? POLLIN : POLLIN | POLLOUT), 0});
  for (const auto* fd : {&fds_.lifecycle, &fds_.output, &fds_.trace})
    fds.push_back({fd->get(), POLLIN, 0});
}

void Process::flush() {
  if (outbox_.empty()) return;
  const ssize_t sent = ::send(fds_.control.get(), outbox_.data(), outbox_.size(), MSG_NOSIGNAL);
  if (sent > 0) outbox_.erase(0, static_cast<size_t>(sent));
}

void Process::read_available() {
  flush();
  // In the reverse of the order in which a process does things, so that nothing that came before
  // its end or its answer is missed.
  const auto status = read_ready(fds_.lifecycle);
  for (auto bytes = read_ready(fds_.control); !bytes.empty(); bytes = read_ready(fds_.control)) {
    inbox_.append(bytes);
  }
  output_ += read_ready(fds_.output);
  // Python writes its stacks here, with the most telling frames first.
  const size_t kept = is_asked_for_stack_ ? kTraceKept : kOutputKept;
  if (output_.size() > kept) output_.erase(0, output_.size() - kept);
  trace_ = (trace_ + read_ready(fds_.trace)).substr(0, kTraceKept);

  if (status.size() == sizeof(int)) {
    std::memcpy(&wait_status_.emplace(), status.data(), sizeof(int));
    fds_.lifecycle.reset();
  }
  if (!fds_.lifecycle && !ended()) throw Incomplete(server_->describe_exit());
}

}  // namespace assay
