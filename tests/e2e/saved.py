"""Real reports, and edited copies that stand for other nodes. PYTEST_DONT_REWRITE"""

import copy
import json
import re
from collections import Counter

import pytest
from conftest import Assay

SIMULATED = {"allow": {"simulated": True}}
FAILURES = {"fail", "flaky", "crash", "timeout"}
_made = {}


def real_report(tmp_path_factory, command, *options):
    """Of `command` on four simulated devices. It is made once."""
    if (command, options) not in _made:
        program = Assay(tmp_path_factory.mktemp("real"))
        # A busy machine can make a simulated device slow. Other tests hold `bench` to its verdict.
        for _ in range(3):
            reports = program.run("--devices", 4, *options, command=command, backend="sim")
            if reports.verdict == "pass":
                break
        assert reports.verdict == "pass", reports.text
        _made[command, options] = reports.json
    return copy.deepcopy(_made[command, options])


@pytest.fixture
def run(tmp_path_factory):
    """It claims to be a whole run at the level `smoke`."""
    filters = (
        "--filter",
        "basics.*",
        "--filter",
        "health.*",
        "--filter",
        "clipping.by_norm/single/*",
    )
    report = real_report(tmp_path_factory, "run", "--level", "smoke", *filters)
    report["run"]["filters"] = report["run"]["plan"]["left_out"] = []
    return report


@pytest.fixture
def bench(tmp_path_factory):
    """Every rate is 100."""
    report = real_report(tmp_path_factory, "bench", "--filter", "gemm/fp32/256", "--filter", "copy")
    for rate in report["benchmarks"]:
        rate |= {"value": 100, "spread": 0.01}
    return report


def edit_cases(report, case_id, **changes):
    for case in report["cases"]:
        if case["id"] == case_id:
            case |= changes
    return report


def restate(report):
    """Makes the summary and the plan of an edited report agree with what it now has."""
    cases, summary = report["cases"], report["summary"]
    suites = {}
    for case in cases:
        suites.setdefault(case["id"].partition(".")[0], []).append(case)
    summary["counts"] = Counter(case["status"] for case in cases)
    summary["suites"] = {name: Counter(c["status"] for c in own) for name, own in suites.items()}
    summary["failures"] = [{"cause": "unknown"} | c for c in cases if c["status"] in FAILURES]
    summary.pop("lengths", None)
    if plan := report["run"].get("plan"):
        plan["suites"] = {name: len({c["id"] for c in own}) for name, own in suites.items()}


def text_on(host, folder):
    """The report.json that assay wrote in `folder`, as if it had run on `host`."""
    text = (folder / "report.json").read_text()
    return re.sub('"host": ".*"', f'"host": "{host}"', text, count=1)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def save(path, content):
    if "summary" in content and "hosts" not in content:
        restate(content)
    return put(path, json.dumps(content))
