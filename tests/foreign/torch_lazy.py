"""Declares the lazy TorchScript backend that comes with PyTorch, which knows nothing of assay."""

from typing import Any

import torch._lazy
import torch._lazy.ts_backend

torch._lazy.ts_backend.init()


def synchronize(device: Any) -> None:
    torch._lazy.mark_step(str(device), wait=True)
    torch._lazy.wait_device_ops()


def assay_plugin(registry: Any) -> None:
    registry.add_device_type("lazy", lambda: 1)
    registry.describe_devices(lambda index: {"name": "TorchScript on the processor"})
    registry.declare_on_processor()
    # torch/csrc/lazy/ts_backend/ts_backend_impl.cpp
    registry.declare_unsupported("accelerator.device_count", "it counts a GPU on any machine")
    registry.set_synchronize(synchronize)
    registry.set_mark_step(torch._lazy.mark_step)
