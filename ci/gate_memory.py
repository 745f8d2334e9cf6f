"""Measures the memory of `assay gate`: gate_memory.py ASSAY REPORT.json...

It also tries the first report with 90 MB of `[{},{},...]` in a member that assay does not know.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

POLICY = '{"allow": {"simulated": true, "injected": true}}'


def measure(assay: str, report: Path, folder: Path) -> str:
    policy = folder / "policy.json"
    policy.write_text(POLICY)
    command = [assay, "gate", "--policy", str(policy), str(report), "--out", str(folder)]
    timed = ["/usr/bin/time", "--format", "%M", *command]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    size, used = report.stat().st_size / 2**20, int(done.stderr) / 1024
    return f"{report.name}: {used:.0f} MiB for {size:.1f} MiB, {used / size:.1f} times"


if __name__ == "__main__":
    reports = [Path(name) for name in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as scratch:
        padded = Path(scratch, "padded.json")
        padding = '{"later": [' + "{}," * 30_000_000 + "{}],"
        padded.write_text(reports[0].read_text().replace("{", padding, 1))
        for path in [*reports, padded]:
            print(measure(sys.argv[1], path, Path(scratch)))
