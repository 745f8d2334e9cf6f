"""The `assay` command, installed with pip, and checks to run before a job starts."""

import shlex
import subprocess
import sys


class CheckFailed(RuntimeError):
    """assay's verdict was not a pass. `exit_code` is that of the command."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def check(*options: str) -> str:
    """Runs `assay run` in a process of its own, and returns the line with its verdict.

    The level is `smoke`, unless the options give a level or a budget. Raises CheckFailed unless it
    passes.
    """
    names = {option.partition("=")[0] for option in options}
    level = [] if names & {"--level", "--budget"} else ["--level", "smoke"]
    # The caller may be one rank of a job, whose other ranks do not run assay with it.
    words = ["run", "--launcher", "ignore", "--format", "brief", *level, *options]
    done = subprocess.run(
        [sys.executable, "-m", __name__, *words], capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        said = (done.stdout + done.stderr).strip()
        raise CheckFailed(f"{said}\nThe command was: assay {shlex.join(words)}", done.returncode)
    return done.stdout.strip()
