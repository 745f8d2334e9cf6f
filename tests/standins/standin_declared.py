"""A vendor's module that uses every part of the registry."""

import os

import standin_npu  # noqa: F401
import torch
import torch.distributed as dist
from standin_support import log

bound = []


def describe(index):
    index = bound[0] if bound else index
    uuid = "" if "STANDIN_NO_UUID" in os.environ else f"ACME-{index}"
    return {"name": "Acme", "uuid": uuid, "memory_bytes": 1 << 30, "fp16": False}


def bind(index):
    bound[:] = [int(os.environ.get("STANDIN_BINDS_TO", index))]


def make_group(store, rank, size, device):
    log(f"group for {device}")
    return dist.ProcessGroupGloo(store, rank, size)


def doubles(case):
    values = torch.arange(5.0)
    result = values.to(case.device) * float(os.environ.get("STANDIN_FACTOR", 2))
    case.expect_close("doubled", result, values + values, 0.5)
    # What was checked is the tensor as it was then.
    result.zero_()
    case.expect("seed", case.seed > 0)


def raises(error, holds=True):
    def body(case):
        case.expect("before the error", holds)
        raise error

    return body


def assay_plugin(registry):
    registry.add_case("acme.lacks", raises(NotImplementedError("no scan")))
    registry.add_case("acme.fails_then_lacks", raises(NotImplementedError("no scan"), holds=False))
    registry.add_case("acme.exhausts", raises(torch.OutOfMemoryError("Acme is full")))
    registry.add_case("acme.doubles", doubles)
    registry.add_case("acme.skips", lambda case: case.skip("not today"))
    registry.add_health_reading("acme_fan", lambda index: ("warning", f"fan {index} is slow"))
    registry.add_device_type("npu", lambda: 2)
    registry.describe_devices(describe)
    registry.declare_no_process_group("the next call overrules this")
    registry.set_process_group_factory("acmeccl", make_group)
    registry.set_process_binding(bind)
    registry.set_synchronize(lambda device: log(f"waits for {device}"))
    registry.set_mark_step(lambda: log("mark_step"))
    registry.set_seeding(lambda device, seed: log(f"seeds {device}"))
    registry.set_memory_stats(lambda device: {"InUse": 0})
    registry.declare_hardware(0xAC3E, "/dev/acme[0-9]*", "ACME_VISIBLE_DEVICES")
    registry.declare_unsupported("operators.exp/*", "it has no exponentials")
    registry.declare_unsupported("basics.*", "nothing excuses these")
    registry.add_version("acme", "1.2")
    registry.add_setting("mode", "lazy")
