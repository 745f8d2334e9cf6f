// Puts a call's inputs on the device, with the strides, offsets and shared memory that they had.
#pragma once

#include <map>

#include "harness/worker/api/context.h"
#include "suites/workload/input.h"

namespace assay::replay {

/// For calls that are made again and again. Large inputs that are alike share their memory from
/// call to call, so that a whole step takes little more than its largest call.
class MemoryPool {
 public:
  /// Number `nth` of those with this key. `make` is called for its first use.
  at::Tensor get(const std::string& key, int nth, const std::function<at::Tensor()>& make);
  /// Such as those of a call that ran out of memory halfway.
  void free_unused();

 private:
  std::map<std::pair<std::string, int>, at::Tensor> buffers_;
};

/// Memory that a call writes, with what it held before.
struct Restorable {
  at::Tensor memory;
  at::Tensor original;
};

/// Sets each input's tensor, from its tile. Inputs that overlap in a way that their tiles do not
/// allow get memory of their own. With a pool it returns what the call will write.
std::vector<Restorable> place(Context& ctx, const std::vector<Input*>& inputs, MemoryPool* pool);

/// What place() and the call's results take.
int64_t bytes_needed(const workload::Call& call);

}  // namespace assay::replay
