#!/usr/bin/env python3
"""Builds assay against each supported LibTorch release, runs it, and tabulates the defects.

    ci/matrix.py [--built RELEASE=FOLDER]... [RELEASE]...

Prints the table of docs/known-defects.md. Exits 1 if a release fails `standard`, or has a defect
that the list does not give it. Needs micromamba, mamba or conda, and about 15 GB under build/.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DEFECTS: list[dict[str, Any]] = [
    defect
    for defect in json.loads((ROOT / "suites/defects/known-defects.json").read_text())
    if {"cpu", "*"} & {*defect["backends"]}
]
FOR_SUITES = ["lightning", "numpy"]
# PyPI's wheels are CUDA builds.
RELEASES = {
    "2.8": ("conda", "libtorch=2.8.*=cpu*"),
    "2.10": ("conda", "pytorch=2.10.*=cpu*"),
    "2.11": ("pypi", "torch==2.11.0"),
    "2.14": ("conda", "pytorch=2.14.1=cpu*"),
    "newest": ("pypi", "torch"),
}


def call(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)


def build(release: str) -> Path:
    channel, package = RELEASES[release]
    folder = ROOT / "build/matrix" / release
    prefix = folder / "torch"
    if channel == "pypi":
        call(sys.executable, "-m", "venv", prefix)
        call(
            prefix / "bin/pip",
            "install",
            "--quiet",
            "--no-compile",
            "--upgrade",
            package,
            *FOR_SUITES,
        )
        choice = f"PYTHON={prefix}/bin/python"
    else:
        conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if conda is None:
            sys.exit("matrix: put micromamba, mamba or conda on the PATH")
        if not (prefix / "lib/libtorch_cpu.so").exists():
            source = ["--override-channels", "--channel", "conda-forge"]
            call(
                conda,
                "create",
                "--yes",
                "--quiet",
                *source,
                "--prefix",
                prefix,
                package,
                *FOR_SUITES * package.startswith("pytorch"),
            )
        choice = f"LIBTORCH={prefix}"
    call("make", "build", f"BUILD={folder}", choice)
    return folder


def run(folder: Path, name: str, *options: str) -> dict[str, Any]:
    out = folder / name
    command = [folder / "bin/assay", "run", "--backend", "cpu", "--out", out]
    done = subprocess.run(
        [*map(str, command), *options], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1):
        sys.exit(f"matrix: {folder}: {done.stdout}{done.stderr}")
    report: dict[str, Any] = json.loads((out / "report.json").read_text())
    return report


def defects_of(folder: Path) -> dict[str, str]:
    """By the reproductions alone: `yes`, `no`, `?` if the control fails, or nothing if it skips."""
    ids = [defect[role] for defect in DEFECTS for role in ("trigger", "control")]
    cases = run(folder, "reproductions", "--threads=2", *(f"--filter={name}" for name in ids))[
        "cases"
    ]
    passed = {case["id"] for case in cases if case["status"] == "pass"}
    skipped = {case["id"] for case in cases if case["status"] == "skip"}
    return {
        defect["id"]: ""
        if defect["control"] in skipped
        else "?"
        if defect["control"] not in passed
        else "no"
        if defect["trigger"] in passed
        else "yes"
        for defect in DEFECTS
    }


def complaints(report: dict[str, Any], found: dict[str, str]) -> list[str]:
    lines = [f"{failure['id']} is not explained" for failure in report["summary"]["failures"]]
    listed = {defect["id"]: defect["present"] for defect in report["defects"]}
    for defect in DEFECTS:
        name = defect["id"]
        if listed.get(name) is False:
            lines.append(f"{name} is listed, but absent")
        elif found[name] == "yes" and not lists(defect, report["machine"]["torch"]["version"]):
            lines.append(f"{name} is present, but not listed")
    return lines


def lists(defect: dict[str, Any], version: str) -> bool:
    def key(text: str) -> list[int]:
        return [int(part) for part in text.split(".")[:2]]

    return key(defect["min_torch"]) <= key(version) < key(defect.get("max_torch", "999.0"))


def table(found: dict[str, dict[str, str]]) -> str:
    rows = [["Defect", *found, "Who is affected"], ["---"] * (len(found) + 2)]
    for defect in DEFECTS:
        name = f"`{defect['id']}`"
        title = f"[{name}]({defect['link']})" if "link" in defect else name
        rows.append(
            [title, *(column[defect["id"]] for column in found.values()), defect["affects"]]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("releases", nargs="*", metavar="RELEASE", help=", ".join(RELEASES))
    parser.add_argument(
        "--built",
        action="append",
        default=[],
        metavar="RELEASE=FOLDER",
        help="use this build as it is",
    )
    arguments = parser.parse_args()
    built = {
        name: Path(folder)
        for name, _, folder in (entry.partition("=") for entry in arguments.built)
    }
    if unknown := {*arguments.releases, *built} - RELEASES.keys():
        parser.error(f"unknown release {', '.join(sorted(unknown))}; one of {', '.join(RELEASES)}")

    found = {}
    clean = True
    for release in arguments.releases or RELEASES:
        folder = built.get(release) or build(release)
        report = run(folder, "standard")
        version = report["machine"]["torch"]["version"]
        found[version] = defects_of(folder)
        print(f"{version}: {report['verdict']}, {report['summary']['counts']}", file=sys.stderr)
        for line in complaints(report, found[version]):
            print(f"{version}: {line}", file=sys.stderr)
            clean = False
    print(table(found))
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
