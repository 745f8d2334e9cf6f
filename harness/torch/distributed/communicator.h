// A c10d process group, behind a header that is quick to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/torch/compat/aten.h"

namespace assay {

/// Where the ranks of one group meet: in a file on one machine, or at a TCP address.
struct Rendezvous {
  int rank = 0;
  int size = 1;
  std::string file;
  std::string address;
  int port = 0;
  bool launcher_hosts_store = false;  ///< Otherwise rank 0 listens at the address.
  bool shares_devices = false;        ///< Some ranks have the same device.
  std::string prefix = "assay";       ///< Of its keys in the store.
  std::string own_address;          ///< Where the other machines reach this one, if that is known.
  bool listens_everywhere = false;  ///< Even if this machine calls the address a loopback one.
  bool notes_transport = false;     ///< For Backend::transport().
  double timeout = 300;

  /// The ranks then listen on loopback only.
  [[nodiscard]] bool one_machine() const {
    return !file.empty() ||
           (!listens_everywhere && (address == "127.0.0.1" || address == "localhost"));
  }
};

enum class Reduction : uint8_t { kSum, kProduct, kMin, kMax, kAverage, kAnd, kOr, kXor };

/// Whether a library is known to have every collective, in every dtype, with every other reduction.
inline bool lacks_only_bitwise_reductions(const std::string& library) { return library == "nccl"; }

/// A collective in flight.
class [[nodiscard]] Pending {
 public:
  explicit Pending(std::function<void()> wait) : wait_(std::move(wait)) {}
  void wait() const { wait_(); }

 private:
  std::function<void()> wait_;
};

struct NativeGroup;

/// Copies refer to the same group. Every call goes through c10d's dispatcher to the real backend,
/// with the tensors exactly as given.
class Communicator {
 public:
  using Tensors = std::vector<at::Tensor>;

  explicit Communicator(std::shared_ptr<NativeGroup> group) : group_(std::move(group)) {}

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  /// Defined in native_group.h.
  [[nodiscard]] NativeGroup& native() const { return *group_; }

  /// What a recording calls the group.
  [[nodiscard]] const std::string& name_in_python() const { return name_in_python_; }
  void name_in_python(std::string name) { name_in_python_ = std::move(name); }

  Pending all_reduce(const at::Tensor& tensor, Reduction reduction = Reduction::kSum) const;
  Pending all_reduce_coalesced(Tensors tensors, Reduction reduction) const;
  Pending reduce(const at::Tensor& tensor, Reduction reduction, int root) const;
  Pending reduce_scatter(const at::Tensor& output, const Tensors& inputs,
                         Reduction reduction) const;
  Pending reduce_scatter_tensor(at::Tensor output, at::Tensor input, Reduction reduction) const;
  Pending reduce_scatter_coalesced(Tensors outputs, Tensors inputs, Reduction reduction) const;
  Pending broadcast(const at::Tensor& tensor, int root = 0) const;
  Pending all_gather(const Tensors& outputs, const at::Tensor& input) const;
  Pending all_gather_tensor(at::Tensor output, at::Tensor input) const;
  Pending all_gather_coalesced(Tensors outputs, Tensors inputs) const;
  /// Only the root has `outputs`, or `inputs`.
  Pending gather(const Tensors& outputs, const at::Tensor& input, int root) const;
  Pending scatter(const at::Tensor& output, const Tensors& inputs, int root) const;
  Pending all_to_all(Tensors outputs, Tensors inputs) const;
  Pending all_to_all_tensor(at::Tensor output, at::Tensor input, std::vector<int64_t> output_rows,
                            std::vector<int64_t> input_rows) const;
  Pending send(const at::Tensor& tensor, int destination) const;
  Pending receive(const at::Tensor& tensor, int source) const;
  Pending barrier() const;

  /// Every rank's tensor, stacked by rank.
  [[nodiscard]] at::Tensor stack(const at::Tensor& tensor) const;

 private:
  std::shared_ptr<NativeGroup> group_;
  std::string name_in_python_ = "dist.group.WORLD";
};

constexpr const char* kGlooTransport = "TCP";

/// Blocks until every rank has connected. Tensors of any other device than the CPU must reach
/// Gloo as host tensors.
Communicator connect_gloo(const Rendezvous& rendezvous, at::Device device = at::kCPU);

}  // namespace assay
