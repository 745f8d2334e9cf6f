"""The source keeps to its layers, and the check of that can fail."""

import subprocess
import sys

import pytest
from conftest import ROOT


def check(root):
    command = [sys.executable, ROOT / "ci/layers.py", root]
    return subprocess.run(command, capture_output=True, text=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_the_source_keeps_to_its_layers():
    done = check(ROOT)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("reports/model/a.h", "reports/analysis/verdict.h"),
        ("reports/formats/viewer/a.h", "reports/formats/html.h"),
        ("harness/oracle/a.h", "harness/torch/training/optimizer.h"),
        ("harness/platform/a.h", "reports/policy/policy.h"),
        ("harness/supervisor/session/a.h", "harness/torch/compat/aten.h"),
        ("harness/worker/api/a.h", "harness/supervisor/process/process.h"),
        ("suites/bench/a.cpp", "suites/burn/load.h"),
        ("suites/bench/a.cpp", "harness/selftest/sim/sim.h"),
        ("harness/new/a.h", "reports/base/text.h"),
    ],
)
def test_an_include_that_points_the_other_way_is_named(tmp_path, source, header):
    write(tmp_path / source, f'#include "{header}"\n')
    done = check(tmp_path)
    assert done.returncode == 1
    assert source in done.stderr


def test_a_type_with_two_definitions_is_named(tmp_path):
    write(tmp_path / "reports/base/a.h", "namespace assay {\nstruct Stage {\n};\n}\n")
    write(tmp_path / "harness/oracle/b.h", "namespace assay {\nenum class Stage : int {};\n}\n")
    assert "assay::Stage is defined in" in check(tmp_path).stderr
