"""The scripts of `assay repro` fail where the defect is, and pass on its control."""

import runpy
import subprocess
import sys

import pytest


def script_of(assay, case_id, *options):
    done = assay("repro", "--backend", "cpu", *options, case_id)
    assert done.returncode == 0, done.stderr
    assert "assay" not in done.stdout
    path = assay.folder / "script.py"
    path.write_text(done.stdout)
    return path


def exit_code_of(script):
    with pytest.raises(SystemExit) as ending:
        runpy.run_path(str(script), run_name="__main__")
    return ending.value.code


@pytest.mark.parametrize(
    ("pattern", "trigger", "control", "check"),
    [
        (
            "operators.det/fp32/{}/contiguous/two/ordinary",
            "singular",
            "regular",
            "gradient of self",
        ),
        ("operators.gelu/fp32/erf/{}/small/ordinary/out", "out_gapped", "self_gapped", "output"),
        ("operators.resize_gradient/{}", "nearest1d", "linear1d", "gradient at a multiple"),
        (
            "operators.model_attention/fp32/{}/all_heads_inner/head256_gqa1_length64/ordinary",
            "zero_scale",
            "small_scale",
            "output by flash",
        ),
        (
            "operators.{}/contiguous/small/ordinary/second_derivative",
            "weight_norm/fp64/first",
            "gate/fp64/glu",
            "second derivative by v",
        ),
        (
            "optimizers.update/adam/fused/fp32/default/tail/{}/early",
            "gradient_transposed",
            "contiguous",
            "exp_avg",
        ),
    ],
)
def test_one_process(assay, capsys, pattern, trigger, control, check):
    assert exit_code_of(script_of(assay, pattern.format(trigger))) == 1
    assert f"WRONG {check}" in capsys.readouterr().out
    assert exit_code_of(script_of(assay, pattern.format(control))) == 0


@pytest.mark.parametrize(("layout", "fails"), [("strided", True), ("contiguous", False)])
def test_a_collective(assay, layout, fails):
    script = script_of(assay, f"collectives.all_reduce/sum/fp32/small/{layout}/2")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, "WRONG" in done.stdout) == (int(fails), fails), done.stderr
