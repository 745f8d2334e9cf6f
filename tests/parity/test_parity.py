"""assay's training runtime against PyTorch's and Lightning's, on the same weights and data.

Run it with `make test-parity`, under the Python whose torch assay was built against. Both sides
then call the same kernels, so they must agree to the last bit.
"""

import socket
import subprocess
from unittest import mock

import lightning_side
import pytest
import torch

torch.set_num_threads(1)


@pytest.fixture
def given(assay):
    torch.manual_seed(0)
    tensors = dict(lightning_side.network().state_dict())
    # 22 rows leave a short last batch, and a short last window of accumulation.
    tensors |= {"inputs": torch.randn(22, 8), "targets": torch.randn(22, 3)}
    torch.save(tensors, assay.folder / "input.pt")
    return tensors


def start_ours(assay, command, settings, env=None):
    return subprocess.Popen(
        [assay.bin / "assay-parity", command, *(f"{k}={v}" for k, v in settings.items())],
        cwd=assay.folder,
        env=assay.env | {"OMP_NUM_THREADS": "1"} | (env or {}),
        stdout=subprocess.PIPE,
        text=True,
    )


def expect_same_fit(assay, given, settings, *, ours=None, ranks=({},)):
    files = {"accelerator": "cpu", "input": "input.pt", "output": "output.pt"}
    processes = [start_ours(assay, "fit", files | settings | (ours or {}), env) for env in ranks]
    assert [process.wait() for process in processes] == [0] * len(ranks)
    actual = torch.load(assay.folder / "output.pt")
    expected = lightning_side.fit(given, settings)
    assert not torch.equal(expected["model.0.weight"].float(), given["0.weight"])
    for name, value in expected.items():
        torch.testing.assert_close(actual[name], value, rtol=0, atol=0)
    return actual


ADAM_OPTIONS = {"weight_decay": 0.1, "beta1": 0.8, "beta2": 0.9, "eps": 0.01, "amsgrad": True}


@pytest.mark.parametrize("form", ["single", "foreach", "fused"])
@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "adam"},
        {"algorithm": "adam", "maximize": True, **ADAM_OPTIONS},
        {"algorithm": "adamw", **ADAM_OPTIONS},
        {"algorithm": "sgd"},
        {"algorithm": "sgd", "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1},
        {"algorithm": "sgd", "momentum": 0.9, "nesterov": True, "maximize": True, "lr": 0.01},
        {"algorithm": "adagrad"},
        {"algorithm": "adagrad", "lr_decay": 0.1, "initial_accumulator_value": 0.5},
        {"algorithm": "adagrad", "weight_decay": 0.1, "maximize": True},
    ],
    ids=str,
)
def test_optimizers(assay, given, options, form):
    expect_same_fit(assay, given, options | {"form": form})


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": "64-true"},
        {"precision": "bf16-mixed"},
        {"precision": "16-mixed"},
        {"accumulate": 4},
        {"shuffle": True},
        {"clip_norm": 0.1},
        {"clip_value": 0.01},
        {"init_scale": 2.0**8, "clip_norm": 0.1, "accumulate": 2},
    ],
    ids=str,
)
def test_precision_clipping_and_accumulation(assay, given, settings):
    expect_same_fit(assay, given, settings)


@pytest.mark.parametrize("form", ["single", "fused"])
def test_the_scaler_skips_and_grows_alike(assay, given, form):
    state = expect_same_fit(
        assay, given, {"init_scale": 2.0**19, "algorithm": "adam", "form": form}
    )
    assert 0 < state["optimizer0.0.step"] < state["global_step"]


DDP = {"devices": 2, "strategy": "ddp_spawn", "momentum": 0.9, "shuffle": True}


def test_ddp_spawn(assay, given):
    expect_same_fit(assay, given, DDP | {"accumulate": 2, "clip_norm": 0.5})


def test_ddp_under_a_launchers_variables(assay, given):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = str(unused.getsockname()[1])
    job = {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": "2", "MASTER_PORT": port}
    ranks = [job | {"RANK": rank, "LOCAL_RANK": rank} for rank in "01"]
    expect_same_fit(assay, given, DDP, ours={"strategy": "ddp"}, ranks=ranks)


def both_choices(assay, settings, env, gpus):
    process = start_ours(assay, "connect", settings | ({"gpus": gpus} if gpus else {}), env)
    ours = process.communicate()[0].strip() or "error"
    assert process.returncode in (0, 1)
    with (
        mock.patch.dict("os.environ", env),
        mock.patch("lightning.fabric.accelerators.cuda.num_cuda_devices", return_value=gpus),
        mock.patch("lightning.pytorch.accelerators.cuda.num_cuda_devices", return_value=gpus),
    ):
        try:
            return ours, lightning_side.choices(settings)
        except Exception:
            return ours, "error"


SALLOC = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2", "SLURM_JOB_NAME": "bash"}
SLURM = SALLOC | {"SLURM_JOB_NAME": "job", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
SLURM |= {"SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}


@pytest.mark.parametrize("gpus", [0, 4])
@pytest.mark.parametrize(
    ("settings", "env"),
    [
        *(({"accelerator": name}, {}) for name in ("auto", "cpu", "gpu", "cuda", "nonsense")),
        *(({"devices": d}, {}) for d in ("1", "2", "-1", "0", "1,", "2,0,1", "0,0", "0,7")),
        *(({"precision": p}, {}) for p in ("64", "32", "16", "bf16", "16-true", "bf16-true", "8")),
        *(({"devices": "2", "strategy": s}, {}) for s in ("ddp", "ddp_spawn", "nonsense")),
        ({"devices": "1", "num_nodes": 2}, {}),
        ({"devices": "2"}, SLURM),
        ({"devices": "2"}, SALLOC),
        ({"devices": "2"}, SLURM | TORCHRUN),
    ],
    ids=str,
)
def test_the_connector_chooses_alike(assay, settings, env, gpus):
    ours, theirs = both_choices(assay, settings, env, gpus)
    assert ours == theirs


def test_dumped_tensors_load_in_torch(misbehaving):
    case = misbehaving.run("--dump-tensors", filters=["bad.wrong_element"]).cases[0]
    tensors = torch.load(case["tensors"][0])
    assert tensors["values"].tolist() == [[1, 1, 1], [1, 1.5, 1.25]]
    assert torch.equal(tensors["weights: actual"], tensors["values"])
    assert tensors["weights: expected"].eq(1).all()
