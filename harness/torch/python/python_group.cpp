#include "harness/torch/python/python_group.h"

#include <fmt/ranges.h>
#include <torch/csrc/distributed/c10d/GroupRegistry.hpp>

#include "harness/torch/distributed/native_group.h"
#include "harness/torch/python/python.h"

namespace assay {
namespace {

Communicator group_named(const std::string& name, at::Device device) {
  return Communicator(
      std::make_shared<NativeGroup>(NativeGroup{c10d::resolve_process_group(name), device}));
}

}  // namespace

std::string default_python_backend(const std::string& device_type) {
  if (!python::is_running() || python::evaluate("'torch' in sys.modules") != "True") return "";
  python::import_module("torch.distributed");
  return python::evaluate(
      fmt::format("torch.distributed.Backend.default_device_backend_map.get({}, '')",
                  python::literal(device_type)));
}

Communicator connect_through_python(const std::string& backend, const Rendezvous& rendezvous,
                                    at::Device device) {
  python::import_module("torch.distributed");
  python::call(python::kBridge, "prepare_group", backend, device.str());
  python::call("assay.harness.torch.python.gloo_threads", "limit");
  // Gloo would listen at the address of the host's name.
  if (rendezvous.one_machine()) setenv("GLOO_SOCKET_IFNAME", "lo", 1);
  const auto store =
      rendezvous.file.empty()
          ? fmt::format(
                "PrefixStore({}, torch.distributed.TCPStore({}, {}, is_master={}, "
                "wait_for_workers=False, use_libuv=False))",
                python::literal(rendezvous.prefix), python::literal(rendezvous.address),
                rendezvous.port,
                rendezvous.rank == 0 && !rendezvous.launcher_hosts_store ? "True" : "False")
          : fmt::format("FileStore({}, {})", python::literal(rendezvous.file), rendezvous.size);
  python::evaluate(
      fmt::format("torch.distributed.init_process_group({}, rank={}, world_size={}, "
                  "store=torch.distributed.{})",
                  python::literal(backend), rendezvous.rank, rendezvous.size, store));
  return group_named(python::evaluate("torch.distributed.group.WORLD.group_name"), device);
}

std::optional<Communicator> subgroup_through_python(const std::vector<int>& ranks,
                                                    at::Device device) {
  // A rank outside the group gets a number in its place.
  const auto name = python::evaluate(fmt::format(
      "getattr(torch.distributed.new_group([{}]), 'group_name', '')", fmt::join(ranks, ",")));
  return name.empty() ? std::nullopt : std::optional(group_named(name, device));
}

}  // namespace assay
