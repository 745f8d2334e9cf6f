"""Measures what recording and replaying a job cost, and how like the job its replayed step is.

workload_figures.py BUILD

Run it with the Python that BUILD is for. That needs Transformers.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GPT2 = [sys.executable, str(ROOT / "tests/jobs/gpt2.py")]
ROUNDS = 5
STEPS = 7
THREADS = len(os.sched_getaffinity(0))


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def steps_of(*command: str) -> tuple[list[float], list[str]]:
    """Every step's seconds, and its loss."""
    lines = [line.split() for line in output_of(*command).splitlines()]
    return [float(words[0]) for words in lines], [words[1] for words in lines]


def summary(ratios: list[float]) -> str:
    low, median, high = statistics.quantiles(ratios, method="inclusive")
    return f"{median:.2f} (quartiles {low:.2f} and {high:.2f})"


def overhead(assay: str, steps: int, *options: str) -> str:
    """Within one process, since processes differ by more than the recorder costs."""
    record = [assay, "record", "--out", "job.workload", "--"]
    times, losses = steps_of(*record, *GPT2, str(steps), *options, "--alternate")
    if losses[:STEPS] != steps_of(*GPT2, str(STEPS), *options)[1]:
        sys.exit("recording changed the losses")
    recorded, plain = times[4::2], times[5::2]
    ratios = [own / other for own, other in zip(recorded, plain, strict=True)]
    return f"{summary(ratios)} times a step of {statistics.median(plain) * 1e3:.0f} ms"


def resident_bytes(root: int) -> int:
    """The proportional set sizes of a process and of its descendants."""
    try:
        rollup = Path(f"/proc/{root}/smaps_rollup").read_text().split()
        tasks = list(Path(f"/proc/{root}/task").glob("*/children"))
        children = [int(word) for task in tasks for word in task.read_text().split()]
        return 1024 * int(rollup[rollup.index("Pss:") + 1]) + sum(map(resident_bytes, children))
    except (OSError, ValueError):
        return 0


def check(assay: str) -> str:
    start, peak = time.monotonic(), 0
    command = [assay, "run", "--backend", "cpu", "--workload", "job.workload", "--format", "brief"]
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.05)
    return f"{time.monotonic() - start:.1f} s and {peak / 2**30:.2f} GiB"


def likeness(assay: str) -> str:
    bench = [assay, "bench", "--backend", "cpu", "--workload", "job.workload", "--json"]
    ratios = []
    for _ in range(ROUNDS):
        real = float(output_of(*GPT2, str(STEPS), "--profile").split()[-1])
        report = json.loads(output_of(*bench, f"--threads={THREADS}", "--filter=workload.step"))
        ratios.append(1 / report["benchmarks"][0]["value"] / real)
    return f"{summary(ratios)} times the operator time that PyTorch's profiler sees"


if __name__ == "__main__":
    program = str(Path(sys.argv[1]).resolve() / "bin/assay")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print("A recorded step of a narrow GPT-2:", overhead(program, 400, "--narrow"))
        print("A recorded step of GPT-2:", overhead(program, 40))
        print("Its check:", check(program))
        print("Its replayed step:", likeness(program))
