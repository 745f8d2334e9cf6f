"""Like devices share inputs, references and comparisons, and no result may show it."""

import pytest

CASES = [
    "operators.gelu/*/small/*",
    "operators.batch_norm/*/small/*",
    "operators.where/*/nan_around",
]


def outcomes(reports, device):
    return {
        case["id"]: (case["status"], case["checks"], case["margin"])
        for case in reports.cases
        if case["devices"] == [device]
    }


@pytest.mark.parametrize("jobs", [1, 3])
def test_every_device_has_the_results_of_one_that_shares_nothing(assay, jobs):
    """With one job, a spare core computes the references ahead. Beside 256, none is spare."""
    alone = assay.run("--devices", 1, "--jobs", 256, backend="sim", filters=CASES)
    shared = assay.run("--devices", 3, "--jobs", jobs, backend="sim", filters=CASES)
    assert len(outcomes(alone, "sim:0")) > 50
    for index in range(3):
        assert outcomes(shared, f"sim:{index}") == outcomes(alone, "sim:0")


@pytest.mark.parametrize("devices", ["5,0,1", "0,1,5"])
def test_a_bad_device_neither_gives_nor_takes_a_verdict(assay, devices):
    fault = ["--inject", "operators.tf32_product_reads_five_bits"]
    options = ["--devices", devices, "--jobs", 1, *fault]
    reports = assay.run(*options, backend="sim", filters=["operators.mm/fp32/*/fast"])
    failed = [case for case in reports.cases if case["status"] not in ("pass", "skip", "known")]
    assert {(case["status"], *case["devices"]) for case in failed} == {("fail", "sim:5")}
