"""What the tests of foreign backends share. ASSAY_PYTHON has the vendor's package."""

import os
from pathlib import Path


def with_plugin(assay, module, backend, **env):
    """A function that runs assay with the module."""
    path = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    own = {"ASSAY_PYTHON": os.environ["ASSAY_PYTHON"], "PYTHONPATH": ":".join(path)}
    assay.env |= own | env
    plugin = ["--plugin", f"python:{module}"]
    return lambda *options, **more: assay.run(*plugin, *options, backend=backend, **more)


def computed_on_the_device(reports):
    return [
        case
        for case in reports.cases
        if (case["kind"], case["status"]) == ("compute", "pass") and "host_fallbacks" not in case
    ]


def expect_fault_caught(run):
    fault, cases = (
        "operators.gelu_is_always_tanh",
        "operators.gelu/fp32/erf/contiguous/tail/ordinary",
    )
    assert run(filters=[cases]).verdict == "pass"
    reports = run("--inject", fault, filters=[cases])
    assert reports.verdict == "fail", reports.text
    assert all(case["injected"] for case in reports.cases if case["status"] == "fail")
