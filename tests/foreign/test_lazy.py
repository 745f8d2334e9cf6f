"""PyTorch's lazy TorchScript backend. Every wheel has it, so CI can afford it."""

import pytest
from foreign import computed_on_the_device, expect_fault_caught, with_plugin


@pytest.fixture
def lazy(assay):
    return with_plugin(assay, "torch_lazy", "auto")


def test_it_computes_and_trains(lazy):
    trains = "strategies.follows_single_device/single/32_true/1/mlp/2"
    reports = lazy(
        "--level", "smoke", filters=["basics.*", "operators.mm", "operators.erf/*y", trains]
    )
    assert (reports.verdict, reports.json["run"]["devices"]) == ("pass", ["lazy:0"]), reports.text
    assert "only the processor was checked" in reports.text
    assert reports.statuses()[trains] == "pass"
    assert any(case["id"].startswith("operators.mm/") for case in computed_on_the_device(reports))
    assert "aten::erf" in reports.json["summary"]["host_fallbacks"]


@pytest.mark.parametrize("level", ["smoke", "standard"])
def test_every_failure_is_a_confirmed_defect(lazy, level):
    reports = lazy("--level", level)
    assert (reports.verdict, reports.json["run"]["devices"]) == ("pass", ["lazy:0"]), reports.text
    assert "only the processor was checked" in reports.text
    statuses = reports.statuses()
    assert statuses["training.converges/32_true/relu"] == "pass"
    # A backend without autocast still has the precisions that need none.
    assert statuses["precision.dtype_contract/single/32_true"] == "pass"
    computed = [case["id"] for case in computed_on_the_device(reports)]
    # As many for each device as on XLA.
    assert len(computed) >= 250
    assert any(name.startswith("operators.mul/") and "foreach" in name for name in computed)
    assert "aten::erf" in reports.json["summary"]["host_fallbacks"]


def test_a_missing_operator_is_a_skip_although_its_error_comes_twice(lazy):
    missing = "operators.reduce_all/bf16/trace/self_strided/tail/whole"
    reports = lazy(filters=[missing, "operators.reduce_all/fp32/trace/*"])
    assert (reports.verdict, reports.statuses()[missing]) == ("pass", "skip"), reports.text


def test_an_injected_fault_is_caught(lazy):
    expect_fault_caught(lazy)


def test_it_replays_a_workload(lazy):
    calls = ["workload.convolution*", "workload.mm", "workload.div_", "workload.nll_loss_*"]
    reports = lazy("--workload", "vit", filters=calls)
    assert set(reports.statuses().values()) == {"pass"}, reports.text


def test_the_python_suites_skip_a_device_that_has_no_module_in_torch(lazy):
    reports = lazy(filters=["basics.allocation", "recompute.running_statistics/reentrant"])
    assert reports.verdict == "pass", reports.text
    assert "there is no torch.lazy" in reports.text
