"""Starts assay's recorder in each Python process of a job, as soon as it has imported torch.

`assay record` puts this folder first on PYTHONPATH, and Python imports this file at start-up.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import importlib
import importlib.util
import os
import sys
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))

# The library calls it for as long as the process lives.
_callbacks: list[Any] = []


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()


def _refuse(reason: str) -> None:
    with open(os.path.join(os.environ["ASSAY_RECORD_FOLDER"], "refusal"), "w") as file:
        file.write(reason)
    _flush()
    os._exit(3)


def _watch_optimizers(torch: Any, library: Any) -> None:
    def note_step(optimizer: Any, has_ended: bool) -> None:
        if not torch.compiler.is_compiling():
            library.assay_note_step(ctypes.c_void_p(id(optimizer)), has_ended)

    hooks = importlib.import_module("torch.optim.optimizer")
    hooks.register_optimizer_step_pre_hook(lambda optimizer, *_: note_step(optimizer, False))
    hooks.register_optimizer_step_post_hook(lambda optimizer, *_: note_step(optimizer, True))


def _watch_captures(graph: Any, library: Any) -> None:
    begin, end = graph.capture_begin, graph.capture_end

    def capture_begin(*args: Any, **options: Any) -> None:
        library.assay_note_capture(1)
        begin(*args, **options)

    def capture_end(*args: Any, **options: Any) -> None:
        library.assay_note_capture(0)
        end(*args, **options)

    graph.capture_begin, graph.capture_end = capture_begin, capture_end


def _start(torch: Any) -> None:
    wanted = os.environ["ASSAY_RECORD_TORCH"]
    if torch.__version__.split("+")[0].split(".dev")[0].split("a")[0] != wanted:
        _refuse(
            f"the job has torch {torch.__version__}, but this assay was built for {wanted}; "
            f"record with one from `make build PYTHON={sys.executable}`"
        )
    try:
        library = ctypes.CDLL(os.path.join(HERE, "libassay-recorder.so"))
    except OSError as error:
        _refuse(f"the recorder does not load beside the job's torch {torch.__version__}: {error}")
    _callbacks.append(ctypes.CFUNCTYPE(None)(_flush))
    library.assay_start_recording(*_callbacks)
    _watch_optimizers(torch, library)
    _watch_captures(torch.cuda.CUDAGraph, library)
    atexit.register(library.assay_finish_recording)


class _TorchFinder:
    """Lets the usual finders find torch, and runs `_start` after its module."""

    searching = False

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "torch" or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.origin is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_start(module: Any) -> None:
            execute(module)
            if self in sys.meta_path:
                sys.meta_path.remove(self)
                _start(module)

        spec.loader.exec_module = execute_and_start
        return spec


def _run_hidden_sitecustomize() -> None:
    """The job may have one of its own."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    own = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__) is not None:
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, own)


# A process that the job leaves behind may start others after the folder has gone.
if os.path.isdir(os.environ.get("ASSAY_RECORD_FOLDER", "")):
    sys.meta_path.insert(0, _TorchFinder())
_run_hidden_sitecustomize()
