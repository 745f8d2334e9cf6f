"""Backends that load through Python, against stand-ins that register the simulated devices."""

import os

import pytest
from conftest import ROOT, backend_of
from machines import Machine

pytestmark = [
    pytest.mark.wheel,
    pytest.mark.skipif(
        "ASSAY_PYTHON" not in os.environ, reason="needs the Python whose torch assay was built for"
    ),
]
TRAINS = "strategies.follows_single_device/{}/bf16_mixed/1/mlp/2"


@pytest.fixture
def log(assay):
    path = assay.folder / "log"
    assay.env |= {
        "ASSAY_PYTHON": os.environ["ASSAY_PYTHON"],
        "PYTHONPATH": str(ROOT / "tests/standins"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "STANDIN_BRIDGE": str(assay.bin.parent / "standins/libstandin_bridge.so"),
        "STANDIN_LOG": str(path),
    }
    return path


@pytest.fixture
def gaudis(assay, log):
    machine = Machine(assay)
    for number in range(8):
        machine.add_gaudi(number)
    assay.env["HABANA_VISIBLE_MODULES"] = "5,2"


def test_each_process_has_one_gaudi_and_hccl_joins_them(assay, gaudis, log):
    filters = ["accelerator.memory_stats", TRAINS.format("ddp"), TRAINS.format("ddp_spawn")]
    reports = assay.run(backend="auto", filters=filters, env={"PT_HPU_LAZY_MODE": "1"})
    assert [case["status"] for case in reports.cases] == ["pass"] * 4, reports.text
    assert reports.json["run"]["devices"] == ["hpu:0", "hpu:1"]
    lines = log.read_text().splitlines()
    modules = {(line.split()[1], line.split()[-1]) for line in lines if "module" in line}
    # On each card, one process alone and one rank, which serves both ddp and ddp_spawn.
    assert sorted(module for _, module in modules) == ["2"] * 2 + ["5"] * 2
    assert len({process for process, _ in modules}) == len(modules)
    assert "mark_step" in lines


def test_eager_mode_marks_no_steps_and_a_lost_card_is_no_pass(assay, gaudis, log):
    options = ["--devices", 1]
    env = {"STANDIN_GPUS": "gggggggl"}
    reports = assay.run(*options, backend="hpu", filters=[TRAINS.format("single")], env=env)
    assert (reports.cases[0]["status"], reports.verdict) == ("pass", "incomplete")
    assert "Gaudi 7 is lost" in reports.text
    assert "mark_step" not in log.read_text()


def test_any_vendors_package_works_with_no_code_of_ours(assay, log):
    options = ["--plugin", "python:standin_npu", "--devices", 2]
    reports = assay.run(*options, backend="auto", filters=[TRAINS.format("ddp")])
    assert (reports.verdict, reports.cases[0]["devices"]) == ("pass", ["npu:0", "npu:1"])
    npu = backend_of(reports.json, "npu")
    assert (len(npu["devices"]), npu["collectives"], npu["amp"]) == (8, ["npuccl"], True)


def test_python_makes_the_subgroups_of_its_own_group(misbehaving, log):
    options = ["--plugin", "python:standin_npu", "--devices", 2]
    reports = misbehaving.run(*options, backend="npu", filters=["sharded.subgroups"])
    assert reports.statuses() == {"sharded.subgroups": "pass"}, reports.text
