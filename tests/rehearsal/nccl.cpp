// NCCL, beneath the real ProcessGroupNCCL. A call returns when its data has arrived.
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <fmt/format.h>
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <functional>
#include <random>
#include <utility>

#include "tests/rehearsal/devices.h"
#include "tests/rehearsal/ordering.h"
#include "tests/rehearsal/peers.h"
#include "tests/standins/standin.h"

using namespace rehearsal;  // NOLINT(google-build-using-namespace): the functions must be global

struct ncclComm {  // NOLINT(readability-identifier-naming): the vendor's name
  Peers peers;
  int device;
};

namespace {

constexpr int kEveryRank = -1;
constexpr int kNoRank = -2;

template <class Visit>
auto with_type(ncclDataType_t type, Visit visit) {
  if (type == ncclInt8) return visit(int8_t{});
  if (type == ncclUint8) return visit(uint8_t{});
  if (type == ncclInt32) return visit(int32_t{});
  if (type == ncclInt64) return visit(int64_t{});
  if (type == ncclFloat16) return visit(c10::Half{});
  if (type == ncclBfloat16) return visit(c10::BFloat16{});
  if (type == ncclFloat32) return visit(float{});
  if (type == ncclFloat64) return visit(double{});
  throw std::runtime_error("this type is not rehearsed");
}

/// Any collective: blocks go to some ranks, come from some, and are reduced or laid side by side.
struct Transfer {
  const void* source;
  void* target;
  size_t count;
  ncclDataType_t type;
  ncclComm_t comm;
  cudaStream_t stream;
  int to = kEveryRank;
  int from = kEveryRank;
  bool scatters = false;  ///< Each rank gets another block of the source.
  std::optional<ncclRedOp_t> reduction;

  [[nodiscard]] size_t bytes() const {
    return count * with_type(type, [](auto element) { return sizeof element; });
  }
};

/// Before 2.29.7, one rank's average leaves out a tail: NVIDIA/nccl issue 1950.
size_t elements_written(const Transfer& transfer) {
  int version = 0;
  reinterpret_cast<decltype(&ncclGetVersion)>(standin::real("libnccl.so.2", "ncclGetVersion"))(
      &version);
  if (transfer.comm->peers.size() > 1 || transfer.reduction != ncclAvg || transfer.count == 0 ||
      version >= NCCL_VERSION(2, 29, 7))
    return transfer.count;
  const size_t blocks = std::min<size_t>(32, (transfer.bytes() + 16383) / 16384);
  const size_t pack = 16 * transfer.count / transfer.bytes();
  return std::min(transfer.count, blocks * pack * (((transfer.count / blocks) + pack - 1) / pack));
}

/// Rounds at every hop, and for an average multiplies first, as NCCL does.
void reduce(const Transfer& transfer, const std::vector<const char*>& blocks) {
  const auto reduction = transfer.reduction.value_or(ncclSum);
  with_type(transfer.type, [&]<class T>(T /*type*/) {
    const auto ranks = static_cast<double>(blocks.size());
    const auto share = static_cast<T>(reduction == ncclAvg ? 1.0 / ranks : 1.0);
    char* target = host_address(transfer.target);
    for (size_t i = 0, count = elements_written(transfer); i < count; ++i) {
      T total{};
      for (size_t rank = 0; rank < blocks.size(); ++rank) {
        T value{};
        std::memcpy(&value, blocks[rank] + (i * sizeof value), sizeof value);
        value = static_cast<T>(value * share);
        total = rank == 0               ? value
                : reduction == ncclProd ? static_cast<T>(total * value)
                : reduction == ncclMin  ? std::min(total, value)
                : reduction == ncclMax  ? std::max(total, value)
                                        : static_cast<T>(total + value);
      }
      std::memcpy(target + (i * sizeof total), &total, sizeof total);
    }
  });
}

bool includes(int ranks, size_t rank) { return ranks == kEveryRank || std::cmp_equal(ranks, rank); }

void use_buffer(const Transfer& transfer, const Work& work, const char* address, bool writes) {
  if (transfer.count > 0 && device_of(address) != transfer.comm->device)
    throw std::runtime_error("a buffer is not on the communicator's device");
  access(work, address, transfer.bytes(), writes);
}

void deliver(const Transfer& transfer, const Work& work, const std::vector<const char*>& blocks) {
  auto* target = static_cast<char*>(transfer.target);
  for (const char* block : blocks) {
    use_buffer(transfer, work, target, true);
    if (transfer.reduction) return reduce(transfer, blocks);
    std::copy_n(block, transfer.bytes(), host_address(target));
    target += transfer.bytes();
  }
}

/// Each block follows its length, so that ranks which disagree find out.
void run_together(const std::vector<Transfer>& transfers) {
  const auto& peers = transfers.front().comm->peers;
  const auto size = static_cast<size_t>(peers.size());
  const auto header = [](const Transfer& one) { return fmt::format("{:16}", one.bytes()); };
  const auto work = enqueue(transfers.front().stream);
  std::vector<std::string> outgoing(size);
  std::vector<std::string> incoming(size);
  for (const auto& one : transfers) {
    for (size_t peer = 0; peer < size; ++peer) {
      if (includes(one.from, peer)) incoming[peer].append(header(one)).append(one.bytes(), '\0');
      if (!includes(one.to, peer)) continue;
      const char* block =
          static_cast<const char*>(one.source) + (one.scatters ? peer * one.bytes() : 0);
      use_buffer(one, work, block, false);
      outgoing[peer].append(header(one)).append(host_address(block), one.bytes());
    }
  }
  peers.exchange(outgoing, incoming);
  std::vector<std::string_view> unread(incoming.begin(), incoming.end());
  for (const auto& one : transfers) {
    std::vector<const char*> blocks;
    for (size_t peer = 0; peer < size; ++peer) {
      if (!includes(one.from, peer)) continue;
      if (!unread[peer].starts_with(header(one)))
        throw std::runtime_error("the ranks disagree on a message's size");
      blocks.push_back(unread[peer].data() + header(one).size());
      unread[peer].remove_prefix(header(one).size() + one.bytes());
    }
    deliver(one, work, blocks);
  }
}

struct Caller {
  int open_groups = 0;
  std::vector<Transfer> transfers;
  std::string error;
};

Caller& caller() {
  thread_local Caller state;
  return state;
}

ncclResult_t guarded(const std::function<void()>& action) try {
  action();
  return ncclSuccess;
} catch (const std::runtime_error& error) {
  caller().error = error.what();
  return ncclInvalidUsage;
}

ncclResult_t flush() {
  if (caller().open_groups > 0 || caller().transfers.empty()) return ncclSuccess;
  return guarded([] { run_together(std::exchange(caller().transfers, {})); });
}

ncclResult_t submit(const Transfer& transfer) {
  caller().transfers.push_back(transfer);
  return flush();
}

void refuse_a_shared_gpu(const ncclComm& comm) {
  const auto size = static_cast<size_t>(comm.peers.size());
  const auto own = fmt::format("{:64.64}{:4}", standin::setting("NCCL_HOSTID", ""),
                               visible_gpus().at(static_cast<size_t>(comm.device)).card);
  std::vector all(size, own);
  comm.peers.exchange(std::vector(size, own), all);
  std::ranges::sort(all);
  if (std::ranges::adjacent_find(all) != all.end())
    throw std::runtime_error("Duplicate GPU detected");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
extern "C" {

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  fmt::format_to(id->internal, "assay-rehearsal-{}-{}", getpid(), std::random_device()());
  return ncclSuccess;
}
ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t*) {
  if (use_context() != cudaSuccess) return ncclUnhandledCudaError;
  return guarded([&] {
    *comm = new ncclComm{Peers(id.internal, rank, size), current_device()};
    refuse_a_shared_gpu(**comm);
    charge("communicator", "REHEARSAL_COMMUNICATOR_SECONDS");
    std::ofstream(standin::setting("NCCL_DEBUG_FILE", ""))
        << "NCCL INFO Channel 00/0 : 0[0] -> 1[1] via REHEARSAL\n";
  });
}
ncclResult_t ncclCommFinalize(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommDestroy(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommAbort(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommCount(ncclComm_t comm, int* size) {
  *size = comm->peers.size();
  return ncclSuccess;
}
ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  *rank = comm->peers.rank();
  return ncclSuccess;
}
ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) { return *error = ncclSuccess; }
const char* ncclGetLastError(ncclComm_t) { return caller().error.c_str(); }

ncclResult_t ncclGroupStart() {
  ++caller().open_groups;
  return ncclSuccess;
}
ncclResult_t ncclGroupEnd() {
  --caller().open_groups;
  return flush();
}

ncclResult_t ncclAllReduce(const void* source, void* target, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t comm, cudaStream_t stream) {
  return submit(
      {source, target, count, type, comm, stream, kEveryRank, kEveryRank, false, reduction});
}
ncclResult_t ncclReduce(const void* source, void* target, size_t count, ncclDataType_t type,
                        ncclRedOp_t reduction, int root, ncclComm_t comm, cudaStream_t stream) {
  const int from = root == comm->peers.rank() ? kEveryRank : kNoRank;
  return submit({source, target, count, type, comm, stream, root, from, false, reduction});
}
ncclResult_t ncclReduceScatter(const void* source, void* target, size_t count, ncclDataType_t type,
                               ncclRedOp_t reduction, ncclComm_t comm, cudaStream_t stream) {
  return submit(
      {source, target, count, type, comm, stream, kEveryRank, kEveryRank, true, reduction});
}
ncclResult_t ncclAllGather(const void* source, void* target, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return submit({source, target, count, type, comm, stream});
}
ncclResult_t ncclAlltoAll(const void* source, void* target, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream) {
  return submit({source, target, count, type, comm, stream, kEveryRank, kEveryRank, true});
}
ncclResult_t ncclBroadcast(const void* source, void* target, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  const int to = root == comm->peers.rank() ? kEveryRank : kNoRank;
  return submit({source, target, count, type, comm, stream, to, root});
}
ncclResult_t ncclBcast(void* buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}
ncclResult_t ncclSend(const void* source, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit({source, nullptr, count, type, comm, stream, peer, kNoRank});
}
ncclResult_t ncclRecv(void* target, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return submit({nullptr, target, count, type, comm, stream, kNoRank, peer});
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
