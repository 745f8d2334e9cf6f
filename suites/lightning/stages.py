"""Whole runs of Trainer: its four stages, convergence, checkpoints and manual optimization."""

import copy
import functools
from typing import Any

import lightning
import torch
from torch import Tensor, nn

from assay.fixtures.axes.labels import make_optimizer
from assay.fixtures.checks.reference import reference, wide
from assay.fixtures.checks.step_checks import (
    StepChecks,
    Tensors,
    expect_same_tensors,
    weights_of,
)
from assay.fixtures.models.models import (
    CLASSES,
    FEATURES,
    Batch,
    classify,
    initialize,
    make_problem,
)
from assay.fixtures.workloads.parallel import shared_folder
from assay.harness.worker.api.python_case import Case
from assay.suites.lightning.jobs import Classifier, arguments, loader, make_trainer, own_rows, read

ROWS = 8


class Outputs(lightning.Callback):
    """Keeps what callbacks are given in each stage."""

    def __init__(self) -> None:
        self.outputs: dict[str, Tensor] = {}

    def _keep(self, stage: str, output: Tensor) -> None:
        self.outputs[stage] = output.detach().clone()

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        self._keep("fit", outputs["loss"])

    def on_validation_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        self._keep("validate", outputs)

    def on_test_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        self._keep("test", outputs)

    def on_predict_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        self._keep("predict", outputs)


def _weights(trainer: lightning.Trainer) -> Tensors:
    return read(trainer.strategy.model, weights_of)


def all_stages(case: Case, strategy: str, fits: str) -> None:
    """Callbacks get the right output of each stage, and only fit changes the weights."""
    problem = make_problem(case, "mlp")
    twin, weights = copy.deepcopy(problem.model).double(), weights_of(problem.model)
    seen = Outputs()
    # Sharded parameters cannot be gathered in inference mode.
    options = {
        "fast_dev_run": True,
        "callbacks": [seen],
        "inference_mode": strategy in ("single", "ddp"),
    }

    def forward(rows: Batch) -> Tensors:
        wide_weights = {name: wide(value) for name, value in weights.items()}
        logits = torch.func.functional_call(twin, wide_weights, wide(rows.inputs))
        return {"logits": logits, "loss": classify(logits, rows.targets)}

    for stage in ["fit"] * (fits == "fit") + ["validate", "test", "predict"]:
        (rows,) = own_rows(case, [problem.draw(ROWS)])
        expected = reference(case, functools.partial(forward, rows))
        # FSDP cannot wrap a module for a second stage.
        module = Classifier(copy.deepcopy(problem.model))
        module.module.load_state_dict(weights)
        trainer = make_trainer(case, arguments(case, "trainer", strategy), **options)
        quiet = {"verbose": False} if stage in ("validate", "test") else {}
        getattr(trainer, stage)(module, loader([rows]), **quiet)
        right = expected["logits" if stage == "predict" else "loss"]
        case.expect_close(f"output of {stage}", seen.outputs.get(stage), right)
        before, weights = weights, _weights(trainer)
        if stage == "fit":
            unchanged = [name for name in before if torch.equal(before[name], weights[name])]
            case.expect_equal("weights that fit left alone", unchanged, [])
        else:
            expect_same_tensors(case, f"weights after {stage}", weights, before)


def converges(case: Case, precision: str) -> None:
    """One epoch on 1,024 samples of well-separated clusters."""
    problem = make_problem(case, "mlp")
    centers = 6 * torch.eye(CLASSES, FEATURES)

    def clusters(rows: int) -> Batch:
        noise, targets = problem.draw(rows)
        return Batch(noise + centers[targets], targets)

    trainer = make_trainer(case, arguments(case, "trainer", "single", precision))
    module = Classifier(problem.model, "adamw")
    trainer.fit(module, loader([clusters(32) for _ in range(32)]))
    unseen = clusters(256)
    (logits,) = trainer.predict(module, loader([unseen]))
    accuracy = float((logits.argmax(1).cpu() == unseen.targets).float().mean())
    case.expect("accuracy", accuracy > 0.7, f"expected more than 0.7, actual {accuracy}")


def checkpoint_round_trip(case: Case, strategy: str) -> None:
    """A run that resumes after its first epoch ends with the bits of an unbroken one."""
    problem, path = make_problem(case, "mlp"), f"{shared_folder(case)}/checkpoint"
    data = loader(own_rows(case, [problem.draw(ROWS) for _ in range(2)]))
    ends: list[Tensors] = []

    class Ending(lightning.Callback):
        def on_train_epoch_end(self, trainer: lightning.Trainer, module: Classifier) -> None:
            ends.append(_weights(trainer))
            if trainer.max_epochs == 1:
                trainer.save_checkpoint(path)
                keys = sorted(trainer.strategy.lightning_module_state_dict())
                # FSDP gives the state to the first rank alone.
                if case.rank == 0:
                    names = sorted(f"module.{name}" for name in ends[0])
                    case.expect_equal("keys of the state", keys, names)

    def fit(network: nn.Sequential, epochs: int, checkpoint: str | None = None) -> Tensors:
        given = arguments(case, "trainer", strategy)
        trainer = make_trainer(case, given, max_epochs=epochs, callbacks=[Ending()])
        trainer.fit(Classifier(copy.deepcopy(network), "adamw"), data, ckpt_path=checkpoint)
        return ends[-1]

    unbroken = fit(problem.model, 2)
    fit(problem.model, 1)
    initialize(case, problem.model)
    expect_same_tensors(case, "resumed weights", fit(problem.model, 2, path), unbroken)
    case.expect_equal("epochs of the three runs", len(ends), 2 + 1 + 1)


def multiple_optimizers(case: Case) -> None:
    """AdamW and SGD step the same weights in turn."""
    problem = make_problem(case, "mlp")
    checks, batch = StepChecks(case, problem), problem.draw(ROWS)
    labels, stepped = ["adamw", "sgd"], []

    class Manual(Classifier):
        def configure_optimizers(self) -> Any:
            return [make_optimizer(label, self.parameters()) for label in labels]

        def training_step(self, rows: Batch, index: int) -> None:
            for label, optimizer in zip(labels, self.optimizers(), strict=True):
                checks.begin_with(label)
                loss = super().training_step(rows, index)
                self.manual_backward(loss)
                with case.during(label):
                    checks.finish_step(self, optimizer, batch, loss)
                stepped.append(label)

    module = Manual(problem.model)
    module.automatic_optimization = False
    make_trainer(case, arguments(case, "trainer", "single")).fit(module, loader([batch]))
    case.expect_equal("optimizers that stepped", stepped, labels)
