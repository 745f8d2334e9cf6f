"""The Python half of python_plugin.cpp.

Registry and Case mirror the classes of assay/plugin.h, which says what each method promises.
"""

import builtins
import dataclasses
import importlib
import importlib.metadata
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

# Packages that know nothing of assay, each with the built-in module that declares it.
DECLARED_BY = {"torch_xla": "assay.harness.torch.backends.xla.declaration"}
HEALTH = ["unknown", "good", "warning", "fault"]
AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"

_factories: dict[str, Callable[[Any, int, int, Any], Any]] = {}
_functions: list[Callable[..., Any]] = []
_compared: list[Any] = []
_said: list[list[Any]] = []
_owes_device_packages = False


def _torch() -> Any:
    """A plug-in that only takes readings needs no torch."""
    return importlib.import_module("torch")


@dataclasses.dataclass
class Device:
    name: str = ""
    uuid: str = ""
    memory_bytes: int = 0
    fp16: bool = True
    bf16: bool = True
    fp64: bool = True

    def as_json(self) -> dict[str, Any]:
        kinds: dict[str, Any] = {"name": str, "uuid": str, "memory_bytes": int}
        return {key: kinds.get(key, bool)(value) for key, value in vars(self).items()}


class Case:
    def __init__(self, device: str, seed: int) -> None:
        self.device = _torch().device(device)
        self.seed = seed

    def expect(self, check: str, holds: bool, otherwise: str = "does not hold") -> None:
        _said.append(["expect", str(check), bool(holds), str(otherwise)])

    def expect_close(self, check: str, actual: Any, expected: Any, bound: float = 0) -> None:
        copies = [tensor.detach().to("cpu", copy=True) for tensor in (actual, expected)]
        _compared.extend(copies)
        _said.append(["expect_close", str(check), *(c._cdata for c in copies), float(bound)])

    def skip(self, reason: str) -> None:
        _said.append(["skip", str(reason)])


class Registry:
    def __init__(self) -> None:
        self.said: list[tuple[str, list[Any]]] = []

    def _say(self, method: str, *arguments: Any) -> None:
        self.said.append((method, list(arguments)))

    @staticmethod
    def _number(function: Callable[..., Any]) -> int:
        if not callable(function):
            raise TypeError(f"{function!r} is not a function")
        _functions.append(function)
        return len(_functions) - 1

    def add_case(self, case_id: str, body: Callable[[Case], None]) -> None:
        self._say("add_case", str(case_id), self._number(body))

    def add_health_reading(self, name: str, read: Callable[[int], tuple[str, str]]) -> None:
        """`read` gives one of HEALTH, and a text."""
        self._say("add_health_reading", str(name), self._number(read))

    def describe_devices(self, describe: Callable[[int], Mapping[str, Any]]) -> None:
        """`describe` gives any of the members of Device."""
        self._say("describe_devices", self._number(describe))

    def set_process_group_factory(
        self, name: str, factory: Callable[[Any, int, int, Any], Any] | None = None
    ) -> None:
        """Without a factory, `name` is a backend that torch.distributed has already."""
        if factory is not None:
            _factories[name] = factory
        self._say("set_process_group_factory", str(name))

    def add_device_type(self, device_type: str, count: Callable[[], int]) -> None:
        self._say("add_device_type", str(device_type), self._number(count))

    def set_synchronize(self, wait: Callable[[Any], None]) -> None:
        self._say("set_synchronize", self._number(wait))

    def set_mark_step(self, mark: Callable[[], None]) -> None:
        self._say("set_mark_step", self._number(mark))

    def set_seeding(self, seed: Callable[[Any, int], None]) -> None:
        self._say("set_seeding", self._number(seed))

    def set_process_binding(self, bind: Callable[[int], None]) -> None:
        self._say("set_process_binding", self._number(bind))

    def set_memory_stats(self, read: Callable[[Any], Mapping[str, int]]) -> None:
        self._say("set_memory_stats", self._number(read))

    def declare_hardware(
        self, pci_vendor: int, device_files: str = "", visibility_variable: str = ""
    ) -> None:
        self._say("declare_hardware", int(pci_vendor), str(device_files), str(visibility_variable))

    def declare_on_processor(self) -> None:
        self._say("declare_on_processor")

    def declare_no_process_group(self, reason: str) -> None:
        self._say("declare_no_process_group", str(reason))

    def declare_unsupported(self, cases: str, reason: str) -> None:
        self._say("declare_unsupported", str(cases), str(reason))

    def add_version(self, name: str, version: str) -> None:
        self._say("add_version", str(name), str(version))

    def add_setting(self, name: str, value: str) -> None:
        self._say("add_setting", str(name), str(value))


def import_torch_alone() -> None:
    """Without the vendors' packages that torch loads by itself, which may start their drivers."""
    global _owes_device_packages
    before = os.environ.get(AUTOLOAD, "1")
    _owes_device_packages = before == "1"
    os.environ[AUTOLOAD] = "0"
    _torch()
    os.environ[AUTOLOAD] = before


def import_package(name: str) -> None:
    """Loads the vendors' packages where the module imports torch, as torch itself would have."""
    real = builtins.__import__

    def notice_torch(module: str, *arguments: Any, **named: Any) -> Any:
        if module.partition(".")[0] == "torch":
            _load_device_packages()
        return real(module, *arguments, **named)

    if not _owes_device_packages:
        return
    builtins.__import__ = notice_torch  # type: ignore[assignment]
    try:
        notice_torch(name)
    finally:
        if builtins.__import__ is notice_torch:
            builtins.__import__ = real
    _load_device_packages()


def _load_device_packages() -> None:
    global _owes_device_packages
    if _owes_device_packages and os.environ.get(AUTOLOAD, "1") == "1":
        _owes_device_packages = False
        _torch()._import_device_backends()


def declarations_of(module: str) -> list[tuple[str, list[Any]]]:
    registry = Registry()
    # A module that imports such a package may add to its declaration, or overrule it.
    for package in [name for name in DECLARED_BY if name in sys.modules]:
        importlib.import_module(DECLARED_BY.pop(package)).assay_plugin(registry)
    if hasattr(sys.modules[module], "assay_plugin"):
        sys.modules[module].assay_plugin(registry)
    return registry.said


def version_of(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def prepare_group(name: str, device: str) -> None:
    """Registers a plug-in's factory with torch.distributed, for the rank that has `device`."""
    if name not in _factories:
        return
    factory, own = _factories[name], _torch().device(device)
    _torch().distributed.Backend.register_backend(
        name,
        lambda store, rank, size, _timeout: factory(store, rank, size, own),
        devices=[own.type],
    )


def run_case(body: int, device: str, seed: int) -> None:
    _compared.clear()
    _said.clear()
    _functions[body](Case(device, seed))


def said_by_case() -> list[list[Any]]:
    return _said


def take_reading(read: int, index: int) -> tuple[int, str]:
    health, text = _functions[read](index)
    if health not in HEALTH:
        raise ValueError(f"a reading is {', '.join(HEALTH[:-1])} or {HEALTH[-1]}, not {health!r}")
    return HEALTH.index(health), str(text)


def describe(function: int, index: int) -> dict[str, Any]:
    return Device(**_functions[function](index)).as_json()


def count(function: int) -> int:
    return int(_functions[function]())


def notify_of_device(function: int, device: str, *arguments: int) -> None:
    _functions[function](_torch().device(device), *arguments)


def notify(function: int, *arguments: int) -> None:
    _functions[function](*arguments)


def memory_stats(read: int, device: str) -> dict[str, int]:
    return {key: int(value) for key, value in _functions[read](_torch().device(device)).items()}


def _ask_torch(device: str, function: str) -> Any:
    """Vendors give their modules the functions of torch.cuda, as far as they can."""
    device_type, _, index = device.partition(":")
    found = getattr(getattr(sys.modules.get("torch"), device_type, None), function, None)
    return found(int(index)) if found else None


def describe_by_torch(device: str) -> dict[str, Any]:
    properties = _ask_torch(device, "get_device_properties")
    return Device(
        name=getattr(properties, "name", ""),
        uuid=getattr(properties, "uuid", ""),
        memory_bytes=getattr(properties, "total_memory", 0),
        fp16=getattr(properties, "has_fp16", True),
        fp64=getattr(properties, "has_fp64", True),
    ).as_json()


def memory_stats_by_torch(device: str) -> dict[str, int]:
    keys = {
        "InUse": "allocated_bytes.all.current",
        "MaxInUse": "allocated_bytes.all.peak",
        "NumAllocs": "allocation.all.allocated",
        "NumFrees": "allocation.all.freed",
        "ActiveAllocs": "allocation.all.current",
    }
    stats = _ask_torch(device, "memory_stats") or {}
    return {field: int(stats[key]) for field, key in keys.items() if key in stats}


def free_memory_by_torch(device: str) -> int | None:
    try:
        free_and_total = _ask_torch(device, "mem_get_info")
    except RuntimeError:  # Some of Intel's GPUs cannot tell.
        return None
    return int(free_and_total[0]) if free_and_total else None
