"""Groups of ranks are costly on an accelerator, so a run starts few. `sim` is scheduled alike."""

import json
import re

import pytest

ENTRY = {
    "id": "example",
    "backends": ["sim"],
    "min_torch": "2.0",
    "cases": ["devices.*"],
    "signature": ["result", "healthy"],
    "affects": "Nobody.",
    "trigger": "defects.reproduction/trigger",
    "control": "defects.reproduction/control",
}


def run(program, *args, devices=2, filters, **settings):
    env = {f"MISBEHAVE_{name.upper()}": value for name, value in settings.items()}
    return program.run("--devices", devices, *args, backend="sim", filters=filters, env=env)


def starts(reports):
    return reports.json["run"]["group_starts"]


def listed(program):
    (program.folder / "list.json").write_text(json.dumps([ENTRY]))
    return "--known-defects", "list.json"


def test_the_basics_and_the_rest_share_their_groups(misbehaving):
    reports = run(misbehaving, filters=["basics.*", "devices.mismatch"])
    assert (reports.verdict, starts(reports)) == ("pass", 3)


def test_a_known_defect_costs_no_start(misbehaving):
    env = {"MISBEHAVE_DEVICES": "01", "MISBEHAVE_TRIGGER": "1"}
    options = ["--devices", 2, *listed(misbehaving)]
    reports = misbehaving.run(*options, backend="sim", filters=["devices.mismatch"], env=env)
    assert [case["status"] for case in reports.cases] == ["known"] * 12
    assert starts(reports) == 3


def test_other_failures_are_repeated_together(misbehaving):
    env = {"MISBEHAVE_DEVICES": "01"}
    reports = misbehaving.run("--devices", 2, backend="sim", filters=["devices.mismatch"], env=env)
    assert [(c["status"], c["repeatable"]) for c in reports.cases] == [("fail", True)] * 12
    assert starts(reports) == 6


def test_a_failure_that_passes_the_second_time_is_never_known(misbehaving):
    filters = ["devices.fails_on_first_use"]
    reports = run(misbehaving, *listed(misbehaving), filters=filters, trigger="1")
    assert [(c["status"], c["repeatable"]) for c in reports.cases] == [("fail", False)] * 2


@pytest.mark.parametrize(("case", "status"), [("crashes", "crash"), ("hangs", "timeout")])
def test_a_crash_or_a_hang_costs_one_case(misbehaving, case, status):
    filters = ["bad.before", f"bad.{case}", "bad.zz_after"]
    reports = run(misbehaving, "--timeout", 3, devices=1, filters=filters)
    assert list(reports.statuses().values()) == ["pass", status, "pass"]
    assert starts(reports) == 3


def test_each_of_a_batch_of_failures_gets_its_own_finding(misbehaving):
    names = ["wrong_element", "throws", "fails_once", "pollutes", "needs_clean_state"]
    reports = run(misbehaving, devices=1, filters=[f"bad.{name}" for name in names])
    assert list(reports.statuses().values()) == ["fail", "fail", "flaky", "pass", "fail"]
    assert [case.get("repeatable") for case in reports.cases] == [True, True, False, None, False]
    assert "Order-dependent" in reports.case("bad.needs_clean_state")["message"]
    # The first group, the repeats, the replay, and the further tries of the flaky case.
    assert starts(reports) == 4


def test_a_failure_that_an_earlier_failure_caused_is_order_dependent(misbehaving):
    reports = run(
        misbehaving, devices=1, filters=["bad.pollutes_and_fails", "bad.needs_clean_state"]
    )
    assert [case["repeatable"] for case in reports.cases] == [True, False]
    assert misbehaving.shell(reports.cases[1]["reproduce"]).returncode == 1


def test_one_process_serves_every_pair(assay):
    reports = run(assay, devices=8, filters=["accelerator.pair_copies/small"])
    assert (reports.verdict, len(reports.cases), starts(reports)) == ("pass", 28, 1)


def test_spawned_strategies_get_the_running_ranks(assay):
    reports = run(assay, filters=["strategies.ddp_buffers/ddp*", "strategies.ddp_no_sync/ddp*"])
    assert reports.case("strategies.ddp_buffers/ddp_spawn")["status"] == "pass"
    assert starts(reports) == 1


@pytest.mark.parametrize(("bad", "computed"), [("", 1), ("3", 2)])
def test_like_devices_share_a_reference_and_a_repeat_has_its_own(misbehaving, bad, computed):
    env = {"MISBEHAVE_DEVICES": bad}
    options = ["--devices", 4, "--jobs", 1]
    filters = ["devices.shares_its_reference"]
    reports = misbehaving.run(*options, backend="sim", filters=filters, env=env)
    assert [case["margin"] for case in reports.cases] == [0.5, 0.5, 0.5, 2 if bad else 0.5]
    assert len(list(misbehaving.folder.glob("computed*"))) == computed


def test_one_device_passes_the_collectives(assay):
    reports = run(assay, devices=1, filters=["collectives.*"])
    assert reports.verdict == "pass", reports.text


def test_the_batches_of_a_budget_share_their_groups(assay):
    """The basics are the first batch."""
    filters = ["basics.*", "operators.gelu/fp32/*", "strategies.ddp_buffers/ddp"]
    whole = run(assay, filters=filters)
    batches = run(assay, "--budget", "1h", filters=filters)
    assert batches.statuses() == whole.statuses()
    assert starts(batches) == starts(whole)


def test_a_failure_is_replayed_with_the_batches_before_its_own(misbehaving):
    filters = ["basics.first_basic", "bad.pollutes", "bad.needs_clean_state"]
    reports = run(misbehaving, "--budget", "1h", devices=1, filters=filters)
    failure = reports.case("bad.needs_clean_state")
    assert "Order-dependent" in failure["message"]
    assert re.findall(r"--filter (\S+)", failure["reproduce"]) == filters


@pytest.mark.parametrize(("backend", "place"), [("sim", -1), ("cpu", 0)])
def test_a_budget_leaves_dear_starts_to_the_end(assay, backend, place):
    """On the processor they are cheap, and `smoke` comes before the other levels."""
    forking = "strategies.ddp_spawn_returns_weights"
    filters = [forking, "operators.avg_pool3d/fp64/*"]
    reports = assay.run("--budget", "1h", "--devices", 2, backend=backend, filters=filters)
    assert len(reports.statuses()) > 1
    assert reports.cases[place]["id"] == forking
