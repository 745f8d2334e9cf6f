"""Subgroups, meshes, and the check of a step whose ranks hold no replica."""

import pytest


@pytest.mark.parametrize("backend", ["cpu", "sim", "sim_hpu"])
def test_groups_and_a_sound_workload_pass(misbehaving, backend):
    ids = ["sharded.subgroups", "sharded.mesh", "sharded.training/none"]
    reports = misbehaving.run("--devices", 6, backend=backend, filters=ids)
    assert reports.statuses() == dict.fromkeys(ids, "pass"), reports.text


@pytest.mark.parametrize(
    ("flaw", "check"), [("not_averaged", "gradient of 0.weight"), ("not_updated", "parameter")]
)
def test_a_flaw_in_the_sharding_fails_and_names_its_step(misbehaving, flaw, check):
    (case,) = misbehaving.run(filters=[f"sharded.training/{flaw}"]).cases
    assert case["status"] == "fail"
    assert check in case["signature"]
    assert f"{check} (step 1): " in case["message"]
