"""Registers a PrivateUse1 device, its module and its collectives on import, as torch_npu does."""

from types import SimpleNamespace

import standin_support
import torch


def get_device_properties(index):
    """torch_npu/csrc/npu/Module.cpp"""
    return SimpleNamespace(name="Ascend (simulated)", total_memory=4 << 30, uuid=f"NPU-{index}")


def memory_stats(index):
    """torch_npu/npu/memory.py"""
    keys = {"allocated_bytes.all.current": b"InUse", "allocation.all.current": b"ActiveAllocs"}
    return {key: standin_support.native.standin_memory(index, own) for key, own in keys.items()}


torch.utils.rename_privateuse1_backend("npu")
torch._register_device_module(
    "npu", SimpleNamespace(get_device_properties=get_device_properties, memory_stats=memory_stats)
)
standin_support.register("npu", "npuccl")
