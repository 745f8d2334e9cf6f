"""What PyTorch/XLA would declare to assay.

Nothing here starts XLA's runtime before it is asked for a device.
"""

import os
from typing import Any

import torch_xla
import torch_xla.core.xla_model as xm
import torch_xla.runtime as xr

_GRANTED_CHIPS = os.environ.get("TPU_VISIBLE_CHIPS")


def _require_true_fp32() -> None:
    # torch_xla/csrc/dtype.cpp
    for name in ("XLA_USE_BF16", "XLA_DOWNCAST_BF16", "XLA_USE_32BIT_LONG"):
        if os.environ.get(name, "0") not in ("0", "false", ""):
            raise ValueError(f"with {name}, tensors hold fewer bits than their dtype; unset it")


def _describe(index: int) -> dict[str, Any]:
    if xr.device_type() == "CPU":
        host_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return {"name": "XLA CPU", "memory_bytes": host_memory}
    device = torch_xla.devices()[index]
    return {
        "name": xm.xla_device_kind(device),
        "memory_bytes": xm.get_memory_info(device)["bytes_limit"],
        # Neuron stores it as fp32, and a TPU as a pair of those.
        "fp64": False,
    }


def _synchronize(device: Any) -> None:
    """torch_xla.sync() would only start the work of the current device."""
    torch_xla._XLAC._xla_step_marker(str(device), [], wait=True)
    xm.wait_device_ops()


def _bind_to_chip(index: int) -> None:
    """Otherwise the first process takes every chip (torch_xla/_internal/tpu.py)."""
    chip = _GRANTED_CHIPS.split(",")[index] if _GRANTED_CHIPS else str(index)
    os.environ["TPU_VISIBLE_CHIPS"] = chip
    os.environ["TPU_CHIPS_PER_PROCESS_BOUNDS"] = os.environ["TPU_PROCESS_BOUNDS"] = "1,1,1"


def assay_plugin(registry: Any) -> None:
    _require_true_fp32()
    registry.add_device_type("xla", xr.addressable_runtime_device_count)
    registry.describe_devices(_describe)
    registry.set_synchronize(_synchronize)
    registry.set_mark_step(torch_xla.sync)
    registry.set_seeding(lambda device, seed: torch_xla.manual_seed(seed, str(device)))
    # torch_xla/csrc/dtype.cpp
    registry.declare_unsupported("operators.cast_mx_scales", "XLA has no dtype for MX scales")
    registry.add_version("torch_xla", torch_xla.__version__)
    registry.add_setting("pjrt_device", xr.device_type())
    if flags := os.environ.get("XLA_FLAGS"):
        registry.add_setting("xla_flags", flags)
    # By default a TPU multiplies fp32 matrices in bf16.
    torch_xla._XLAC._xla_set_mat_mul_precision("highest")
    registry.add_setting("matmul_precision", "highest")
    if xr.device_type() == "TPU":
        registry.set_process_binding(_bind_to_chip)
    if xr.device_type() == "NEURON":
        registry.declare_hardware(0x1D0F, "/dev/neuron[0-9]*", "NEURON_RT_VISIBLE_CORES")
    if xr.device_type() == "CPU":
        registry.declare_on_processor()
        # A compiled program takes up to a hundred of the 65,530 memory mappings that Linux allows,
        # and 2,048 are kept by default (torch_xla/csrc/xla_graph_executor.cpp).
        os.environ.setdefault("XLA_COMPILATION_CACHE_SIZE", "256")
        # torch_xla/csrc/runtime/pjrt_registry.cpp gives this client no coordinator.
        registry.declare_no_process_group("XLA's CPU client joins threads, and not processes")
