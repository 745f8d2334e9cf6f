"""The wheel, as a user of pip meets it. ASSAY_PYTHON has torch, Lightning and pytest."""

import json
import re
import shutil
import subprocess
import zipfile

import pytest
from conftest import BIN, ROOT
from environments import Environment, git_url, python_with_torch

FAULT = "--inject=basics.fill_skips_tail"
QUICK = "--filter=basics.*"

JOB = """
import sys
import lightning, torch
from torch_assay.lightning import AssayCallback

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
    def training_step(self, batch):
        open(f"trained{self.global_rank}", "w").close()
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

import os
options = ["--filter=basics.*", *(sys.argv[1:] if os.environ.get("RANK") == "1" else [])]
trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_steps=1, logger=False,
    enable_checkpointing=False, callbacks=[AssayCallback(*options)])
try:
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 4)))
except Exception as error:
    with open(f"error{trainer.global_rank}", "w") as file:
        file.write(f"{type(error).__name__}: {error}")
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    settings = [f"PYTHON={python_with_torch()}", f"BUILD={BIN.parent}", f"DIST={dist}"]
    subprocess.run(["make", "wheel", *settings], cwd=ROOT, check=True)
    (made,) = dist.iterdir()
    return made


def installed(folder, wheel, with_torch):
    environment = Environment(folder, with_torch)
    environment.succeed("python", "-m", "pip", "install", "--no-index", wheel)
    return environment


@pytest.fixture(scope="module")
def shared_user(wheel, tmp_path_factory):
    return installed(tmp_path_factory.mktemp("user"), wheel, with_torch=True)


@pytest.fixture
def user(shared_user, tmp_path):
    shared_user.work = tmp_path
    return shared_user


@pytest.fixture(scope="module")
def bare(wheel, tmp_path_factory):
    return installed(tmp_path_factory.mktemp("bare"), wheel, with_torch=False)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    return git_url(tmp_path_factory.mktemp("git") / "assay")


def test_it_is_small_names_its_torch_and_requires_nothing(wheel):
    assert re.fullmatch(
        r"torch_assay-[\d.]+\+torch[\d.]+\.(cpu|cu\d+)-py3-none-linux_\w+\.whl", wheel.name
    )
    assert wheel.stat().st_size < 30 << 20
    with zipfile.ZipFile(wheel) as archive:
        (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        assert b"Requires-Dist" not in archive.read(metadata)


def test_smoke_passes_and_nothing_comes_from_the_build(user):
    user.expect_smoke_to_pass()
    for program in (user.packages / "torch_assay/bin").iterdir():
        dynamic = subprocess.check_output(["readelf", "--dynamic", program], text=True)
        assert "$ORIGIN" in dynamic
        assert str(ROOT) not in dynamic


def test_the_python_suites_run_in_its_python(user):
    cases = [
        "recompute.running_statistics/reentrant",
        "lightning.dtype_contract/trainer/single/16_mixed",
    ]
    user.succeed("assay", "run", "--backend=cpu", *(f"--filter={case}" for case in cases))
    report = user.report()
    assert [case["status"] for case in report["cases"]] == ["pass", "pass"]
    assert report["machine"]["python"]["program"].startswith(str(user.folder))


def test_it_records_a_job_and_replays_it(user):
    job = [user.folder / "bin/python", "-c", "import torch; torch.ones(3, 5) @ torch.ones(5, 7)"]
    user.succeed("assay", "record", "--out=job.workload", "--", *job)
    user.succeed("assay", "run", "--backend=cpu", "--workload=job.workload")
    assert any(case["id"].startswith("workload.mm/") for case in user.report()["cases"])


def test_the_report_commands_need_no_torch(user, bare):
    user.succeed("assay", "run", "--backend=cpu", "--level=smoke", "--out=node")
    report = user.work / "node"
    (bare.work / "policy.json").write_text('{"schema": "assay.policy/1", "level": "smoke"}')
    assert bare("python", "-c", "import torch").returncode == 1
    assert "PASS" in bare.succeed("assay", "gate", "--policy=policy.json", report)
    assert "PASS" in bare.succeed("assay", "compare", report, report)
    assert "PASS" in bare.succeed("assay", "fleet", report)


@pytest.mark.parametrize(
    ("facts", "tag"),
    [
        (
            "__version__ = '2.9.1+cu128'\ncuda: Optional[str] = '12.8'\nhip = None",
            "torch2.9.1.cu128",
        ),
        ("__version__ = '2.8.0+cpu'\ncuda: Optional[str] = None", "torch2.8.0.cpu"),
        (
            "__version__ = '2.10.0a0+git1'\nhip: Optional[str] = '7.0.51831-a3'",
            "torch2.10.0.rocm70",
        ),
    ],
)
def test_beside_another_torch_it_names_the_wheel_to_get(bare, facts, tag):
    torch = bare.packages / "torch"
    torch.mkdir()
    try:
        (torch / "__init__.py").write_text("raise SystemExit('it must not be imported')")
        (torch / "version.py").write_text(facts)
        done = bare("assay", "run")
        assert (done.returncode, bare.report()["verdict"]) == (3, "incomplete")
        assert re.search(
            rf"Install the wheel torch_assay-[\d.]+\+{tag}-py3-none-linux", done.stdout
        )
        assert bare("assay", "fleet", "assay-report").returncode != 2
    finally:
        shutil.rmtree(torch)


def test_pytest_runs_no_test_unless_the_devices_pass(user):
    (user.work / "test_it.py").write_text("def test_it():\n    open('ran', 'w').close()\n")
    done = user("python", "-m", "pytest", f"--assay-options=--backend=cpu {QUICK} {FAULT}")
    assert done.returncode == 1
    assert "assay: FAIL (INJECTED fault" in done.stdout + done.stderr
    assert not (user.work / "ran").exists()
    shutil.rmtree(user.work / "assay-report")

    assert "assay:" not in user.succeed("python", "-m", "pytest")
    assert not (user.work / "assay-report").exists()
    assert "assay: PASS" in user.succeed("python", "-m", "pytest", "--assay")
    assert user.report()["run"]["level"] == "smoke"


@pytest.mark.parametrize("is_faulty", [False, True])
def test_the_callback_stops_every_rank_if_one_fails(user, is_faulty):
    (user.work / "job.py").write_text(JOB)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    meeting = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    user.succeed("python", *torchrun, *meeting, "job.py", *[FAULT] * is_faulty)
    verdicts = [user.report(f"assay-report/rank{rank}")["verdict"] for rank in (0, 1)]
    assert verdicts == ["pass", "fail" if is_faulty else "pass"]
    assert len(list(user.work.glob("trained*"))) == (0 if is_faulty else 2)
    if is_faulty:
        assert (user.work / "error0").read_text().startswith("CheckFailed: another rank's device")
        assert (user.work / "error1").read_text().startswith("CheckFailed: FAIL")


@pytest.mark.parametrize("flags", [[], ["--no-build-isolation"]])
def test_a_git_url_is_taken_for_the_torch_that_is_there(user, wheel, url, flags):
    """git_install.py goes on to compile it."""
    dry_run = ["install", "--dry-run", "--ignore-installed", "--quiet", "--report=-"]
    (planned,) = json.loads(user.succeed("python", "-m", "pip", *dry_run, *flags, url))["install"]
    assert wheel.name.startswith(f"torch_assay-{planned['metadata']['version']}-")


@pytest.mark.parametrize("flags", [[], ["--no-build-isolation"]])
def test_without_torch_a_build_stops_at_once_and_says_what_to_type(bare, url, flags):
    done = bare("python", "-m", "pip", "install", *flags, url)
    assert done.returncode == 1
    assert "pip install torch" in done.stderr
