// c10d's own objects, for the few files that need them. Slow to compile.
#pragma once

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "harness/torch/distributed/communicator.h"

namespace assay {

struct NativeGroup {
  c10::intrusive_ptr<c10d::ProcessGroup> group;
};

c10::intrusive_ptr<c10d::Store> open_store(const Rendezvous& rendezvous);

/// The group that dispatches c10d's operators for `device_types` to `backend`.
Communicator wrap_backend(const c10::intrusive_ptr<c10d::Store>& store,
                          const std::vector<at::DeviceType>& device_types,
                          c10d::ProcessGroup::BackendType type,
                          const c10::intrusive_ptr<c10d::Backend>& backend);

}  // namespace assay
