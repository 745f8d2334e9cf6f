"""Registers the simulated HPU the way Intel's bridge registers a Gaudi.

The files that are named here are those of HabanaAI/gaudi-pytorch-bridge 1.19. Like its package,
this one has no __version__; python_packages/setup.py names the distribution that has it.
"""

import fcntl
import functools
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import standin_support

import torch

FIELDS = (
    *("Limit", "InUse", "MaxInUse", "NumAllocs", "NumFrees", "ActiveAllocs", "MaxAllocSize"),
    *("TotalSystemAllocs", "TotalSystemFrees", "TotalActiveAllocs"),
)
ROOT = Path(os.environ["ASSAY_SYSTEM_ROOT"])

standin_support.register("hpu", "hccl")


def start_reset(seconds):
    """As if another process had just left each card (hl_device_release in common/device.c)."""

    def set_status(status):
        for file in ROOT.glob("sys/class/accel/accel[0-9]*/device/status"):
            file.with_suffix(".new").write_text(status)
            file.with_suffix(".new").replace(file)

    set_status("In reset after device release")
    threading.Timer(seconds, set_status, ["Operational"]).start()


if "STANDIN_RESET_SECONDS" in os.environ:
    start_reset(float(os.environ["STANDIN_RESET_SECONDS"]))


def acquire(card):
    """The driver admits one process, and only to a card that is ready (habanalabs_drv.c)."""
    if (card / "device/status").read_text().strip().lower() != "operational":
        return False
    file = os.open(ROOT / "dev/accel" / card.name, os.O_RDWR)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(file)
        return False
    return True


@functools.cache
def init():
    """backend/synapse_helpers/device.cpp. With STANDIN_TAKES_ANY, it is worse than the real one."""
    cards = {
        (card / "device/module_id").read_text().strip(): card
        for card in sorted(ROOT.glob("sys/class/accel/accel[0-9]*"))
    }
    takes_any = "HABANA_VISIBLE_MODULES" not in os.environ or "STANDIN_TAKES_ANY" in os.environ
    for module in [os.environ["HLS_MODULE_ID"], *(cards if takes_any else [])]:
        if acquire(cards[module]):
            standin_support.log(f"process {os.getpid()} has module {module}")
            return
    raise RuntimeError("Device acquire failed")


def memory_stats():
    """python_packages/habana_frameworks/torch/hpu/memory.py"""
    init()
    return {field: standin_support.native.standin_memory(0, field.encode()) for field in FIELDS}


core = SimpleNamespace(mark_step=lambda: standin_support.log("mark_step"))
hpu = SimpleNamespace(
    init=init,
    synchronize=init,
    memory_stats=memory_stats,
    random=SimpleNamespace(manual_seed=torch.default_generator.manual_seed),
)
