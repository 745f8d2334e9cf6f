#!/usr/bin/env python3
"""Writes suites/priorities.txt: the cases that catch the most of the self-test's faults per second.

    ci/priorities.py BUILD

It runs `standard` for each case's time, and then each fault against all the cases that are meant
to catch it. BUILD must have a Python with Lightning. Build again afterwards.
"""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# Further cases for one fault also catch faults that are like it. Each is worth less than the last.
WORTH_OF_CATCHES = [1, 0.1, 0.01]
# A case takes about this long to hand out and to report, and shorter times are mostly noise.
LEAST_SECONDS = 0.001
LONGEST_IN_SMOKE = 0.05
HEADING = """\
# Written by ci/priorities.py. The cases that catch the most of the self-test's faults for their
# time, the best first. Those marked `smoke` also belong to that level.
"""


def cases_in(report: Path) -> list[dict[str, Any]]:
    return list(json.loads(report.read_text())["cases"])


def is_caught_alone(case: dict[str, Any]) -> bool:
    """A failure that needs earlier cases says nothing of the case in another order."""
    is_catch = case["status"] == "fail" and case.get("injected") and case.get("repeatable")
    return bool(is_catch) and case["reproduce"].count("--filter") == 1


def choose(catches: dict[str, set[str]], seconds: dict[str, float]) -> list[tuple[str, bool]]:
    """Each case in turn, and whether it is the first to catch some fault."""
    times_caught: Counter[str] = Counter()

    def worth(id: str) -> float:
        counts = (times_caught[fault] for fault in catches[id])
        gain = sum(WORTH_OF_CATCHES[count] for count in counts if count < len(WORTH_OF_CATCHES))
        return gain / (seconds[id] + LEAST_SECONDS)

    chosen = []
    left = sorted(catches)
    while left := [id for id in left if worth(id) > 0]:
        best = max(left, key=worth)
        left.remove(best)
        chosen.append((best, any(times_caught[fault] == 0 for fault in catches[best])))
        times_caught.update(catches[best])
    return chosen


def write(out: Path) -> None:
    # A case that meets a known defect shows nothing more.
    clean = cases_in(out / "clean/report.json")
    seconds = {case["id"]: case["seconds"] for case in clean if case["status"] == "pass"}
    catches = defaultdict(set)
    for report in (out / "faults").glob("*/report.json"):
        for case in cases_in(report):
            if case["id"] in seconds and is_caught_alone(case):
                catches[case["id"]].add(report.parent.name)
    python_suites = {file.parent.name for file in ROOT.glob("suites/*/*.py")}
    in_python = {id for id in seconds if id.split(".")[0] in python_suites}
    lines = [
        f"{id} smoke" if is_first and seconds[id] < LONGEST_IN_SMOKE and id not in in_python else id
        for id, is_first in choose(catches, seconds)
    ]
    (ROOT / "suites/priorities.txt").write_text(HEADING + "".join(f"{line}\n" for line in lines))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    assay, out = f"{sys.argv[1]}/bin/assay", Path(sys.argv[1], "priorities")
    subprocess.run([assay, "run", "--backend=cpu", f"--out={out}/clean"], check=True)
    faults = [assay, "selftest", "--backend=cpu", "--to-the-end", f"--out={out}/faults"]
    # Their cases are not those of `standard`.
    apart = ["--exclude=bench.*", "--exclude=burn.*", "--exclude=*workload*"]
    subprocess.run([*faults, *apart], check=True)
    write(out)


if __name__ == "__main__":
    main()
