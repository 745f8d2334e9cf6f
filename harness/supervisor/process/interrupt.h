// SIGINT, SIGTERM and SIGHUP, as something that every waiting thread can see.
#pragma once

#include <exception>

namespace assay {

/// Thrown by any wait on a worker once a signal has come.
class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override;
};

/// Installs the handlers.
void catch_interrupts();

/// Readable for good once a signal has come; -1 before catch_interrupts().
int interrupt_fd();

void throw_if_interrupted();

}  // namespace assay
