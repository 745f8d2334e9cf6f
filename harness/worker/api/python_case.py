"""What a case in Python is given: its device, its inputs, and the checks.

The checks are those of Context in context.h, which reads the tensors where they are.
"""

import contextlib
import ctypes
import dataclasses
import errno
import faulthandler
import functools
import importlib
import json
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import torch
from torch import Tensor


@dataclasses.dataclass(frozen=True)
class Expected:
    """Right values, and the error that a correct computation may have in each."""

    values: Tensor
    bound: float = 0


@dataclasses.dataclass(frozen=True)
class Format:
    """As in oracle/format.h, with kSigmas of oracle/approx.h."""

    roundoff: float
    underflow: float
    accumulator_roundoff: float
    sigmas: float


class _Skipped(BaseException):
    """No `except Exception` between a case and its runner may swallow a skip."""


def _address(tensor: Tensor) -> int:
    if type(tensor) not in (Tensor, torch.nn.Parameter):
        raise TypeError(f"a check takes a plain tensor, and not a {type(tensor).__name__}")
    return int(tensor._cdata)


class Case:
    def __init__(self, given: dict[str, Any]) -> None:
        self.seed: int = given["seed"]
        self.rank: int = given["rank"]
        self.world_size: int = given["world_size"]
        self.device = torch.device(given["device"])
        self.devices = [torch.device(name) for name in given["devices"]]
        signature = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p, ctypes.c_char_p)
        self._answer = functools.partial(signature(given["answer"]), given["context"])
        self._parts: list[str] = []

    def _ask(self, what: str, **arguments: Any) -> Any:
        answer = json.loads(self._answer(json.dumps({"what": what, **arguments}).encode()))
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer["result"]

    def _check(self, check: str, **arguments: Any) -> bool:
        caller = sys._getframe(2)
        place = {"file": caller.f_code.co_filename, "line": caller.f_lineno}
        during = ", ".join(self._parts)
        return bool(self._ask("check", check=check, during=during, **place, **arguments))

    # --- Inputs. They are on the host, and the same on every rank and with every release.

    def normal(self, *shape: int) -> Tensor:
        values = torch.empty(shape, dtype=torch.float64)
        self._ask("fill", tensor=_address(values))
        return values.float()

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        """Both ends included."""
        values = torch.empty(shape, dtype=torch.float64)
        self._ask("fill", tensor=_address(values), low=low, high=high)
        return values.long()

    def reseed(self) -> None:
        """Puts torch's generators back to where the case began."""
        self._ask("seed", seed=self.seed)

    def format_of(self, dtype: torch.dtype) -> Format:
        empty = torch.empty(0, dtype=dtype)
        return Format(**self._ask("format", tensor=_address(empty)))

    # --- Checks. A name says which tensor or property was checked, and holds no step number.

    def expect(self, check: str, holds: bool, otherwise: str = "does not hold") -> bool:
        return self._check(check, holds=bool(holds), otherwise=otherwise)

    def expect_equal(self, check: str, actual: object, expected: object) -> bool:
        otherwise = f"expected {expected!r}, actual {actual!r}"
        return self._check(check, holds=bool(actual == expected), otherwise=otherwise)

    def expect_close(self, check: str, actual: Tensor | None, expected: Expected) -> bool:
        if actual is None:
            return self._check(check, holds=False, otherwise="the tensor is undefined")
        right = _address(expected.values)
        return self._check(check, actual=_address(actual), expected=right, bound=expected.bound)

    def expect_same(self, check: str, actual: Tensor | None, expected: Tensor) -> bool:
        """The same dtype, shape and values."""
        if actual is None:
            return self._check(check, holds=False, otherwise="the tensor is undefined")
        return self._check(check, actual=_address(actual), expected=_address(expected), bound=None)

    def mismatch(self, actual: Tensor | None, expected: Expected) -> str:
        """What expect_close() would say, or nothing. It is no check."""
        if actual is None:
            return "the tensor is undefined"
        tensors = {"actual": _address(actual), "expected": _address(expected.values)}
        return str(self._ask("mismatch", bound=expected.bound, **tensors))

    @contextlib.contextmanager
    def during(self, part: str) -> Iterator[None]:
        """Names a part of the case, such as a step, in the failures."""
        self._parts.append(part)
        try:
            yield
        finally:
            self._parts.pop()

    def skip(self, reason: str) -> NoReturn:
        self._ask("skip", text=reason)
        raise _Skipped

    def remark(self, text: str) -> None:
        self._ask("remark", text=text)

    def note_hazard(self, text: str) -> None:
        self._ask("hazard", text=text)


@functools.cache
def _prepare_process(device_type: str, stack_signal: int) -> None:
    faulthandler.enable()
    faulthandler.register(stack_signal, chain=True)
    warnings.simplefilter("ignore")
    # Otherwise Lightning would choose a number of threads, for this case and all later ones.
    os.environ["OMP_NUM_THREADS"] = str(torch.get_num_threads())
    if device_type == "cpu":
        # Dynamo and Lightning would make a context on a GPU that is not under test.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def run(module: str, function: str, labels: dict[str, str], given: dict[str, Any]) -> None:
    case = Case(given)
    _prepare_process(case.device.type, given["stack_signal"])
    try:
        if not hasattr(torch, case.device.type):
            kind = case.device.type
            case.skip(f"Requires: [a backend that Python's torch serves, there is no torch.{kind}]")
        if given["connects"] and not torch.distributed.is_initialized():
            case.skip("Requires: [a process group in Python, the plug-in has one only in C++]")
        # The worker has made the device current. Until Python has used it too, a DeviceMesh would
        # choose another by the rank.
        torch.empty(0, device=case.device)
        case.reseed()
        getattr(importlib.import_module(module), function)(case, **labels)
    except _Skipped:
        pass
    except BaseException as error:
        traceback.print_exc()
        sys.stderr.flush()
        # The error is wrapped by then, or is only the output of a compiler.
        if not any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise
        case.expect("temporary folder", False, "it is full; set TMPDIR to a folder that has room")
