"""The Python half of python_server.cpp. Its results are PythonInfo of reports/model/machine.h."""

import ctypes
import fnmatch
import gc
import importlib
import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from typing import Any

from assay.harness.torch.python.bridge import import_torch_alone, version_of

COMPILER_SECONDS = 20
OLDEST_LIGHTNING = (2, 5)

# Those of the suites' imports that take long.
SLOW_MODULES = [
    "torch._inductor.compile_fx",
    "torch.distributed.checkpoint.state_dict",
    "torch.distributed.fsdp",
    "torch.distributed.pipelining",
    "torch.distributed.tensor.parallel",
]
PRELOADS = {"torch": [], "suites": SLOW_MODULES, "lightning": [*SLOW_MODULES, "lightning"]}

# With these, a case would not compile, would use files that are not assay's, or would get the
# arguments of the user's Lightning.
IGNORED_VARIABLES = [
    "LT_*",
    "PL_TRAINER_*",
    "TORCH_TRACE",
    "TORCH_COMPILE_DEBUG",
    "TORCH_COMPILE_DISABLE",
    "TORCH_COMPILE_FORCE_DISABLE_CACHES",
    "TORCH_COMPILE_JOB_ID",
    "TORCHDYNAMO_DISABLE",
    "TORCHDYNAMO_SUPPRESS_ERRORS",
    "TORCHINDUCTOR_AUTOGRAD_CACHE",
    "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE",
    "TORCHINDUCTOR_AUTOTUNE_REMOTE_CACHE",
    "TORCHINDUCTOR_FORCE_DISABLE_CACHES",
    "TORCHINDUCTOR_FX_GRAPH_CACHE",
    "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE",
    "TRITON_CACHE_MANAGER",
]


def _try_compiler(variable: str, default: str, *options: str) -> str:
    """Its version, if it builds a library that Python can load. Otherwise it raises the remedy."""
    words = shlex.split(os.environ.get(variable, default)) or [default]
    remedy = f"install {default}, or set {variable}"
    if not shutil.which(words[0]):
        raise LookupError(f"there is no compiler {words[0]}; {remedy}")
    include = sysconfig.get_path("include")
    if not os.path.exists(f"{include}/Python.h"):
        raise LookupError(f"{include} has no Python.h; install this Python's development package")

    def run(*arguments: str) -> str:
        try:
            return subprocess.run(
                [*words, *arguments],
                input="#include <Python.h>\n",
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                timeout=COMPILER_SECONDS,
                check=True,
            ).stdout
        except (OSError, subprocess.SubprocessError) as error:
            hung = isinstance(error, subprocess.TimeoutExpired)
            said = str(getattr(error, "output", error)).strip().partition("\n")[0]
            fate = f"gave no answer within {COMPILER_SECONDS} s" if hung else f"fails: {said}"
            raise LookupError(f"the compiler {words[0]} {fate}; {remedy}") from error

    try:
        with tempfile.TemporaryDirectory(prefix="assay-") as folder:
            if shlex.quote(folder) != folder:
                raise OSError("Inductor does not quote its name")
            run("-shared", "-fPIC", "-I", include, *options, "-", "-o", f"{folder}/trial.so")
            ctypes.CDLL(f"{folder}/trial.so")
    except OSError as error:
        raise LookupError(
            f"kernels cannot run from the temporary folder: {error}; set TMPDIR"
        ) from error
    return run("--version").partition("\n")[0]


def _inductor_versions(device_type: str) -> dict[str, str]:
    if device_type == "cpu":
        # Inductor hashes its precompiled header with it.
        if not shutil.which("openssl"):
            raise LookupError("there is no program openssl; install it")
        return {
            "compiler": _try_compiler("CXX", "g++", "-fopenmp", "-include", "omp.h", "-x", "c++")
        }
    if device_type not in ("cuda", "xpu"):
        return {}
    if not importlib.util.find_spec("triton"):
        raise LookupError(f"{sys.executable} has no Triton; install the one that this torch names")
    return {"compiler": _try_compiler("CC", "gcc", "-x", "c"), "triton": version_of("triton")}


def _lightning_versions(device_type: str) -> dict[str, str]:
    remedy = f"run {sys.executable} -m pip install --upgrade lightning"
    if device_type not in ("cpu", "cuda"):
        raise LookupError(f"it has no accelerator for {device_type} that assay can drive")
    version = version_of("lightning")
    if not importlib.util.find_spec("lightning") or version == "unknown":
        raise LookupError(f"it is not installed; {remedy}")
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_LIGHTNING:
        raise LookupError(f"{version} is too old; {remedy}")
    return {"lightning": version}


def survey(device_type: str) -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    lacks = {}
    for name, find in (("Inductor", _inductor_versions), ("Lightning", _lightning_versions)):
        try:
            versions |= find(device_type)
        except (LookupError, ValueError) as error:
            lacks[name] = str(error)
    return {"program": sys.executable, "versions": versions, "lacks": lacks}


def import_torch(folder: str, preload: str) -> None:
    for pattern in IGNORED_VARIABLES:
        for name in fnmatch.filter(os.environ, pattern):
            del os.environ[name]
    # Inductor keeps its precompiled headers in the temporary folder, wherever its cache is.
    tempfile.tempdir = folder
    os.environ |= {
        "TMPDIR": folder,
        "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor",
        "TRITON_CACHE_DIR": f"{folder}/triton",
        "TRITON_HOME": folder,
        # A pool of compilers would import torch again, in every rank.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        # Inductor asks for CUDA as it is imported, and CUDA's own answer does not survive a fork.
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    }
    import_torch_alone()
    for name in PRELOADS[preload]:
        importlib.import_module(name)
    # Otherwise each fork's collector would walk, and so copy, all that was imported.
    gc.freeze()


def check_fork(device_type: str) -> dict[str, Any]:
    is_spoilt = device_type == "cuda" and sys.modules["torch"].cuda._is_in_bad_fork()
    lacks = {"Python": "an import started CUDA before the fork"} if is_spoilt else {}
    return {"program": sys.executable, "versions": {}, "lacks": lacks}
