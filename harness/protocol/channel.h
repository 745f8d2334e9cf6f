// The descriptors between the supervisor and a worker process.
#pragma once

#include <optional>
#include <string>

#include "reports/base/unique_fd.h"

namespace assay {

/// Where `assay-worker --serve` finds the socket on which it is asked to fork.
constexpr int kServeFd = 3;

/// The signal on which a process writes its stack trace and stops.
int stack_request_signal();

/// What one forked process is given.
struct ProcessFds {
  /// Stays with the worker that forked it. Each byte in is a signal to deliver, closing it kills
  /// the process, and its wait status comes back as an int.
  UniqueFd lifecycle;
  UniqueFd control;  ///< Messages, one per line.
  UniqueFd output;   ///< Its stdout and stderr.
  UniqueFd trace;    ///< Its stack trace.
  UniqueFd store;    ///< The file in which the ranks of its group meet.
};

/// Returns false if the worker is gone.
bool send_fds(int socket, const ProcessFds& fds);

/// Nothing once the supervisor is gone.
std::optional<ProcessFds> receive_fds(int socket);

/// A file in memory. It needs no disk, and no cleaning up after a kill.
UniqueFd memory_file(const char* name);

std::pair<UniqueFd, UniqueFd> socket_pair(int type);

/// The end to read, and the end to write.
std::pair<UniqueFd, UniqueFd> make_pipe();

/// Cuts a byte stream into lines.
class LineBuffer {
 public:
  void append(std::string_view bytes) { bytes_ += bytes; }
  std::optional<std::string> take_line();

  /// Blocks until a line has arrived on `fd`; nothing at the end of the stream.
  std::optional<std::string> read_line(int fd);

 private:
  std::string bytes_;
  size_t searched_ = 0;
};

}  // namespace assay
