"""Hardware that is there but missing from the run is a finding, never a quiet pass on the CPU."""

import json
import threading

import pytest
from machines import Machine

QUICK = ["basics.allocation"]


@pytest.fixture
def machine(assay):
    return Machine(assay)


def probed(assay, name, **env):
    backends = json.loads(assay("probe", "--json", env=env).stdout)["backends"]
    return next(backend for backend in backends if backend["name"] == name)


def expect_incomplete(assay, *words, **env):
    reports = assay.run("--probe-timeout", 10, backend="auto", filters=QUICK, env=env)
    assert reports.verdict == "incomplete"
    for phrase in (*words, "--backend cpu"):
        assert phrase in reports.json["summary"]["reasons"][0]


@pytest.mark.parametrize("init", ["0", "9"])
def test_the_drivers_libraries_alone_are_no_hardware(assay, machine, init):
    machine.add_card(0, "0x10de", "0x22a3", "0x068000", "nvidia-nvswitch")
    machine.add_card(1, "0x1da3", "0x0001", "0x120000", "habanalabs")
    machine.add_card(2, "0x1a03", "0x2000", "0x030000", "ast")
    # A Ryzen's graphics, an Intel processor's NPU, an FPGA, and the cards of two clouds' hosts.
    machine.add_card(3, "0x1002", "0x150e", "0x038000", "amdgpu")
    machine.add_card(4, "0x8086", "0x7d1d", "0x120000", "intel_vpu")
    machine.add_card(5, "0x10ee", "0x5004", "0x120000", "xclmgmt")
    machine.add_card(6, "0x1ae0", "0x0042", "0x020000", "gve")
    machine.add_card(7, "0x1d0f", "0x1111", "0x030000", None)
    # The compression engine of a Kunpeng processor.
    machine.add_card(8, "0x19e5", "0xa250", "0x120000", "hisi_zip")
    reports = assay.run(backend="auto", filters=QUICK, env={"STANDIN_INIT": init})
    assert (reports.verdict, reports.json["run"]["backend"]) == ("pass", "cpu")


@pytest.mark.parametrize("count", [1, 8])
def test_gpus_that_libtorch_cannot_use(assay, machine, count):
    for number in range(count):
        machine.add_gpu(number)
    cuda = probed(assay, "cuda", STANDIN_GPUS="g" * count)
    assert (cuda["on_bus"], cuda["in_driver"], cuda["devices"]) == (count, count, [])
    assert (cuda["findings"], cuda["versions"]["driver"]) == ([], "580.65.06")
    assert cuda["libraries"]["libnvidia-ml.so.1"].endswith("standins/libnvidia-ml.so.1")
    expect_incomplete(assay, cuda["reason"], STANDIN_GPUS="g" * count)
    assert assay.run(filters=QUICK, env={"STANDIN_GPUS": "g" * count}).verdict == "pass"


def test_amd_gpus_under_a_libtorch_without_rocm(assay, machine):
    machine.add_card(0, "0x1002", "0x74a1", "0x120000", "amdgpu")
    expect_incomplete(assay, "has rocm devices", "built without ROCm")


def test_a_sandbox_may_hide_the_bus_but_not_the_driver(assay, machine):
    expect_incomplete(assay, "has cuda devices", STANDIN_GPUS="g")


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"STANDIN_GPUS": "gl"}, "GPU 1 does not answer: GPU is lost"),
        ({"STANDIN_GPUS": "g"}, "0000:11:00.0 has dropped off the driver"),
        ({"STANDIN_INIT": "18"}, "does not match its libraries; reboot"),
        ({"STANDIN_INIT": "9"}, "driver is not loaded; install it"),
        ({"STANDIN_INIT": "999"}, "NVML error 999"),
        ({"STANDIN_INIT": "hang"}, "its probe hung"),
        ({"STANDIN_GPUS": "gg", "CUDA_VISIBLE_DEVICES": ""}, "no GPU is granted"),
        ({"STANDIN_GPUS": "gg", "CUDA_VISIBLE_DEVICES": "0,2"}, 'names "2", which is not among'),
    ],
)
def test_trouble_with_two_gpus(assay, machine, env, words):
    machine.add_gpu(0)
    machine.add_gpu(1)
    expect_incomplete(assay, words, **env)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"responds": False}, "0000:11:00.0 has fallen off the PCI bus"),
        ({"driver": None}, "the nvidia driver does not have it"),
        ({"driver": "vfio-pci", "granted": False}, None),
        ({"granted": False}, None),
    ],
)
def test_a_gpu_that_the_driver_does_not_show(assay, machine, second, words):
    machine.add_gpu(0)
    machine.add_gpu(1, **second)
    findings = probed(assay, "cuda", STANDIN_GPUS="g")["findings"]
    assert [words in finding for finding in findings] == ([True] if words else [])


def test_no_permission_and_mig_are_no_findings(assay, machine):
    machine.add_gpu(0, granted=False)
    machine.add_gpu(1)
    cuda = probed(assay, "cuda", STANDIN_GPUS="nm", CUDA_VISIBLE_DEVICES="MIG-a0001201")
    assert (cuda["in_driver"], cuda["findings"]) == (1, [])
    cuda = probed(assay, "cuda", STANDIN_GPUS="nm", CUDA_VISIBLE_DEVICES="MIG-a0001301")
    assert "MIG-a0001301" in cuda["findings"][0]


@pytest.mark.parametrize("count", [1, 8])
def test_gaudis_without_the_bridge(assay, machine, count):
    for number in range(count):
        machine.add_gaudi(number)
    assay.env["ASSAY_PYTHON"] = "no-such-python"
    hpu = probed(assay, "hpu", STANDIN_GPUS="g" * count)
    assert (hpu["on_bus"], hpu["in_driver"], hpu["findings"]) == (count, count, [])
    modules = [device["details"]["module_id"] for device in hpu["devices"]]
    assert modules == [str(module) for module in range(8 - count, 8)]
    last = hpu["devices"][-1]
    assert (last["name"], last["uuid"]) == ("GAUDI2", "01P0-HL2080A0-0")
    assert (last["memory_bytes"], hpu["versions"]) == (96 << 30, {"driver": "1.21.0"})
    assert not hpu["available"]
    assert "the Gaudi bridge does not load" in hpu["reason"]
    expect_incomplete(assay, "no-such-python does not run")


@pytest.mark.parametrize(
    ("second", "env", "devices", "words"),
    [
        ({"status": "Needs Reset"}, {}, 1, 'is "Needs Reset"'),
        ({"status": "disabled"}, {}, 1, 'is "disabled"'),
        ({"status": "disabled", "granted": False}, {}, 1, None),
        ({"granted": "denied"}, {}, 1, None),
        ({"granted": "denied", "status": "needs reset"}, {}, 1, None),
        ({"in_driver": False}, {}, 1, "has dropped off the driver"),
        ({}, {"STANDIN_GPUS": "gl"}, 2, "Gaudi 1 is lost"),
        ({}, {"STANDIN_INIT": "9"}, 2, "libhlml does not start (error 9)"),
        ({}, {"HABANA_VISIBLE_MODULES": "7,3"}, 1, 'names module "3"'),
        ({}, {"HABANA_VISIBLE_MODULES": "6"}, 1, None),
        ({"granted": False}, {}, 1, None),
    ],
)
def test_trouble_with_two_gaudis(assay, machine, second, env, devices, words):
    machine.add_gaudi(0)
    machine.add_gaudi(1, **second)
    hpu = probed(assay, "hpu", ASSAY_PYTHON="no-such-python", **env)
    assert len(hpu["devices"]) == devices
    assert [words in finding for finding in hpu["findings"]] == ([True] if words else [])


def test_a_gaudi_that_a_process_has_just_left_is_waited_for(assay, machine):
    machine.add_gaudi(0, status="in reset after device release")
    reset = threading.Timer(3, machine.set_gaudi_status, [0, "operational"])
    reset.start()
    hpu = probed(assay, "hpu", ASSAY_PYTHON="no-such-python", STANDIN_GPUS="g")
    reset.join()
    assert (len(hpu["devices"]), hpu["findings"]) == (1, [])


@pytest.mark.parametrize(
    ("model", "name"), [("0x1030", "GAUDI 1030"), ("0x1061", "GAUDI3"), ("0x1990", "GAUDI 1990")]
)
def test_a_gaudi_of_any_model(assay, machine, model, name):
    machine.add_gaudi(0, model=model)
    assay.env |= {"ASSAY_PYTHON": "no-such-python", "STANDIN_GPUS": "g"}
    assert probed(assay, "hpu")["devices"][0]["name"] == name
    expect_incomplete(assay, "has hpu devices", STANDIN_GPUS="")


@pytest.mark.parametrize(
    ("card", "words"),
    [
        (("0x1002", "0x7fab", "0x038000"), "has rocm devices"),
        (("0x8086", "0x0bd5", "0x038000"), "8086:0bd5, for xpu"),
        (("0x19e5", "0xd8ff", "0x120000"), "19e5:d8ff, for npu"),
        (("0x1ae0", "0x00ff", "0xff0000"), "1ae0:00ff, for xla"),
        (("0x1d0f", "0x7964", "0x088000"), "1d0f:7964, for neuron"),
        (("0xac3e", "0x0001", "0x120000"), "0000:10:00.0 (PCI id ac3e:0001)"),
    ],
)
def test_an_accelerator_of_an_unknown_model_or_vendor(assay, machine, card, words):
    machine.add_card(0, *card, None)
    expect_incomplete(assay, words)
    assert assay.run(filters=QUICK).verdict == "pass"
