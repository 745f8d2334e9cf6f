"""Faults in PyTorch's and Lightning's Python. Each is given a function to call when it strikes."""

import ctypes
import importlib
import os
import tempfile
from collections.abc import Callable
from typing import Any

Struck = Callable[[], None]


def install(name: str, note_fault_fired: int) -> None:
    # Graphs that a fault has spoilt must not be served to the runs without it.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp()
    globals()[name](ctypes.CFUNCTYPE(None)(note_fault_fired))


def _wrap(module: str, path: str, wrapper: Callable[..., Any]) -> None:
    """Puts `wrapper` in the place of a function, which it gets as its first argument."""
    *owners, name = path.split(".")
    owner = importlib.import_module(module)
    for part in owners:
        owner = getattr(owner, part)
    real = getattr(owner, name)
    setattr(owner, name, lambda *given, **named: wrapper(real, *given, **named))


def inductor_ignores_a_flip(struck: Struck) -> None:
    from torch import ops
    from torch._inductor import lowering

    def unchanged(x: Any, dims: Any) -> Any:
        struck()
        return lowering.clone(x)

    lowering.lowerings[ops.prims.rev.default] = unchanged


def autograd_ignores_a_roll(struck: Struck) -> None:
    import torch

    def rewritten(real: Any, graph: Any, *given: Any, **named: Any) -> Any:
        for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.roll.default):
            struck()
            node.update_arg(1, [0])
        graph.recompile()
        return real(graph, *given, **named)

    _wrap("torch._dynamo.backends.debugging", "boxed_nop", rewritten)


def generator_is_not_restored(struck: Struck) -> None:
    _wrap("torch", "set_rng_state", lambda *_: struck())
    _wrap("torch.utils.checkpoint", "set_device_states", lambda *_, **__: struck())


def autocast_is_forgotten(struck: Struck) -> None:
    def disabled(real: Any, *given: Any) -> Any:
        struck()
        return [settings and settings | {"enabled": False} for settings in real(*given)]

    _wrap("torch.utils.checkpoint", "_get_autocast_kwargs", disabled)


def saved_bit_flips(struck: Struck) -> None:
    import torch

    def spoilt(real: Any, *given: Any) -> Any:
        data = real(*given)
        if isinstance(data, torch.Tensor) and data.dtype == torch.float32 and data.dim() == 1:
            struck()
            data = data.detach().clone()
            data.view(torch.int32)[-1] ^= 1
        return data

    _wrap("torch.distributed.checkpoint", "DefaultSavePlanner.resolve_data", spoilt)


def clips_before_unscaling(struck: Struck) -> None:
    def scaled(real: Any, plugin: Any, optimizer: Any, limit: float, *algorithm: Any) -> None:
        struck()
        real(
            plugin,
            optimizer,
            limit / (plugin.scaler.get_scale() if plugin.scaler else 1),
            *algorithm,
        )

    _wrap("lightning.pytorch.plugins", "MixedPrecision.clip_gradients", scaled)
