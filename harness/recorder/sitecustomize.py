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

# The library calls these for as long as the process lives.
_callbacks: list[Any] = []


def _end_process(code: int = 0) -> None:
    """Runs none of the script's clean-up, which might save an untrained model over a real one."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(code)


def _refuse(reason: str) -> None:
    with open(os.path.join(os.environ["ASSAY_RECORD_FOLDER"], "refusal"), "w") as file:
        file.write(reason)
    _end_process(3)


def _allows_tf32(library: Any, operation: str) -> bool:
    # Since 2.9 there are two sets of switches, and reading the old may throw once the new is used.
    precision = getattr(getattr(library, operation, library), "fp32_precision", None)
    return bool(library.allow_tf32 if precision is None else precision == "tf32")


def _switches(torch: Any) -> int:
    """A bit for each member of `Switches`, in their order."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    switches = [
        _allows_tf32(matmul, ""),
        _allows_tf32(cudnn, "conv"),
        matmul.allow_bf16_reduced_precision_reduction
        or matmul.allow_fp16_reduced_precision_reduction,
        cudnn.benchmark,
        cudnn.deterministic or torch.are_deterministic_algorithms_enabled(),
    ]
    return sum(bool(on) << place for place, on in enumerate(switches))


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
    question = ctypes.CFUNCTYPE(ctypes.c_int)
    _callbacks.append(question(lambda: _switches(torch)))
    _callbacks.append(question(lambda: torch.cuda.is_current_stream_capturing()))
    _callbacks.append(ctypes.CFUNCTYPE(None)(_end_process))
    library.assay_start_recording(*_callbacks)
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
