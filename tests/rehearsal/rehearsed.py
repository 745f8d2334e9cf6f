"""Runs the built programs on rehearsed GPUs. ASSAY_PYTHON has the CUDA wheel that they are for."""

import os
import re
import subprocess
import sys
from pathlib import Path

from conftest import BIN, EXIT_CODES

HERE = Path(__file__).resolve().parent
PYTHON = os.environ.get("ASSAY_PYTHON", sys.executable)


def rehearse(assay, posing, *command, env=None):
    words = [sys.executable, HERE / "rehearse.py", "--build", BIN.parent, *posing.split(), "--"]
    return subprocess.run(
        [*map(str, [*words, *command])],
        cwd=assay.folder,
        env=assay.env | (env or {}),
        capture_output=True,
        text=True,
    )


def reports_of(assay, posing, *args, filters=(), env=None):
    """Of an assay command, whose exit code must be that of its verdict."""
    selection = [f"--filter={pattern}" for pattern in filters]
    done = rehearse(assay, posing, "assay", *args, *selection, env=env)
    reports = assay.reports()
    reports.text = done.stdout
    reports.contexts, reports.communicator_ranks = map(int, re.findall(r"s (\d+),", done.stderr))
    assert done.returncode == EXIT_CODES[reports.verdict], done.stdout + done.stderr
    return reports
