"""Intel's extension, which replaces some of the CPU's kernels."""

import pytest
from foreign import expect_fault_caught, with_plugin


@pytest.fixture
def ipex(assay):
    return with_plugin(assay, "intel_extension_for_pytorch", "cpu")


@pytest.mark.parametrize("level", ["smoke", "standard"])
def test_every_failure_is_a_confirmed_defect(ipex, level):
    reports = ipex("--level", level)
    assert reports.verdict == "pass", reports.text
    assert "aten::cat (CPU)" in reports.json["run"]["replaced_operators"]


def test_an_injected_fault_is_caught(ipex):
    expect_fault_caught(ipex)
