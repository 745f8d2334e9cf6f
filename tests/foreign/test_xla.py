"""PyTorch/XLA, on two devices of its CPU client."""

import json

import pytest
from conftest import backend_of
from foreign import computed_on_the_device, expect_fault_caught, with_plugin


@pytest.fixture
def xla(assay):
    return with_plugin(assay, "torch_xla", "xla", PJRT_DEVICE="CPU", CPU_NUM_DEVICES="2")


# The second device would compile all the same programs again, which doubles the hour of `standard`.
@pytest.mark.parametrize(("level", "devices"), [("smoke", 2), ("standard", 1)])
def test_every_failure_is_a_confirmed_defect(assay, xla, level, devices):
    reports = xla("--level", level, "--devices", devices)
    assert reports.verdict == "pass", reports.text
    assert reports.json["run"]["devices"] == ["xla:0", "xla:1"][:devices]
    assert reports.json["run"]["processor_only"]
    assert backend_of(reports.json)["versions"] == {"torch_xla": "2.9.0"}
    assert len(computed_on_the_device(reports)) >= 500
    assert "aten::_embedding_bag" in reports.json["summary"]["host_fallbacks"]

    assay("run", "--backend", "cpu", "--level", level, "--out", "cpu")
    _, own = json.loads(assay("compare", "cpu", assay.out, "--json").stdout)["reports"]
    assert own["operators"]["aten::_embedding_bag"] == "on the host"
    assert "xla_batch_norm_tracks_biased_variance" in own["defects"]


def test_the_cases_of_standard_that_need_both_devices(xla):
    reports = xla(filters=["*/dp", "*/dp/*", "strategies.dp_*", "accelerator.*", "basics.*"])
    assert reports.verdict == "pass", reports.text
    assert reports.statuses()["strategies.follows_single_device/dp/bf16_true/2/conv/2"] == "pass"


def test_an_injected_fault_is_caught(xla):
    expect_fault_caught(xla)


@pytest.mark.parametrize("name", ["llama", "moe", "vit", "resnet"])
def test_a_shipped_workload_meets_only_confirmed_defects(xla, name):
    reports = xla("--workload", name, "--device", 0)
    assert reports.verdict == "pass", reports.text


def test_a_workloads_step_has_a_figure(xla):
    reports = xla("--workload", "vit", "--device", 0, command="bench", filters=["workload.step"])
    assert [rate["id"] for rate in reports.json["benchmarks"]] == ["workload.step"], reports.text


def test_the_processor_does_not_stand_in_for_a_tpu(assay, xla):
    card = assay.folder / "root/sys/bus/pci/devices/0000:00:04.0"
    card.mkdir(parents=True)
    for name, text in {"vendor": "0x1ae0", "device": "0x006f", "class": "0xff0000"}.items():
        (card / name).write_text(text)
    env = {"ASSAY_SYSTEM_ROOT": str(assay.folder / "root")}
    reports = xla(filters=["basics.allocation"], env=env)
    assert reports.verdict == "incomplete"
    assert "although the PCI bus has 1 card for it" in reports.text


def test_the_compilers_flags_are_in_the_report(xla):
    flags = "--xla_backend_optimization_level=0"
    reports = xla(filters=["basics.allocation"], env={"XLA_FLAGS": flags})
    assert flags in backend_of(reports.json)["settings"]["xla_flags"]


def test_a_variable_that_narrows_every_tensor_is_refused(assay, xla):
    done = assay("run", "--plugin", "python:torch_xla", env={"XLA_USE_BF16": "1"})
    assert done.returncode == 2
    assert "with XLA_USE_BF16, tensors hold fewer bits" in done.stderr
