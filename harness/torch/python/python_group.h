// Process groups of c10d backends that are registered in Python.
#pragma once

#include <string>

#include "harness/torch/distributed/communicator.h"

namespace assay {

/// The c10d backend that torch.distributed takes for a type of device; empty if it has none, or
/// Python has not imported torch.
std::string default_python_backend(const std::string& device_type);

/// At most once per process.
Communicator connect_through_python(const std::string& backend, const Rendezvous& rendezvous,
                                    at::Device device);

/// As Backend::connect_subgroup(), for the group that Python has made.
std::optional<Communicator> subgroup_through_python(const std::vector<int>& ranks,
                                                    at::Device device);

}  // namespace assay
