"""What pip calls to build the wheel: scikit-build-core, pointed at the torch that is installed.

The wheel serves one build of torch, so it cannot name torch among its requirements: pip would then
fetch another.
"""

import functools
import importlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "harness/package"))

from torch_assay.torch_build import tag_of  # noqa: E402

SCIKIT_BUILD_CORE = "scikit-build-core>=1.2,<2"
OLDEST_TORCH = (2, 8)

Settings = dict[str, Any] | None


def outside_isolation() -> dict[str, str]:
    """pip hides the environment's packages from a build through these two variables."""
    environment = dict(os.environ, PYTHON=sys.executable)
    if "pip-build-env" in environment.get("PYTHONPATH", ""):
        del environment["PYTHONPATH"]
        environment.pop("PYTHONNOUSERSITE", None)
    environment.pop("LIBTORCH", None)
    return environment


@functools.cache
def installed_torch() -> Path:
    found = subprocess.check_output([ROOT / "ci/python-torch.sh"], env=outside_isolation())
    if not found:
        sys.exit(
            f"assay is built against your own torch, and {sys.executable} has none. Install "
            "torch first, and then repeat this command with --no-build-isolation:\n"
            "    pip install torch\n"
            "    pip install --no-build-isolation SOURCE"
        )
    torch = Path(os.fsdecode(found.rstrip(b"\n")))
    if tuple(map(int, re.findall(r"\d+", tag_of(torch))[:2])) < OLDEST_TORCH:
        sys.exit(f"assay needs torch 2.8 or later, and {torch} is {tag_of(torch)}")
    return torch


def wheel_version() -> str:
    (own,) = re.findall(r"project\(assay VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    return f"{own}+{tag_of(installed_torch())}"


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, str]:
    """scikit-build-core asks for the version here."""
    return {"version": wheel_version()}


def build_folder(settings: Settings) -> Path:
    return ROOT / str((settings or {}).get("build-dir", "build/pip"))


def scikit_build_core(settings: Settings) -> Any:
    """Under --no-build-isolation, pip installs no build tool. This one goes in the build folder."""
    installed_torch()
    lacking = [
        tool for tool in ("cmake", "make", os.environ.get("CXX", "c++")) if not is_there(tool)
    ]
    if lacking:
        sys.exit(
            f"building assay needs {' and '.join(lacking)}. On Debian and Ubuntu:\n"
            "    sudo apt install cmake g++ make"
        )
    folder = build_folder(settings) / "deps/scikit-build-core"
    sys.path.insert(0, str(folder))
    found = next(iter(metadata.distributions(name="scikit-build-core")), None)
    if found is None or not re.match(r"1\.(?![01]\.)", found.version):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(folder)]
        if subprocess.run([*pip, SCIKIT_BUILD_CORE], env=outside_isolation()).returncode != 0:
            sys.exit(f"assay's build needs this first:\n    pip install '{SCIKIT_BUILD_CORE}'")
        importlib.invalidate_caches()
    return importlib.import_module("scikit_build_core.build")


def is_there(command: str) -> bool:
    return shutil.which(command.partition(" ")[0]) is not None


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    installed_torch()
    return [SCIKIT_BUILD_CORE]


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings = None
) -> str:
    backend = scikit_build_core(config_settings)
    return str(backend.prepare_metadata_for_build_wheel(metadata_directory, config_settings))


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    backend = scikit_build_core(config_settings)
    folder = build_folder(config_settings)
    subprocess.run([ROOT / "ci/setup.sh", folder], env=outside_isolation(), check=True)
    # As `make build` does, so that the two can share a folder.
    os.environ.setdefault("CMAKE_GENERATOR", "Unix Makefiles")
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    settings = {"build-dir": str(folder), "cmake.args": [f"-C{folder / 'setup.cmake'}"]}
    return str(
        backend.build_wheel(wheel_directory, settings | (config_settings or {}), metadata_directory)
    )


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    sys.exit("assay has no source distribution, since its version names a torch; use a git URL")
