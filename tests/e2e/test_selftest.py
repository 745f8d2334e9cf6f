"""Injected faults turn a run red, and the self-test says so only when they do."""

import pytest
from conftest import ROOT

FAULT = "optimizers.fused_adam_ignores_maximize"


def test_every_fault_of_the_suites_is_caught(assay):
    """test_bench_and_burn.py has the others, which need the machine to themselves."""
    of_suites = ["--exclude", "bench.*", "--exclude", "burn.*"]
    done = assay("selftest", "--backend", "cpu", *of_suites)
    assert done.returncode == 0, done.stdout + done.stderr
    faults = assay("selftest", "--list", *of_suites).stdout.splitlines()
    assert done.stdout.count("caught by") == len(faults)
    faults = assay("selftest", "--list").stdout.splitlines()
    assert f"{len(faults)} injected faults" in " ".join((ROOT / "README.md").read_text().split())
    listed = assay("list", "--backend", "cpu", "--level", "smoke").stdout.splitlines()
    for suite in {line.split(".")[0] for line in listed}:
        assert f"caught by {suite}." in done.stdout


def test_a_fault_that_is_not_caught_fails_the_selftest(assay):
    """The smoke level trains no model with a softmax."""
    fault = "training.softmax_gradient_is_off"
    done = assay("selftest", "--backend", "cpu", "--level", "smoke", "--filter", fault)
    assert done.returncode == 1
    assert "FAIL: 0 of 1 fault caught" in done.stdout


def test_a_fault_whose_cases_are_beyond_the_level_is_missed(assay):
    faults = ["--filter", "operators.normal_*", "--filter", FAULT]
    done = assay("selftest", "--backend", "cpu", "--level", "smoke", *faults)
    assert done.returncode == 1
    assert "ESCAPED: this level has none of its cases" in done.stdout
    assert f"{FAULT} " in done.stdout


def test_a_fault_that_cannot_strike_one_device_is_not_applicable_and_proves_nothing(assay):
    """With one rank, the root cannot be the wrong one, and nothing can be received."""
    lone = ["selftest", "--backend", "sim", "--devices", 1]
    faults = ["--filter=collectives.broadcast_ignores_root", "--filter=collectives.receive_is_lost"]
    done = assay(*lone, *faults)
    assert done.returncode == 3
    assert "not applicable: with fewer than 2 ranks" in done.stdout
    assert "not applicable: none of its cases can run. Requires: [devices>=2" in done.stdout
    done = assay(*lone, *faults, "--filter", FAULT)
    assert done.returncode == 0
    assert "PASS: 1 of 1 fault caught; 2 not applicable" in done.stdout


@pytest.mark.parametrize("backend", ["sim", "sim_hpu"])
def test_the_new_memory_of_a_simulated_device_is_dirty(assay, backend):
    fault = "operators.kernel_reads_unwritten_memory"
    done = assay("selftest", "--backend", backend, "--devices", 1, "--filter", fault)
    assert "PASS: 1 of 1 fault caught" in done.stdout


def test_an_injected_run_is_red_and_says_why(assay):
    reports = assay.run("--inject", FAULT, filters=["optimizers.update/adam/fused/fp32/*"])
    assert reports.json["run"]["injected"] == FAULT
    assert f"FAIL (INJECTED fault {FAULT})" in reports.text
    assert FAULT in reports.html
    failure = next(case for case in reports.cases if case["status"] == "fail")
    assert assay.shell(failure["reproduce"]).returncode == 1


def test_a_fault_that_never_strikes_is_no_pass(assay):
    assert assay.run("--inject", FAULT, filters=["basics.*"]).verdict == "incomplete"


def test_an_unknown_fault_is_bad_input(assay):
    done = assay("run", "--inject", FAULT[:-1])
    assert done.returncode == 2
    assert f"did you mean {FAULT}?" in done.stderr
