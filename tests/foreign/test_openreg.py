"""PyTorch's OpenReg. ASSAY_PYTHON must have it installed, since no registry has a build."""

import pytest
from foreign import expect_fault_caught, with_plugin


@pytest.fixture
def openreg(assay):
    run = with_plugin(assay, "torch_openreg", "openreg")
    # It has no process group.
    return lambda *options, **more: run("--devices", 1, *options, **more)


@pytest.mark.parametrize("level", ["smoke", "standard"])
def test_every_failure_is_a_confirmed_defect(openreg, level):
    reports = openreg("--level", level)
    assert not reports.json["summary"]["failures"], reports.text
    # All its arithmetic runs on the host, which must not pass for a device's.
    assert reports.json["summary"]["reasons"] == ["openreg:0 passed no case that runs a kernel"]


def test_an_injected_fault_is_caught(openreg):
    expect_fault_caught(openreg)
