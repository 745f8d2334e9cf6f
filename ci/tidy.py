"""Runs clang-tidy on several files at a time: tidy.py BUILD FILE..."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

NEEDS_CUDA = Path("harness/backends/cuda/cuda_backend.cpp").resolve()


def is_clean(build: Path, source: Path) -> bool:
    command = ["clang-tidy", "--quiet", "-p", str(build), str(source)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main(build: Path, files: list[Path]) -> int:
    commands = json.loads((build / "compile_commands.json").read_text())
    sources = [path.resolve() for path in files if path.suffix == ".cpp"]
    if NEEDS_CUDA in sources and all(Path(entry["file"]) != NEEDS_CUDA for entry in commands):
        print(f"clang-tidy: {NEEDS_CUDA.name} is left out, because this LibTorch has no CUDA")
        sources.remove(NEEDS_CUDA)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: is_clean(build, source), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
