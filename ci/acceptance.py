"""Runs all of assay on this machine's GPUs, in short steps, and packs the reports.

Run it with the Python whose torch this assay was built for. It needs no network.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ASSAY = str(HERE / "bin/assay")
ARCHIVE = "assay-acceptance.tar.gz"

# With the time that a step gets to write its report, this stays under 9 minutes.
STEP_SECONDS = 520
ENDING_SECONDS = 15
# Each fault costs several contexts and communicators.
FAULTS_PER_STEP = 14
BURN_SECONDS = 60
# They would not fit in one step with the others.
PYTHON_SUITES = [
    "compile",
    "recompute",
    "sharding",
    "tensor_parallel",
    "pipeline",
    "checkpoint",
    "lightning",
]
WORKLOADS = ["llama", "moe", "vit", "resnet"]
OUTCOMES = {0: "pass", 1: "fail", 2: "bad input"}
INCOMPLETE = "incomplete"


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]


def selftest_filters() -> list[list[str]]:
    """Without the faults of simulated devices, which say nothing about this machine."""
    done = subprocess.run([ASSAY, "selftest", "--list"], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stderr, end="", file=sys.stderr)
        sys.exit(done.returncode)
    filters = [
        f"--filter={line.split()[0]}" for line in done.stdout.splitlines() if " on sim:" not in line
    ]
    return [filters[i : i + FAULTS_PER_STEP] for i in range(0, len(filters), FAULTS_PER_STEP)]


def plan(out: Path, backend: str, devices: str) -> list[Step]:
    """The most telling come first."""
    hardware = ["--backend", backend, "--devices", devices]

    def assay(name: str, *words: str) -> Step:
        return Step(name, [ASSAY, *words, *hardware, "--out", str(out / name)])

    return [
        Step("probe", [ASSAY, "probe", *hardware]),
        assay("smoke", "run", "--level", "smoke"),
        assay("standard", "run", *(f"--exclude={suite}.*" for suite in PYTHON_SUITES)),
        assay("python", "run", *(f"--filter={suite}.*" for suite in PYTHON_SUITES[1:])),
        assay("compile", "run", "--filter=compile.*"),
        *(assay(f"workload-{name}", "run", f"--workload={name}") for name in WORKLOADS),
        *(
            assay(f"selftest-{number}", "selftest", *filters)
            for number, filters in enumerate(selftest_filters(), 1)
        ),
        assay("bench", "bench"),
        Step("pytorch", [sys.executable, str(HERE / "bare_loop.py"), ASSAY, backend, "--show"]),
        assay("burn", "burn", "--duration", str(BURN_SECONDS)),
    ]


def run(step: Step, log: Path) -> str:
    """Returns its outcome. A step that runs out of time still reports what it has done."""
    with (
        log.open("w") as output,
        subprocess.Popen(step.command, stdout=output, stderr=subprocess.STDOUT) as process,
    ):
        for seconds, end in (STEP_SECONDS, process.terminate), (ENDING_SECONDS, process.kill):
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                end()
    return OUTCOMES.get(process.returncode, INCOMPLETE)


def record(out: Path, name: str, outcome: str, seconds: float) -> None:
    """Adds to what earlier calls have left, so that the steps can run one at a time."""
    summary = out / "steps.json"
    steps = json.loads(summary.read_text()) if summary.exists() else {}
    steps[name] = {"outcome": outcome, "seconds": round(seconds, 1)}
    summary.write_text(json.dumps(steps, indent=2) + "\n")
    with tarfile.open(out / ARCHIVE, "w:gz") as archive:
        for path in [summary, *(p for step in steps for p in (out / step, out / f"{step}.log"))]:
            if path.exists():
                archive.add(path, f"assay-acceptance/{path.name}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help="default: all of them")
    parser.add_argument("--list", action="store_true", help="only name the steps")
    parser.add_argument("--out", type=Path, default=Path("assay-acceptance"), metavar="DIR")
    parser.add_argument("--backend", default="cuda", metavar="NAME")
    parser.add_argument("--devices", default="auto", metavar="SPEC")
    options = parser.parse_args()
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        parser.error(f"{sys.executable} has no torch")
    os.environ["ASSAY_LIBTORCH"] = str(Path(torch.origin).parent)

    os.environ["ASSAY_PYTHON"] = sys.executable

    steps = plan(options.out, options.backend, options.devices)
    names = [step.name for step in steps]
    known = {*names, "selftest"}
    if unknown := [name for name in options.steps if name not in known]:
        parser.error(f"there is no step {unknown[0]}; there are {', '.join(names)}")
    if options.list:
        print(*names, sep="\n")
        return 0
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make --out {options.out}: {error.strerror}")

    outcomes = set()
    for step in steps:
        if options.steps and {step.name, step.name.split("-")[0]}.isdisjoint(options.steps):
            continue
        log = options.out / f"{step.name}.log"
        start = time.monotonic()
        outcome = run(step, log)
        seconds = time.monotonic() - start
        record(options.out, step.name, outcome, seconds)
        outcomes.add(outcome)
        print(f"{step.name:<12} {outcome:<10} {seconds:5.0f} s  {log}", flush=True)
        if step.name == "probe" and outcome != "pass":
            print(log.read_text(errors="replace"), end="")
            break
    print(f"Reports: {options.out / ARCHIVE}")
    return 0 if outcomes == {"pass"} else 1 if "fail" in outcomes else 3


if __name__ == "__main__":
    sys.exit(main())
