"""Trainer and Fabric choose what their arguments ask for."""

from typing import Any

import lightning
import torch

from assay.harness.worker.api.python_case import Case
from assay.suites.lightning.jobs import FRONTS, RunningRanks, arguments, make_trainer

ACCELERATORS = {"cpu": "CPUAccelerator", "cuda": "CUDAAccelerator"}


def _connected(case: Case, front: str, **given: Any) -> Any:
    given = {"plugins": [RunningRanks(case)]} | given
    return make_trainer(case, given) if front == "trainer" else lightning.Fabric(**given)


def selects(case: Case, front: str) -> None:
    kind = case.device.type
    for name in (kind, "auto"):
        one = _connected(case, front, accelerator=name, devices=1)
        case.expect_equal(f"accelerator {name}", type(one.accelerator).__name__, ACCELERATORS[kind])
        case.expect_equal("strategy for one", type(one.strategy).__name__, "SingleDeviceStrategy")
    several = _connected(case, front, accelerator="cpu", devices=3).strategy
    case.expect_equal("strategy for several", type(several).__name__, "DDPStrategy")
    case.expect_equal("number of devices", len(several.parallel_devices), 3)
    every = _connected(case, front, accelerator=kind, devices="auto", strategy="ddp").strategy
    count = 1 if kind == "cpu" else torch.cuda.device_count()
    case.expect_equal("all devices", len(every.parallel_devices), count)
    refusals: dict[str, dict[str, Any]] = {
        "can not run on your system": {"accelerator": "mps"},
        "should be an int": {"accelerator": "cpu", "devices": [0, 1]},
    }
    for refusal, given in refusals.items():
        try:
            _connected(case, front, **given)
            said = "no error"
        except Exception as error:
            said = str(error)
        case.expect(
            f"refusal of {given}", refusal in said, f"expected {refusal!r}, actual {said!r}"
        )


def keeps_custom_plugins(case: Case, front: str) -> None:
    own = type("Own", (FRONTS[front].plugins.MixedPrecision,), {})
    given, precision = arguments(case, front, "single"), own("bf16-mixed", case.device.type)
    del given["precision"]
    given["plugins"].append(precision)
    strategy = _connected(case, front, **given).strategy
    case.expect("the strategy is kept", strategy is given["strategy"])
    kept = strategy.precision_plugin if front == "trainer" else strategy.precision
    case.expect("the precision plugin is kept", kept is precision)


def dp_ranks(case: Case) -> None:
    devices = [torch.device("cuda", index) for index in (2, 0, 1)]
    strategy = lightning.fabric.strategies.DataParallelStrategy(parallel_devices=devices)
    case.expect_equal("root device", strategy.root_device, devices[0])
    case.expect_equal("order of the devices", strategy.parallel_devices, devices)
    ranks = (
        strategy.world_size,
        strategy.local_rank,
        strategy.global_rank,
        strategy.is_global_zero,
    )
    case.expect_equal("ranks", ranks, (1, 0, 0, True))


def accelerator(case: Case) -> None:
    """It is available, and its device computes."""
    fabric = lightning.Fabric(**arguments(case, "fabric", "single"))
    case.expect("available", fabric.accelerator.is_available())
    values = case.integers(-99, 99, 37).float()
    placed = fabric.to_device(values)
    case.expect_equal("device", placed.device, case.device)
    case.expect_same("sum", placed + placed, 2 * values)
