"""Runs clang-tidy on files, in the groups that are compiled together: tidy.py BUILD FILE..."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

NEEDS_CUDA = Path("harness/torch/backends/cuda/cuda_backend.cpp").resolve()


def is_clean(build: Path, source: Path) -> bool:
    command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", "-p", str(build), str(source)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def units_by_source(build: Path) -> dict[Path, Path]:
    """Most of a file's time is LibTorch's headers, which a group reads once."""
    units: dict[Path, Path] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        members = re.findall(r'#include "(.+\.cpp)"', unit.read_text())
        units |= {Path(member).resolve(): unit for member in members or [unit]}
    return units


def main(build: Path, files: list[Path]) -> int:
    units = units_by_source(build)
    sources = [path.resolve() for path in files if path.suffix == ".cpp"]
    if NEEDS_CUDA in sources and NEEDS_CUDA not in units:
        print(f"clang-tidy: {NEEDS_CUDA.name} is left out, because this LibTorch has no CUDA")
        sources.remove(NEEDS_CUDA)
    chosen = sorted({units.get(source, source) for source in sources})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: is_clean(build, unit), chosen))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
