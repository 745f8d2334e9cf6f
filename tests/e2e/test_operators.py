"""The operators suite is complete, and tells the precisions apart."""

import json

import pytest
from conftest import backend_of


def test_every_operator_of_the_fixture_models_has_a_case(assay):
    assay.env["ASSAY_WORKER"] = str(assay.bin / "assay-trace-worker")
    reports = assay.run(filters=["trace.*"])
    complete = reports.case("trace.models_are_covered/nothing")
    assert complete["status"] == "pass", complete["message"]
    assert (
        "aten::native_layer_norm" in reports.case("trace.models_are_covered/layer_norm")["message"]
    )


def test_tf32_has_its_own_bound_and_fp32_does_not_share_it(assay):
    ids = [f"operators.bmm/{dtype}/plain/contiguous/tail/ordinary" for dtype in ("tf32", "fp32")]
    options = ["--devices", 1, "--inject", "operators.product_reads_ten_bits"]
    reports = assay.run(*options, backend="sim", filters=ids)
    assert [reports.case(name)["status"] for name in ids] == ["pass", "fail"]
    assert reports.case(ids[0])["injected"]
    sim = backend_of(reports.json, "sim")
    assert sim["settings"]["tf32_products"] == "off"


def test_production_shapes_are_for_accelerators_and_their_code_runs_anywhere(assay):
    ids = [
        f"operators.linear/fp32/plain/contiguous/{size}/whole" for size in ("large", "production")
    ]
    reports = assay.run(filters=ids)
    assert [reports.case(name)["status"] for name in ids] == ["pass", "skip"]


def test_core_aten_is_covered_whole(assay):
    done = assay("list", "--coverage", "--json", "--backend", "cpu")
    operators = json.loads(done.stdout)
    core = [entry for entry in operators if entry["core"]]
    assert len(core) > 180
    assert [entry["name"] for entry in core if not entry["cases"]] == []
    assert {"name": "aten::q_scale", "core": False, "cases": []} in operators


def test_coverage_is_that_of_the_selected_cases(assay):
    done = assay("list", "--coverage", "--backend", "cpu", "--filter", "operators.acos")
    rows = {line.split()[0]: line.split()[1:] for line in done.stdout.splitlines() if line}
    assert rows["aten::acos"] == ["core", "operators.acos"]
    assert rows["aten::asin"] == ["core", "not", "covered"]


def test_reported_defects_are_found(assay):
    expected = {
        "scatter_reduce/fp32/prod_short_index/*": "scatter_reduce_broadcasts_a_short_index",
        "det/fp32/singular/*": "singular_determinant_has_no_gradient",
        "resize_gradient/nearest1d": "resize_gradient_ignores_scale_factor",
        "layer_norm_of_constant_rows/fp32/1": "layer_norm_cancels_in_constant_rows",
    }
    reports = assay.run(filters=["operators." + pattern for pattern in expected])
    assert {case["defect"] for case in reports.cases if "defect" in case} == {*expected.values()}
    assert reports.verdict == "pass"


def test_a_hazard_is_listed_apart_and_fails_nothing(assay):
    reports = assay.run("--strict", filters=["clipping.overflowing_squares"])
    assert reports.verdict == "pass"
    (hazard,) = {case["hazard"] for case in reports.cases}
    assert "sets every gradient to 0" in hazard
    assert reports.text.count(hazard) == 1
    assert reports.text.index("Hazards") < reports.text.index(hazard)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ([], 2, "needs the id of a case"),
        (["operators.gelu"], 2, "is not the id of one case"),
        (["operators.gleu/fp32"], 2, "matches no case"),
        (["operators.native_dropout/fp32"], 3, "a script cannot make the checks"),
        (["basics.allocate"], 2, "operators, optimizers, collectives or a workload"),
        (["operators.linear/fp32/plain/contiguous/production/whole"], 3, "cannot run here"),
    ],
)
def test_repro_says_why_it_has_no_script(assay, arguments, code, words):
    done = assay("repro", "--backend", "cpu", *arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr
