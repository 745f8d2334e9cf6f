"""Checks that includes point one way between folders, and that no type is defined twice.

layers.py [ROOT]
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# In each list, a folder may include those before it. A folder holds its subfolders.
SHARED = [
    "harness/include",
    "reports/base",
    "reports/model",
    "harness/protocol",
    "harness/platform",
    "harness/workload",
]
REPORTS = [
    "reports/base",
    "reports/model",
    "reports/analysis",
    "reports/formats/viewer",
    "reports/formats",
    "reports/baseline",
    "reports/policy",
    "reports/compare",
    "reports/evidence",
    "reports/fleet",
]
SUPERVISOR = [
    *REPORTS,
    "harness/protocol",
    "harness/platform",
    "harness/workload",
    "harness/supervisor/process",
    "harness/supervisor/schedule",
    "harness/supervisor/session",
    "harness/supervisor/cluster",
    "harness/supervisor/commands",
]
WORKER = [
    *SHARED,
    "harness/torch/compat",
    "harness/oracle",
    "harness/torch/dispatch",
    "harness/torch/distributed",
    "harness/torch/python",
    "harness/torch/backends",
    "harness/torch/training",
    "harness/worker/api",
]
ORDERS = [
    SUPERVISOR,
    ["harness/package"],
    [*WORKER, "harness/worker/server"],
    [*WORKER[: WORKER.index("harness/torch/distributed")], "harness/recorder"],
    [*WORKER, "harness/selftest/sim"],
    [*WORKER, "harness/selftest/faults"],
    [
        *WORKER,
        "fixtures/axes",
        "fixtures/models",
        "fixtures/checks",
        "fixtures/operators",
        "fixtures/workloads",
        "suites",
    ],
]


def layer_of(path: str) -> str | None:
    holders = [folder for order in ORDERS for folder in order if path.startswith(folder + "/")]
    return max(holders, key=len, default=None)


def may_include(source: str, header: str) -> bool:
    own, other = layer_of(source), layer_of(header)
    if own == other == "suites":
        return Path(source).parent == Path(header).parent
    # A folder that both programs share must keep to what both have.
    return all(other in order[: order.index(own) + 1] for order in ORDERS if own in order)


def problems(root: Path) -> Iterator[str]:
    definitions = defaultdict(set)
    for top in ("reports", "harness", "fixtures", "suites"):
        for path in sorted((root / top).rglob("*")):
            if path.suffix not in (".h", ".cpp", ".py"):
                continue
            name, text = str(path.relative_to(root)), path.read_text()
            if layer_of(name) is None:
                yield f"{name}: its folder is not among the layers in ci/layers.py"
                continue
            included = re.findall(r'^#include "(.+)"', text, re.MULTILINE)
            imported = re.findall(r"^from assay\.(\S+) import", text, re.MULTILINE)
            for header in [*included, *(module.replace(".", "/") + ".py" for module in imported)]:
                if not may_include(name, header):
                    yield f"{name}: {layer_of(name)} may not include {header}"
            shared = re.sub(r"(?ms)^namespace \{$.*?^\}  // namespace$", "", text)
            space = re.search(r"^namespace (assay\S*) \{", shared, re.MULTILINE)
            types = r"^(?:struct|class|enum class) (?:\[\[\w+\]\] )?(\w+)(?: final)? [:{]"
            for defined in re.findall(types, shared, re.MULTILINE):
                definitions[f"{space[1] if space else ''}::{defined}"].add(name)
    for defined, files in definitions.items():
        if len(files) > 1:
            yield f"{defined} is defined in {' and '.join(sorted(files))}"


if __name__ == "__main__":
    found = list(problems(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent))
    sys.exit("\n".join(found) or 0)
