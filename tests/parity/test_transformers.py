"""Transformers' own models record and replay with no false alarm, and `repro` works on them."""

import json
import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.mark.parametrize(
    "job", [["tests/jobs/gpt2.py"], ["examples/workloads/train.py", "llama"]], ids=["gpt2", "llama"]
)
def test_a_model_replays_under_derived_bounds(assay, job):
    command = [sys.executable, ROOT / job[0], *job[1:]]
    done = assay("record", "--out", "model", "--steps", 2, "--", *command)
    assert done.returncode == 0, done.stderr
    reports = assay.run("--workload", "model")
    assert reports.verdict == "pass", reports.text
    assert reports.json["summary"]["workload"][0]["time"] > 0.95


def test_the_script_of_a_call_fails_where_the_defect_is(assay):
    """A wrong gradient in bf16, and a product that is right."""
    job = """
import torch
x = torch.randn(3000, 32).bfloat16()
torch.nn.LayerNorm(32).bfloat16()(x).sum().backward()
x.float().T @ torch.randn(3000, 700)
"""
    assay("record", "--out", "model", "--", sys.executable, "-c", job)
    ids = [
        own["id"]
        for own in json.loads(assay("list", "--workload", "model", "--json").stdout)["calls"]
    ]
    for family, code in (("workload.layer_norm_backward", 1), ("workload.mm", 0)):
        (case_id,) = (own for own in ids if own.startswith(family + "/"))
        done = assay("repro", "--backend", "cpu", "--workload", "model", case_id)
        assert done.returncode == 0, done.stderr
        script = subprocess.run(
            [sys.executable, "-"], input=done.stdout, capture_output=True, text=True
        )
        assert (script.returncode, "WRONG gradient of" in script.stdout) == (code, code == 1), (
            script.stderr
        )
