"""In CI, a test that would skip for want of a tool fails."""

import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

TEST = """
import pytest
{}
def test_it():
    pytest.skip("needs a tool")
"""


@pytest.mark.parametrize(
    ("setting", "marker", "code"),
    [
        ("", "", 0),
        ("except-wheel", "", 1),
        ("except-wheel", "@pytest.mark.skipif(True, reason='needs a tool')", 1),
        ("except-wheel", "@pytest.mark.wheel", 0),
        ("all", "@pytest.mark.wheel", 1),
    ],
)
def test_a_skip_fails(assay, setting, marker, code):
    (assay.folder / "tests").mkdir()
    (assay.folder / "reports").symlink_to(ROOT / "reports")
    shutil.copy(ROOT / "tests/conftest.py", assay.folder / "tests")
    (assay.folder / "tests/test_it.py").write_text(TEST.format(marker))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-rs", "tests"],
        cwd=assay.folder,
        env=assay.env | {"ASSAY_NO_SKIPS": setting},
        capture_output=True,
        text=True,
    )
    assert done.returncode == code
    assert "needs a tool" in done.stdout
