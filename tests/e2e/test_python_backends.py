"""Backends that load through Python, against stand-ins that register the simulated devices."""

import fcntl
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
    return machine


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
    assert backend_of(reports.json)["versions"]["bridge"] == "1.19.0+standin"


def test_what_a_gaudi_does_otherwise_is_no_failure(assay, gaudis):
    expected = {
        "collectives.barrier/2/first": "pass",
        "collectives.all_reduce/max/fp32/small/contiguous/2": "pass",
        "collectives.all_reduce/avg/fp32/small/contiguous/2": "skip",
        "collectives.all_reduce/xor/int32/small/contiguous/2": "skip",
        "precision.autocast_operators/prod/bf16": "pass",
        "operators.random/uniform/fp32": "pass",
    }
    reports = assay.run(backend="hpu", filters=expected)
    assert (reports.verdict, reports.statuses()) == ("pass", expected)


@pytest.mark.parametrize(
    ("env", "words"),
    [({}, "does another process hold it?"), ({"STANDIN_TAKES_ANY": "1"}, "and got 0000:10:00.0")],
)
def test_a_busy_gaudi_does_not_pass_on_its_neighbours_results(assay, gaudis, env, words):
    del assay.env["HABANA_VISIBLE_MODULES"]
    with open(gaudis.root / "dev/accel/accel7") as card:
        fcntl.flock(card, fcntl.LOCK_EX)
        reports = assay.run("--devices", 1, backend="hpu", filters=["basics.allocation"], env=env)
    assert words in reports.cases[0]["message"]
    assert (reports.verdict, reports.json["hardware"]) == ("fail", "unknown")
    assert {case.get("cause") for case in reports.cases} - {None} == {"environment"}


def test_a_process_waits_for_the_reset_that_follows_the_one_before(assay, gaudis):
    env = {"STANDIN_RESET_SECONDS": "1"}
    reports = assay.run("--devices", 1, backend="hpu", filters=["basics.allocation"], env=env)
    assert reports.verdict == "pass", reports.text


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
    last = npu["devices"][-1]
    assert (last["name"], last["uuid"], last["memory_bytes"]) == (
        "Ascend (simulated)",
        "NPU-7",
        4 << 30,
    )


def test_what_an_npu_does_otherwise_is_no_failure(assay, log):
    expected = {
        "basics.cast/fp64": "skip",
        "accelerator.memory_stats": "pass",
        # Its norms are its own, so nothing that is listed for LibTorch's generic ones holds.
        "defects.generic_norms_round_to_16_bits/trigger": "skip",
        "collectives.barrier/2/first": "pass",
        "collectives.all_reduce/sum/int32/small/contiguous/2": "pass",
        "collectives.all_reduce/sum/uint8/small/contiguous/2": "skip",
        "collectives.in_flight/uint8/2": "skip",
    }
    options = ["--plugin", "python:standin_npu", "--devices", 2]
    reports = assay.run(*options, backend="npu", filters=expected)
    assert (reports.verdict, reports.statuses()) == ("pass", expected)


def test_an_npu_that_is_granted_and_not_shown_is_lost(assay, log):
    Machine(assay).write("dev", davinci_manager="", **{f"davinci{n}": "" for n in range(9)})
    options = ["--plugin", "python:standin_npu", "--devices", 1]
    reports = assay.run(*options, backend="npu", filters=["basics.allocation"])
    assert reports.verdict == "incomplete"
    assert "9 devices are granted to this process, but LibTorch shows 8" in reports.text


DECLARED = ["--plugin", "python:standin_declared"]


def test_a_module_declares_its_backend(assay, log):
    machine = Machine(assay)
    for number in range(3):
        machine.add_card(number, "0xac3e", "0x0001", "0x030200", "acme")
    expected = {
        "basics.cast/bf16": "pass",
        "basics.cast/fp16": "skip",
        "operators.exp/fp32/plain/contiguous/tail/ordinary": "skip",
        "operators.randperm": "pass",
        "acme.doubles": "pass",
        "acme.skips": "skip",
        "health.acme_fan": "pass",
        TRAINS.format("ddp"): "pass",
    }
    reports = assay.run(*DECLARED, backend="auto", filters=expected)
    assert (reports.verdict, reports.statuses()) == ("pass", expected), reports.text
    acme = backend_of(reports.json)
    assert (acme["on_bus"], acme["collectives"]) == (3, ["acmeccl"])
    assert (acme["versions"], acme["settings"]["mode"]) == ({"acme": "1.2"}, "lazy")
    assert "fan 1 is slow" in reports.text
    assert "operators.exp/*: it has no exponentials" in reports.json["summary"]["not_tested"]
    events = {"group for npu:0", "waits for npu:0", "seeds npu:0", "mark_step"}
    assert set(log.read_text().splitlines()) == events


def test_what_a_module_declares_can_fail(assay, log):
    env = {"STANDIN_FACTOR": "3", "STANDIN_BINDS_TO": "0"}
    filters = ["acme.doubles", "accelerator.memory_stats"]
    reports = assay.run(*DECLARED, backend="npu", filters=filters, env=env)
    messages = {(case["id"], case["devices"][0]): case["message"] for case in reports.cases}
    assert "expected 8, actual 12, bound 0.5" in messages["acme.doubles", "npu:0"]
    assert "InUse: 0 before, 0 with" in messages["accelerator.memory_stats", "npu:0"]
    assert "asked for the device ACME-1, and got ACME-0" in messages["acme.doubles", "npu:1"]


def test_the_type_of_a_python_error_counts_as_in_cpp(assay, log):
    filters = ["acme.lacks", "acme.fails_then_lacks", "acme.exhausts"]
    reports = assay.run(*DECLARED, "--devices", 1, backend="npu", filters=filters)
    assert reports.statuses() == dict(zip(filters, ["skip", "fail", "fail"], strict=True))
    assert reports.case("acme.exhausts")["cause"] == "environment"


def test_a_suite_that_is_declared_away_is_no_pass(assay, log):
    filters = ["operators.exp/fp32/plain/contiguous/tail/ordinary", "acme.doubles"]
    reports = assay.run(*DECLARED, "--devices", 1, backend="npu", filters=filters)
    assert reports.verdict == "incomplete"
    assert "no case of the operators suite could run: the plug-in declares" in reports.text


def test_devices_that_cannot_be_told_apart_are_pointed_out(assay, log):
    env = {"STANDIN_NO_UUID": "1"}
    reports = assay.run(*DECLARED, "--devices", 1, backend="npu", filters=["acme.doubles"], env=env)
    assert any("they have no UUID" in line for line in reports.json["summary"]["not_tested"])


def test_python_makes_the_subgroups_of_its_own_group(misbehaving, log):
    options = ["--plugin", "python:standin_npu", "--devices", 2]
    reports = misbehaving.run(*options, backend="npu", filters=["sharded.subgroups"])
    assert reports.statuses() == {"sharded.subgroups": "pass"}, reports.text


def test_torch_loads_vendors_packages_after_the_fork_and_when_the_module_imports_it(assay, log):
    files = {
        "acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n",
        "acme-1.dist-info/entry_points.txt": "[torch.backends]\nacme = acme:load\n",
        "acme.py": "import os\ndef load(): os.environ['LOADED'] = os.environ['MODE']\n",
        "plugin.py": "import os\nos.environ['MODE'] = str(os.getpid())\nimport torch\n"
        "loaded = os.environ['LOADED'] == str(os.getpid())\n"
        "def assay_plugin(r): r.add_case('acme.loaded', lambda case: case.expect('it', loaded))\n",
    }
    for name, text in files.items():
        (assay.folder / name).parent.mkdir(exist_ok=True)
        (assay.folder / name).write_text(text)
    env = {"PYTHONPATH": str(assay.folder)}
    reports = assay.run("--plugin", "python:plugin", filters=["acme.loaded"], env=env)
    assert reports.statuses() == {"acme.loaded": "pass"}, reports.text
