"""Times the same checks in Lightning and in assay, side by side: speed.py BUILD/bin/assay

The checks are two 2-rank ddp_spawn runs (gradients_unscaled, accumulation 1 and 2), two dtype
contracts, and the three stage tests. Each side's time is that of one whole process.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import lightning
import torch
from lightning.pytorch.demos.boring_classes import BoringModel
from lightning.pytorch.plugins import MixedPrecision
from lightning_side import QUIET

REPEATS = 3
CASES = [
    "precision.gradients_unscaled/ddp_spawn/1",
    "precision.gradients_unscaled/ddp_spawn/2",
    "precision.dtype_contract/single/16_mixed",
    "precision.dtype_contract/single/bf16_mixed",
    "training.all_stages/single",
    "training.inference_only/single",
    "training.stage_outputs",
]


class UnscaledModel(BoringModel):
    def on_before_optimizer_step(self, optimizer):
        assert torch.nn.utils.get_total_norm([p.grad for p in self.parameters()]) < 100


class DtypeModel(BoringModel):
    def __init__(self, dtype):
        super().__init__()
        self.expected = dtype

    def forward(self, x):
        output = super().forward(x)
        assert output.dtype == self.expected
        return output


def trainer(precision, **options):
    if precision == "16-mixed":
        scaler = torch.amp.GradScaler("cpu", init_scale=32)
        options["plugins"] = [MixedPrecision(precision, "cpu", scaler)]
    else:
        options["precision"] = precision
    return lightning.Trainer(accelerator="cpu", **QUIET, **options)


def lightning_checks():
    for accumulation in (1, 2):
        ddp = {"devices": 2, "strategy": "ddp_spawn", "max_steps": 3, "limit_val_batches": 0}
        trainer("16-mixed", accumulate_grad_batches=accumulation, **ddp).fit(UnscaledModel())
    for precision, dtype in (("16-mixed", torch.float16), ("bf16-mixed", torch.bfloat16)):
        trainer(precision, fast_dev_run=True).fit(DtypeModel(dtype))
    for precision, stages in (
        ("16-mixed", ["fit", "validate", "test", "predict"]),
        ("32-true", ["validate", "test", "predict"]),
        ("32-true", ["fit", "test", "predict"]),
    ):
        runner, model = trainer(precision, fast_dev_run=True), BoringModel()
        for stage in stages:
            getattr(runner, stage)(model)


def seconds(command, folder):
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main(assay):
    ours = [assay, "run", "--backend", "cpu", *(f"--filter={case}" for case in CASES)]
    theirs = [sys.executable, __file__, "--lightning"]
    with tempfile.TemporaryDirectory() as folder:
        pairs = [(seconds(theirs, folder), seconds(ours, folder)) for _ in range(REPEATS)]
    slow, fast = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"torch {torch.__version__}, Lightning {lightning.__version__}, median of {REPEATS}")
    print(f"Lightning {slow:.2f} s, assay {fast:.2f} s: {slow / fast:.1f} times faster")


if __name__ == "__main__":
    if sys.argv[1] == "--lightning":
        lightning_checks()
    else:
        main(os.path.abspath(sys.argv[1]))
