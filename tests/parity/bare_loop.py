"""assay's benchmarks beside bare loops over the same calls in Python.

Use the Python whose torch that assay was built for. Exits 1 if a figure is more than 2% off.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch

TOLERANCE = 0.02
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def by_assay(assay: str, backend: str, benchmark: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        command = [assay, "bench", "--json", "--out", out, "--backend", backend, "--device", "0"]
        done = subprocess.run([*command, "--filter", benchmark], capture_output=True, check=True)
    return float(json.loads(done.stdout)["benchmarks"][0]["value"])


def choose_sizes(assay: str, backend: str) -> tuple[str, int]:
    """The largest product that assay times on the first device, and the MiB that it copies."""
    done = subprocess.run([assay, "probe", "--json"], capture_output=True, check=False)
    (probed,) = (b for b in json.loads(done.stdout)["backends"] if b["name"] == backend)
    if backend == "cpu" or probed["simulated"]:
        return "gemm/fp32/1024", 4 if probed["simulated"] else 256
    gib = probed["devices"][0]["memory_bytes"] >> 30
    return f"gemm/bf16/{8192 if gib >= 6 else 4096}", 1024 if gib >= 4 else 256


def make_step(benchmark: str, mebibytes: int, backend: str) -> tuple[Callable[[], object], float]:
    """A call, and its work in the benchmark's unit."""
    if benchmark == "copy":
        source, target = (
            torch.empty(mebibytes << 18, dtype=torch.int32, device=backend).random_() for _ in "ab"
        )
        return lambda: target.copy_(source, non_blocking=True), 2e-9 * source.nbytes
    _, dtype, size = benchmark.split("/")
    side = int(size)
    a, b, c = (
        torch.empty(side, side, dtype=DTYPES[dtype], device=backend).uniform_(-1, 1) for _ in "abc"
    )
    return lambda: torch.mm(a, b, out=c), 2e-12 * side**3


def by_loop(benchmark: str, mebibytes: int, backend: str) -> float:
    step, work = make_step(benchmark, mebibytes, backend)

    def seconds_per_step(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            step()
        if backend != "cpu":
            torch.accelerator.synchronize()
        return (time.perf_counter() - start) / steps

    seconds_per_step(3)
    steps = max(1, round(0.05 / seconds_per_step(3)))
    return work / statistics.median(seconds_per_step(steps) for _ in range(9))


def by_loop_in_a_fork(benchmark: str, mebibytes: int, backend: str) -> float:
    """So that this process holds no device while assay runs."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(by_loop, (benchmark, mebibytes, backend))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assay")
    parser.add_argument("backend", nargs="?", default="cpu")
    parser.add_argument("--show", action="store_true", help="print the figures, and judge none")
    parser.add_argument("--rounds", type=int, default=7, help="a noisy machine needs more")
    options = parser.parse_args()
    assay, backend = options.assay, options.backend
    torch.set_num_threads(1)
    product, mebibytes = choose_sizes(assay, backend)
    worst = 0.0
    for benchmark in product, "copy":
        pairs = [
            (by_assay(assay, backend, benchmark), by_loop_in_a_fork(benchmark, mebibytes, backend))
            for _ in range(options.rounds)
        ]
        ours, bare = (statistics.median(figures) for figures in zip(*pairs, strict=True))
        # A machine's speed drifts, so each figure is held against its neighbour in time.
        low, ratio, high = statistics.quantiles(own / other for own, other in pairs)
        print(
            f"{benchmark}: assay {ours:.4g}, bare loop {bare:.4g}, ratio {ratio:.3f} "
            f"(quartiles {low:.3f} and {high:.3f})"
        )
        worst = max(worst, abs(ratio - 1))
    return 1 if worst > TOLERANCE and not options.show else 0


if __name__ == "__main__":
    sys.exit(main())
