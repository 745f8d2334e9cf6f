"""Gives one thread to each Gloo group of torch.distributed.

Gloo's threads write the name of each finished collective to one string, without a lock. The name of
DTensor's all-gather is long enough to be on the heap, which two writes at once corrupt. The rare
crash would be taken for a device's.
"""

import functools
import os
from typing import Any

import torch.distributed as dist


@functools.cache
def limit() -> None:
    if not dist.is_gloo_available():
        return
    gloo = dist.ProcessGroupGloo
    construct = gloo.__init__

    def with_one_thread(
        group: Any, store: Any, rank: int, size: int, *rest: Any, **named: Any
    ) -> None:
        # torch.distributed passes a timeout, and no options. Other callers have made their choice.
        if "timeout" not in named:
            construct(group, store, rank, size, *rest, **named)
            return
        interface = os.environ.get("GLOO_SOCKET_IFNAME", "").partition(",")[0]
        device = (
            gloo.create_device(interface=interface) if interface else gloo.create_default_device()
        )
        options = gloo._Options()
        options._devices, options._threads, options._timeout = [device], 1, named["timeout"]
        construct(group, store, rank, size, options)

    gloo.__init__ = with_one_thread
