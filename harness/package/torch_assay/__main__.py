"""Starts the `assay` program, and points it at this Python and its torch."""

import os
import platform
import sys
from pathlib import Path

from torch_assay.torch_build import find_torch, tag_of

TREE = Path(__file__).parent


def mismatch(torch: Path) -> str:
    """Which wheel this torch needs; empty if it is this one."""
    own = (TREE / "VERSION").read_text().strip()
    needed = f"{own.partition('+')[0]}+{tag_of(torch)}"
    if needed == own:
        return ""
    return (
        f"this is torch-assay {own}, which does not fit the torch in {torch}. Install the wheel "
        f"torch_assay-{needed}-py3-none-linux_{platform.machine()}.whl, or build it in assay's "
        "source folder with `pip install --no-build-isolation .`"
    )


def main() -> None:
    environment = dict(os.environ)
    is_chosen = environment.get("ASSAY_LIBTORCH") or environment.get("ASSAY_PYTHON")
    # Without a torch here, the program looks for one as it does from the tarball.
    if not is_chosen and (torch := find_torch()):
        environment["ASSAY_LIBTORCH"] = str(torch)
        environment["ASSAY_PYTHON"] = sys.executable
        # Only the program knows which of its commands need a torch.
        environment["ASSAY_WHEEL_MISMATCH"] = mismatch(torch)
    os.execve(TREE / "bin/assay", ["assay", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
