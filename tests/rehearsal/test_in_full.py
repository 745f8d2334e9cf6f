"""What takes too long for CI: whole levels on rehearsed GPUs, and the acceptance script."""

import json
import tarfile

import pytest
from conftest import BIN
from rehearsed import PYTHON, rehearse, reports_of


@pytest.mark.parametrize(
    ("posing", "level"),
    [("--gpus 2", "standard"), ("--gpus 8", "smoke"), ("--gpu consumer", "standard")],
)
def test_a_level_passes(assay, posing, level):
    reports = reports_of(assay, posing, "run", "--level", level)
    assert reports.verdict == "pass", reports.text


def test_the_acceptance_script_runs_whole(assay):
    folder = BIN.parent / "gpu-acceptance"
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 50 << 20
    done = rehearse(assay, "--gpus 1", PYTHON, folder / "acceptance.py")
    assert done.returncode == 0, done.stdout + done.stderr
    with tarfile.open(assay.folder / "assay-acceptance/assay-acceptance.tar.gz") as archive:
        steps = json.load(archive.extractfile("assay-acceptance/steps.json"))
        assert "assay-acceptance/burn/report.json" in archive.getnames()
    assert list(steps)[:6] == ["probe", "smoke", "standard", "python", "compile", "selftest-1"]
