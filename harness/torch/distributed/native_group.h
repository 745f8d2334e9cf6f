// c10d's own objects, for the few files that need them. Slow to compile.
#pragma once

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "harness/torch/distributed/communicator.h"

namespace assay {

struct NativeGroup {
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  at::Device device;  ///< This rank's. The group need serve no other type, not even the CPU.
};

c10::intrusive_ptr<c10d::Store> open_store(const Rendezvous& rendezvous);

/// The group that dispatches c10d's operators for the type of `device` to `backend`.
Communicator wrap_backend(const c10::intrusive_ptr<c10d::Store>& store, at::Device device,
                          c10d::ProcessGroup::BackendType type,
                          const c10::intrusive_ptr<c10d::Backend>& backend);

}  // namespace assay
