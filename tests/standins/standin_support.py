"""What the stand-ins for vendors' Python packages share."""

import ctypes
import os

import torch.distributed as dist

native = ctypes.CDLL(os.environ["STANDIN_BRIDGE"])
native.standin_memory.restype = ctypes.c_int64


def register(device_type, backend):
    """The simulated devices hand their tensors to the group as host tensors, so Gloo can serve."""
    native.standin_register(device_type == "hpu")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"

    def create(options, _extra):
        return dist.ProcessGroupGloo(options.store, options.group_rank, options.group_size)

    # No vendor's group serves the CPU (the bridge's distributed/hccl/__init__.py).
    dist.Backend.register_backend(backend, create, extended_api=True, devices=[device_type])
    dist.Backend.default_device_backend_map[device_type] = backend


def log(event):
    with open(os.environ["STANDIN_LOG"], "a") as file:
        print(event, file=file)
