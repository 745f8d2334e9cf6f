#!/usr/bin/env python3
"""Runs the first release and this checkout on that release's case ids, in turns.

    ci/speed.py [--build FOLDER] [--rounds N]

Both are built for the same LibTorch, which PYTHON or LIBTORCH chooses as for `make build`. Prints
the processor time of each, and exits 1 if this checkout needs more than half.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "6a3df0c"
TARGET = 0.5


def build_release(folder: Path) -> Path:
    source = folder / "source"
    if not source.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        source.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return build(source, folder / "build")


def build(source: Path, folder: Path) -> Path:
    subprocess.run(["make", "build", f"BUILD={folder}"], cwd=source, stdout=sys.stderr, check=True)
    return folder / "bin/assay"


def run(assay: Path, ids: list[str]) -> tuple[float, float, dict[str, bool]]:
    """The processor time of all its processes, the wall-clock time, and whether each id ran."""
    with tempfile.TemporaryDirectory() as out:
        command = [str(assay), "run", "--backend=cpu", f"--out={out}", "--format=brief"]
        start, before = time.monotonic(), os.times()
        done = subprocess.run([*command, *(f"--filter={id}" for id in ids)], stdout=sys.stderr)
        after, wall = os.times(), time.monotonic() - start
        if done.returncode not in (0, 1):
            sys.exit(f"speed: {assay} did not finish its run")
        cases = json.loads(Path(out, "report.json").read_text())["cases"]
    used = sum(after[2:4]) - sum(before[2:4])
    return used, wall, {case["id"]: case["status"] != "skip" for case in cases}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="this checkout's folder")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    current = build(ROOT, options.build.resolve())
    released = build_release(ROOT / "build/released")

    ratios = []
    for _ in range(options.rounds):
        theirs, their_wall, ran = run(released, [])
        ours, our_wall, runs = run(current, list(ran))
        if lost := [id for id in ran if ran[id] and not runs.get(id)]:
            sys.exit(f"speed: {len(lost)} cases no longer run, such as {lost[0]}")
        ratios.append(ours / theirs)
        print(
            f"{len(ran)} ids: {RELEASE} {theirs:.1f} s ({their_wall:.1f} s on the clock), "
            f"now {ours:.1f} s ({our_wall:.1f} s), ratio {ratios[-1]:.3f}",
            flush=True,
        )
    median = statistics.median(ratios)
    print(f"median ratio {median:.3f}, target {TARGET}")
    return int(median > TARGET)


if __name__ == "__main__":
    sys.exit(main())
