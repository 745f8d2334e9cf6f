"""The two answers of a report, and the baseline that lets a pool gate on its first day."""

import json
import re
import shutil

import pytest
from conftest import ROOT
from saved import SIMULATED, save

CASES = ["bad.before", "devices.mismatch/1/*"]
FAILING = "devices.mismatch/1/1"


def run(program, *args, bad="01", check="", filters=CASES, devices=2, keep=None):
    env = {"MISBEHAVE_DEVICES": bad, "MISBEHAVE_CHECK": check}
    reports = program.run("--devices", devices, *args, backend="sim", filters=filters, env=env)
    if keep:
        shutil.copytree(program.out, program.folder / keep)
    return reports


def answers(reports):
    return reports.json["hardware"], reports.json["software"]


@pytest.fixture
def pool(misbehaving):
    """Its stack fails one case on every device, and base.json says so."""
    run(misbehaving, keep="trusted")
    done = misbehaving("baseline", "trusted", "--out", "base.json")
    assert done.returncode == 0, done.stderr
    assert "2 expected failures of Simulated accelerator" in done.stdout
    save(misbehaving.folder / "policy.json", SIMULATED)
    return misbehaving


def gate(program, *reports, baseline="base.json"):
    return program(
        "gate", "--policy", "policy.json", "--baseline", baseline, *reports, "--out", "g"
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"bad": ""}, ("healthy", "conforms")),
        ({"bad": "1", "filters": ["bad.before", FAILING]}, ("faulty", "conforms")),
        ({"bad": "01", "filters": ["bad.before", FAILING]}, ("healthy", "defects")),
        ({"bad": "0123", "devices": 4}, ("unknown", "defects")),
        ({"bad": "0", "devices": 1}, ("unknown", "unknown")),
        ({"filters": ["bad.before", "bad.runs_out_of_memory"]}, ("unknown", "unknown")),
        ({"filters": ["skips.refused"]}, ("unknown", "unknown")),
        ({"devices": 9}, ("unknown", "unknown")),
    ],
)
def test_each_answer_needs_its_evidence(misbehaving, options, expected):
    reports = run(misbehaving, **options)
    assert answers(reports) == expected
    first = re.search(r"^(.*)\n  (.*) \(.*\n  (.*) \(", reports.text, re.MULTILINE)
    assert first.start() < reports.text.index("\n  ")
    assert first[1] == "Answers"
    assert first[2].startswith(f"hardware: {expected[0]}")
    assert first[3].startswith(f"software: {expected[1]}")


@pytest.mark.parametrize("options", [["--passive"], ["--filter", "connector.selects_*"]])
def test_a_pass_in_which_nothing_computed_vouches_for_neither(assay, options):
    reports = assay.run(*options, backend="sim")
    assert (reports.verdict, *answers(reports)) == ("pass", "unknown", "unknown")


def test_a_waiver_changes_the_verdict_and_no_answer(misbehaving):
    waiver = {"cases": [FAILING], "reason": "on order", "expires": "2999-01-01"}
    save(misbehaving.folder / "policy.json", SIMULATED | {"waivers": [waiver]})
    reports = run(misbehaving, "--policy", "policy.json", bad="1", filters=["bad.before", FAILING])
    assert (reports.verdict, reports.json["hardware"]) == ("pass", "faulty")


def test_the_baselines_failures_are_known_and_cost_no_start(pool):
    reports = run(pool, "--baseline", "base.json", "--fail-fast")
    assert (reports.verdict, *answers(reports)) == ("pass", "healthy", "known_defects")
    assert [c.get("defect") for c in reports.cases] == [None] * 2 + ["baseline"] * 3
    assert reports.json["run"]["group_starts"] == 3
    assert gate(pool, "trusted").returncode == 0
    assert pool("gate", "--policy", "policy.json", "trusted", "--out", "g").returncode == 1


@pytest.mark.parametrize(
    "change",
    [
        {"check": " of another kind"},
        {"bad": "1"},
        {"filters": [*CASES, "devices.mismatch/2/1"]},
    ],
)
def test_any_other_failure_still_turns_it_red(pool, change):
    assert run(pool, "--baseline", "base.json", keep="excused", **change).verdict == "fail"
    run(pool, keep="plain", **change)
    assert [gate(pool, name).returncode for name in ("plain", "excused")] == [1, 1]


def test_strict_excuses_nothing(pool):
    assert run(pool, "--baseline", "base.json", "--strict").verdict == "fail"


@pytest.mark.parametrize("fact", ["device", "torch", "driver"])
def test_on_another_stack_it_excuses_nothing_and_says_so(pool, fact):
    run(pool, "--baseline", "base.json", keep="excused")
    baseline = json.loads((pool.folder / "base.json").read_text())
    baseline["stacks"][0]["stack"][fact] = "another"
    save(pool.folder / "other.json", baseline)
    reports = run(pool, "--baseline", "other.json")
    assert reports.verdict == "fail"
    gates = [gate(pool, name, baseline="other.json") for name in ("trusted", "excused")]
    assert [done.returncode for done in gates] == [1, 1]
    for text in reports.text, *(done.stdout for done in gates):
        assert "other.json was recorded on a different stack" in text
        assert f"{fact} is " in text


def test_a_gate_with_only_a_baseline_takes_no_simulation_for_hardware(pool):
    done = pool("gate", "--baseline", "base.json", "trusted", "--out", "g")
    assert done.returncode == 1
    assert "the devices were simulated" in done.stdout
    assert "failed" not in done.stdout


def test_a_gate_with_only_a_baseline_does_not_lift_a_runs_policy(pool):
    save(pool.folder / "three.json", SIMULATED | {"expect": {"devices": 3}})
    run(pool, "--policy", "three.json", keep="breached")
    done = pool("gate", "--baseline", "base.json", "breached", "--out", "g")
    assert done.returncode == 2
    assert "was held to three.json" in done.stderr


def test_a_baseline_can_be_taken_again_from_a_run_that_used_it(pool):
    before = json.loads((pool.folder / "base.json").read_text())["stacks"][0]["failures"]
    run(pool, "--baseline", "base.json", keep="again")
    assert pool("baseline", "again", "trusted", "--out", "base.json").returncode == 0
    after = json.loads((pool.folder / "base.json").read_text())["stacks"][0]["failures"]
    assert [f["id"] for f in after] == [f["id"] for f in before]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"filters": ["bad.fails_once"]}, "it is flaky"),
        ({"bad": "1"}, "its cause is device"),
        ({"filters": ["bad.runs_out_of_memory"]}, "its cause is environment"),
        (
            {"filters": ["bad.pollutes", "bad.needs_clean_state"]},
            "not failed again in the same way",
        ),
        ({"bad": ""}, "it passes on"),
        ({"check": " of another kind"}, "it fails otherwise on"),
        ({"devices": 9}, "is from an incomplete run"),
    ],
)
def test_it_refuses_what_could_hide_a_bad_device_and_keeps_the_old_file(pool, other, words):
    before = (pool.folder / "base.json").read_text()
    run(pool, keep="other", **other)
    done = pool("baseline", "trusted", "other", "--out", "base.json")
    assert done.returncode == 2
    assert words in done.stderr
    assert (pool.folder / "base.json").read_text() == before


def test_out_replaces_nothing_but_a_baseline(pool):
    done = pool("baseline", "trusted", "--out", "trusted/report.json")
    assert done.returncode == 2
    assert "is no baseline" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"signature"', '"signatrue"', "did you mean signature?"),
        ("assay.baseline/1", "assay.report/1", "must be assay.baseline/1"),
        ('"devices": 1', '"devices": "one"', "devices"),
    ],
)
def test_a_bad_baseline_is_refused_and_nothing_runs(pool, old, new, words):
    path = pool.folder / "base.json"
    path.write_text(path.read_text().replace(old, new))
    done = pool("run", "--backend", "sim", "--baseline", "base.json")
    assert done.returncode == 2
    assert words in done.stderr


def test_a_report_of_the_first_release_has_answers_and_makes_a_baseline(assay):
    """assay 0.1.0 wrote these, with a fault injected on every simulated device and on one.

    Their paths and lists of libraries have been shortened.
    """
    released = ROOT / "tests/released"
    save(assay.folder / "policy.json", {"allow": {"simulated": True, "injected": True}})
    assert assay("baseline", released / "stack-fails.json", "--out", "base.json").returncode == 0
    assert gate(assay, released / "stack-fails.json").returncode == 0
    (entry,) = json.loads((assay.folder / "g/gate.json").read_text())["reports"]
    assert (entry["hardware"], entry["software"]) == ("healthy", "known_defects")
    assert assay("baseline", released / "device-fails.json", "--out", "base.json").returncode == 2
