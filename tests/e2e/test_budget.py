"""`--budget`, and the order of the cases."""

import json
import re

import pytest
from conftest import ROOT

# Nothing but the basics fits.
NO_TIME = ["--budget", "0.001"]


def priorities():
    lines = (ROOT / "suites/priorities.txt").read_text().splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def listed(assay, level):
    done = assay("list", "--backend", "cpu", "--level", level, "--json")
    return {case["id"] for case in json.loads(done.stdout)}


def gate(assay, policy):
    (assay.folder / "policy.json").write_text(json.dumps({"schema": "assay.policy/1"} | policy))
    return assay("gate", "--policy", "policy.json", assay.out, "--out", "gate")


def test_every_priority_is_a_case_of_its_level(assay):
    assert {id for id, *_ in priorities()} <= listed(assay, "standard")
    assert {id for id, *marks in priorities() if marks} <= listed(assay, "smoke")


def test_the_report_says_what_share_of_the_level_ran(assay):
    reports = assay.run(*NO_TIME)
    assert reports.verdict == "pass", reports.text
    ran, total = len(reports.statuses()), len(listed(assay, "standard"))
    assert f"within --budget: {ran} of the {total} cases of standard, 0%" in reports.text
    assert reports.json["run"]["plan"]["unreached"] == {"run": total - ran}
    assert f"{total - ran} cases that did not fit --budget" in reports.json["summary"]["not_tested"]
    assert "basics.allocation" in reports.statuses()


def test_the_most_telling_cases_come_first_and_all_run_if_they_fit(assay):
    reports = assay.run("--budget", "1h", filters=["operators.gelu", "clipping.sizes"])
    ids = [case["id"] for case in reports.cases]
    first = [id for id, *_ in priorities() if id in ids]
    assert first
    assert ids[: len(first)] == first
    assert re.search(
        rf"{len(ids)} of the {len(ids)} selected cases of standard, 100%", reports.text
    )


def test_a_fault_is_caught_and_blamed_within_a_budget(assay):
    fault = ["--inject", "accelerator.one_bad_device"]
    reports = assay.run(*NO_TIME, *fault, backend="sim")
    assert reports.json["summary"]["suspects"] == ["sim:5"]


def test_a_run_that_a_failure_ended_is_not_one_that_ran_out_of_time(assay):
    """Otherwise a waiver of that failure would pass the rest, untested."""
    reports = assay.run("--budget", "1h", "--inject", "basics.fill_skips_tail")
    (problem,) = reports.json["run"]["problems"]
    assert problem.startswith("a failure ended the run, with ")


def test_fleet_keeps_a_failure_that_a_later_budget_did_not_reach(assay):
    options = ["run", "--backend=cpu", "--filter=basics.allocation", "--filter=operators.gelu"]
    assay(*options, "--budget=1h", "--inject=operators.gelu_is_always_tanh", "--out=pool/old")
    assay(*options, *NO_TIME, "--out=pool/new")
    for name, started in ("old", "2026-01-01T00:00:00Z"), ("new", "2026-01-02T00:00:00Z"):
        path = assay.folder / "pool" / name / "report.json"
        text = re.sub(r'"started": ?"[^"]+"', f'"started":"{started}"', path.read_text())
        path.write_text(re.sub(r'"budget": ?[\d.]+', '"budget":60', text))
    done = assay("fleet", "pool")
    assert done.returncode == 1
    assert "operators.gelu" in done.stdout


@pytest.mark.parametrize("allow", [{}, {"filtered": True}])
def test_it_never_meets_a_level(assay, allow):
    assert "100%" in assay.run("--level", "smoke", "--budget", "1h").text
    done = gate(assay, {"level": "smoke", "allow": allow})
    assert done.returncode == 1
    assert "the run had a --budget" in done.stdout


def test_a_required_pattern_is_met_only_if_all_its_cases_fitted(assay):
    assay.run(*NO_TIME)
    assert gate(assay, {"require": ["basics.allocation"]}).returncode == 0
    assert gate(assay, {"require": ["accelerator.available"]}).returncode == 0
    assert gate(assay, {"require": ["accelerator.*"]}).returncode == 1


def test_it_is_no_part_of_a_whole_run(assay):
    assay("run", "--backend", "cpu", *NO_TIME, "--out", "parts/one")
    done = assay("merge", "parts")
    assert done.returncode != 0
    assert "within a --budget" in done.stdout + done.stderr


@pytest.mark.parametrize(
    "words", [["0"], ["-1"], ["soon"], [""], ["5", "--passive"], ["5", "--workload=vit"]]
)
def test_bad_input_is_refused(assay, words):
    done = assay("run", f"--budget={words[0]}", *words[1:])
    assert done.returncode == 2
    assert "--budget" in done.stderr
