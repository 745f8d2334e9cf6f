// What a cluster's launcher tells each task that it starts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/platform/environment.h"

namespace assay {

struct Launch {
  int task = 0;
  int tasks = 1;
  int local_task = 0;  ///< Among the tasks of its host.
  bool one_host = false;
  std::vector<std::string> addresses;  ///< Of task 0's host. The first that resolves is taken.
  int port = 0;
  bool launcher_hosts_store = false;
  std::string key;  ///< Tells this job from others.
  /// Where each task should be, as far as the launcher says; otherwise empty.
  std::vector<std::string> expected_hosts;
};

/// Nothing for a process that is alone, as in the shell of `salloc` or the body of a batch script.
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
