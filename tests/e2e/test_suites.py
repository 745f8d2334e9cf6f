"""The real suites, on every backend that needs no hardware."""

import os
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"


def lightning_cases():
    """The cases in the second column of the table that maps Lightning's tests."""
    rows = [row.split("|") for row in (DOCS / "lightning.md").read_text().splitlines()]
    return {name for row in rows if len(row) == 5 for name in re.findall(r"`(\w+\.\w+)`", row[1])}


@pytest.mark.parametrize("backend", ["cpu", "sim", "sim_hpu"])
def test_smoke_passes_every_lightning_case(assay, backend):
    reports = assay.run(
        "--level", "smoke", *([] if backend == "cpu" else ["--devices", 6]), backend=backend
    )
    assert reports.verdict == "pass", reports.text
    assert reports.json["run"]["simulated"] == (backend != "cpu")
    assert len(lightning_cases()) == 29

    # Which collectives Gloo refuses, and which dtypes an operator has, depends on the release.
    others = [case for case in reports.cases if not case["id"].startswith("collectives.")]
    others = [case for case in others if case["kind"] != "reading"]
    skipped = {case["message"] for case in others if case["status"] == "skip"}
    skipped = {message for message in skipped if not message.startswith("Not implemented: ")}
    assert sum(reports.json["summary"]["unimplemented"].values()) < 20
    no_streams = f"Requires: [streams, {backend} has none]"
    one_device = "Requires: [several devices in one process, sim_hpu allows one]"
    if backend == "sim_hpu":
        skipped = {message for message in skipped if not message.startswith("Requires: [fp64, ")}
    assert (
        skipped == {"cpu": {no_streams}, "sim": set(), "sim_hpu": {no_streams, one_device}}[backend]
    )
    passed = {case["id"].split("/")[0] for case in reports.cases if case["status"] == "pass"}
    missing = lightning_cases() - passed
    assert missing == {name for name in lightning_cases() if "hpu" in backend and ".dp_" in name}


@pytest.mark.wheel
@pytest.mark.skipif("ASSAY_EXPECT_CUDA_BUILD" not in os.environ, reason="needs a CUDA LibTorch")
def test_a_cuda_build_without_a_gpu_says_why_cuda_is_unusable(assay):
    reports = assay.run(backend="cuda", env={"CUDA_VISIBLE_DEVICES": ""})
    machine = reports.json["machine"]
    (cuda,) = (backend for backend in machine["backends"] if backend["name"] == "cuda")
    assert reports.verdict == "incomplete"
    assert re.search("no NVIDIA driver|cudaErrorNoDevice", cuda["reason"])
    assert cuda["reason"] in reports.text
    assert cuda["versions"]["cuda"] == machine["torch"]["build"]["CUDA_VERSION"]
    assert cuda["versions"]["cudnn"] == machine["torch"]["build"]["CUDNN_VERSION"]
    assert re.fullmatch(r"2\.\d+\.\d+", cuda["versions"]["nccl"])


def test_an_attention_kernel_that_ran_on_one_logical_device_ran_on_all(assay):
    filters = ["operators.attention/fp32/*"]
    reports = assay.run("--devices", 2, filters=filters)
    assert any("flash" in case.get("attention_kernels", []) for case in reports.cases)
    assert "attention kernel" not in reports.text
