"""The tarball, as an operator meets it on a node."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import testbed
from conftest import BIN, ROOT, needs

NOBODY = 65534


@pytest.fixture(scope="module")
def node():
    """A folder with a space in its name, the unpacked package in it, and the LibTorch it is for."""
    needs(testbed.unavailable())
    probe = subprocess.run(
        [BIN / "assay", "probe", "--json", "--backend", "cpu"], capture_output=True, check=True
    )
    torch = json.loads(probe.stdout)["torch"]
    release = torch["version"].partition("+")[0]
    with tempfile.TemporaryDirectory(prefix="assay node ") as name:
        folder = Path(name)
        folder.chmod(0o755)
        subprocess.run(
            ["cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", folder / "made"],
            check=True,
            capture_output=True,
        )
        (tarball,) = (folder / "made").glob(f"assay-*-libtorch{release}-*.tar.gz")
        subprocess.run(["tar", "--no-same-owner", "-xzf", tarball, "-C", folder], check=True)
        (folder / tarball.name.removesuffix(".tar.gz")).rename(folder / "my assay")
        shutil.rmtree(folder / "made")
        yield folder, Path(torch["root"])


def as_operator(node, script):
    """As an ordinary user, with the sources and the build hidden, and LibTorch moved to $TORCH."""
    folder, torch = node
    home = Path(tempfile.mkdtemp(dir=folder))
    os.chown(home, NOBODY, NOBODY)
    # A wheel moves with the packages beside it, into what looks like a Python environment.
    is_wheel = torch.name == "torch"
    place = folder / "env" / ("lib/python3.99/site-packages" if is_wheel else "")
    place.mkdir(parents=True, exist_ok=True)
    hide = 'mount --bind "$1" "$2" && shift 2 && '
    hide += 'for d; do [ ! -d "$d" ] || mount -t tmpfs none "$d" || exit; done'
    drop = f'exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups bash -ec "$SCRIPT"'
    source = torch.parent if is_wheel else torch
    env = {
        "PATH": f"{folder}/my assay/bin:/usr/bin:/bin",
        "HOME": str(home),
        "SCRIPT": script,
        "TORCH": str(folder / "env"),
        "TREE": str(folder / "my assay"),
    }
    command = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f"{hide} && {drop}",
        "sh",
        source,
        place,
        source,
        BIN.parent,
        ROOT,
    ]
    return subprocess.run(command, cwd=home, env=env, capture_output=True, text=True), home


def test_it_holds_what_a_node_needs(node):
    tree = node[0] / "my assay"
    for name in (
        "share/assay/schema/report.schema.json",
        "share/assay/schema/policy.schema.json",
        "share/assay/schema/workload.schema.json",
        "lib/assay/recorder/libassay-recorder.so",
        "lib/assay/recorder/sitecustomize.py",
        "lib/assay/workloads/llama.workload",
        "share/assay/known-defects.json",
        "share/assay/policies/minimal.json",
        "share/assay/templates/slurm-prolog.sh",
        "share/cmake/assay/assayConfig.cmake",
        "include/assay/plugin.h",
        "share/doc/assay/LICENSE",
    ):
        assert (tree / name).is_file()


@pytest.mark.parametrize(
    "pointer", ['ASSAY_LIBTORCH="$TORCH"', 'VIRTUAL_ENV="$TORCH"', 'PATH="$PATH:$TORCH/bin"']
)
def test_it_runs_with_the_libtorch_of_the_node(node, pointer):
    done, home = as_operator(node, f"{pointer} assay run --backend cpu --filter 'basics.*'")
    assert done.returncode == 0, done.stdout + done.stderr
    torch = json.loads((home / "assay-report/report.json").read_text())["machine"]["torch"]
    assert torch["root"].startswith(str(node[0]))
    assert not [path for path in torch["libraries"].values() if path.startswith(str(ROOT))]


def test_without_libtorch_it_says_how_to_point_at_one_and_still_reads_reports(node):
    done, _ = as_operator(node, "assay --version; assay run || assay fleet .")
    assert done.stdout.startswith("assay 0.")
    assert "set ASSAY_LIBTORCH" in done.stdout
    assert "1 outlier among 1 host" in done.stdout


def test_another_release_is_named(node):
    script = """mkdir -p t/lib; touch t/lib/libtorch_cpu.so
        echo "__version__ = '2.1.0+cpu'" >t/version.py
        ASSAY_LIBTORCH=t assay probe"""
    done, _ = as_operator(node, script)
    assert done.returncode == 3
    assert "t is 2.1.0" in done.stderr


def test_the_libraries_that_lie_beside_a_wheel_are_found(node):
    folders = ["nvidia/cublas/lib", "_rocm_sdk_core/lib", "_rocm_sdk_core/lib/rocm_sysdeps/lib"]
    script = f"""mkdir -p site/torch/lib; cd site; mkdir -p {" ".join(folders)}
        touch torch/lib/libtorch_cpu.so torch/lib/libtorch_cuda.so
        printf '#!/bin/sh\\necho "$LD_LIBRARY_PATH" >../seen\\n' >worker; chmod +x worker
        ASSAY_WORKER=./worker ASSAY_LIBTORCH=torch assay probe"""
    _, home = as_operator(node, script)
    seen = (home / "seen").read_text().strip().split(":")
    assert [folder.partition("/site/")[2] for folder in seen] == ["torch/lib", *folders]


def test_intels_libraries_are_found_in_the_environment_of_an_xpu_wheel(node):
    script = """torch=venv/lib/python3.12/site-packages/torch; mkdir -p $torch/lib
        touch $torch/lib/libtorch_cpu.so $torch/lib/libtorch_cuda.so $torch/lib/libtorch_xpu.so
        printf '#!/bin/sh\\necho "$LD_LIBRARY_PATH" >seen\\n' >worker; chmod +x worker
        ASSAY_WORKER=./worker ASSAY_LIBTORCH=$torch assay probe"""
    _, home = as_operator(node, script)
    assert (home / "seen").read_text().strip().rstrip("/").endswith("/venv/lib")


@pytest.mark.parametrize("owns_tree", [True, False])
def test_ctest_works_on_the_node(node, owns_tree):
    """ctest writes its log into the folder that it is given."""
    os.chown(node[0] / "my assay/share/assay/ctest", NOBODY if owns_tree else 0, -1)
    script = f"""export ASSAY_LIBTORCH="$TORCH" ASSAY_BACKEND=cpu ASSAY_LEVEL=smoke
        tests=$TREE/share/assay/ctest
        echo "subdirs([[$tests]])" >CTestTestfile.cmake
        ctest --test-dir "{"$tests" if owns_tree else "."}" -L basics"""
    done, home = as_operator(node, script)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads((home / "assay-report/report.json").read_text())["verdict"] == "pass"


def test_completion(node):
    script = """. "$TREE/share/bash-completion/completions/assay"
        COMP_WORDS=(assay burn --du) COMP_CWORD=2; _assay; echo "${COMPREPLY[*]}"
        COMP_WORDS=(assay fl) COMP_CWORD=1; _assay; echo "${COMPREPLY[*]}" """
    assert as_operator(node, script)[0].stdout == "--dump-tensors --duration\nfleet\n"
