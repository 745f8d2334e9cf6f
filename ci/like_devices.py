#!/usr/bin/env python3
"""What eight like devices cost the host, beside what one does. The devices are simulated.

    ci/like_devices.py BUILD [OPTION]...

It runs the operators suite, or what the options of `assay run` select. The host's cost is the
processor time of all processes, less that in the operators under test.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path


def run(build: Path, devices: int, options: list[str]) -> tuple[float, float]:
    """The processor time in all, and in the operators."""
    with tempfile.TemporaryDirectory() as name:
        counter, worker = Path(name, "nanoseconds"), Path(name, "worker")
        counter.write_bytes(bytes(8))
        preload = f"LD_PRELOAD={build}/standins/libkernel_timer.so"
        words = ["env", preload, f"KERNEL_TIME_FILE={counter}", f"{build}/bin/assay-worker"]
        worker.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        worker.chmod(0o755)
        command = [f"{build}/bin/assay", "run", "--backend=sim", f"--out={name}", "--format=brief"]
        before = os.times()
        subprocess.run(
            [*command, f"--devices={devices}", f"--jobs={devices}", *options],
            env=os.environ | {"ASSAY_WORKER": str(worker)},
            check=True,
        )
        total = sum(os.times()[2:4]) - sum(before[2:4])
        return total, 1e-9 * int.from_bytes(counter.read_bytes(), sys.byteorder)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    subprocess.run(
        ["cmake", "--build", build, "--target", "programs", "kernel_timer"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    costs = []
    for devices in 1, 8:
        total, operators = run(build, devices, sys.argv[2:] or ["--filter=operators.*"])
        costs.append(total - operators)
        print(f"{devices}: {total:.1f} s, of which {operators:.1f} s in the operators", flush=True)
    print(f"the host's cost with 8 devices, divided by that with 1: {costs[1] / costs[0]:.2f}")


if __name__ == "__main__":
    main()
