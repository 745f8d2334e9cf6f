// Whether this process is a task of a job, and how it reaches task 0.
#pragma once

#include <optional>
#include <string>

#include "harness/platform/launcher.h"

namespace assay {

/// Nothing for a process that is alone, as in the shell of `salloc` or the body of a config script.
/// `rendezvous` is `HOST`, `HOST:PORT` or empty. Throws BadInput.
std::optional<Launch> detect_launch(const Environment& environment, const std::string& rendezvous);

/// Numeric addresses: that of the store, and this host's own on the way there.
struct Route {
  std::string store;
  std::string own;
};

/// Sends nothing. Throws Incomplete if no address resolves.
Route find_route(const Launch& launch);

bool is_loopback(const std::string& address);

}  // namespace assay
