"""Every fault against every suite: `make test-long`."""

import subprocess

import pytest
from conftest import BIN

LISTING = subprocess.check_output([BIN / "assay", "selftest", "--list"], text=True)
FAULTS = [line.split()[0] for line in LISTING.splitlines()]
# It hits the 40th product of a process, which among all suites belongs to some other case.
ONCE_IN_A_PROCESS = "training.rare_bit_flip"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_caught_by_its_own_suite_and_misplaced_by_none(assay, fault):
    done = assay("selftest", "--backend", "cpu", "--all", "--filter", fault)
    assert done.returncode == 0, done.stdout + done.stderr
    catches = done.stdout.partition("caught by")[2]
    assert catches
    assert f" {fault.split('.')[0]}." in catches or fault == ONCE_IN_A_PROCESS
