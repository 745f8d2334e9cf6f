"""A Lightning callback that checks each rank's device before the job starts."""

import os
from pathlib import Path

from lightning.pytorch import Callback, LightningModule, Trainer

from torch_assay import CheckFailed, check


class AssayCallback(Callback):
    """Raises CheckFailed on every rank unless all pass. `options` are those of `assay run`.

    Each rank's reports go to `out/rankN`. By default, `out` is `assay-report` in the trainer's
    `default_root_dir`.
    """

    def __init__(self, *options: str, out: str | os.PathLike[str] | None = None) -> None:
        self.options = options
        self.out = out
        self.has_passed = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if self.has_passed:
            return
        device = trainer.strategy.root_device
        where = "--backend=cpu" if device.type == "cpu" else f"--device={device.index or 0}"
        out = Path(self.out or Path(trainer.default_root_dir, "assay-report"))
        failure = None
        try:
            check(where, f"--out={out / f'rank{trainer.global_rank}'}", *self.options)
        except CheckFailed as error:
            failure = error
        # A rank that raised alone would leave the others waiting for it.
        self.has_passed = trainer.strategy.reduce_boolean_decision(failure is None, all=True)
        if not self.has_passed:
            raise failure or CheckFailed(f"another rank's device did not pass; see {out}")
