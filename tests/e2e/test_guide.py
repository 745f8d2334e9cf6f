"""The examples of docs/writing-a-case.md, which the build compiles, do what the page says."""

import pytest


@pytest.fixture
def guide(assay):
    assay.env["ASSAY_WORKER"] = str(assay.bin / "assay-trace-worker")
    return assay


def test_its_cases_and_its_operator_pass(guide):
    families = {"example.doubling", "example.trains", "operators.softshrink"}
    reports = guide.run(filters=families)
    passed = {case["id"].split("/")[0] for case in reports.cases if case["status"] == "pass"}
    assert (reports.verdict, passed) == ("pass", families), reports.text


def test_its_fault_is_caught(guide):
    done = guide("selftest", "--backend", "cpu", "--filter", "operators.softshrink_*")
    assert "caught by operators.softshrink/" in done.stdout
    assert "PASS: 1 of 1 fault caught" in done.stdout
