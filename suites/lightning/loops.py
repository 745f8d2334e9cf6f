"""The same training through Trainer and through Fabric, with a record of every step."""

import dataclasses
from typing import Any

import lightning
import torch
from torch import Tensor, nn

from assay.fixtures.axes.labels import make_optimizer
from assay.fixtures.checks.step_checks import Tensors, gradients_of, weights_of
from assay.fixtures.models.models import Batch, classify
from assay.harness.worker.api.python_case import Case
from assay.suites.lightning.jobs import Classifier, loader, make_trainer, own_rows, read


@dataclasses.dataclass
class Step:
    loss: Tensor
    # As the backward pass left them, divided by the loss scale.
    gradients: Tensors
    # As the optimizer got them. None for a fused one, which unscales them itself.
    applied: Tensors | None = None
    weights: Tensors = dataclasses.field(default_factory=dict)
    scale: float = 1


@dataclasses.dataclass
class Loop:
    case: Case
    front: str
    arguments: dict[str, Any]
    network: nn.Sequential
    optimizer: str = "sgd"
    accumulation: int = 1
    clip: tuple[str, float] | None = None
    steps: list[Step] = dataclasses.field(default_factory=list)
    # The module as the strategy has wrapped it.
    wrapped: Any = None
    _losses: list[Tensor] = dataclasses.field(default_factory=list)

    def train(self, batches: list[Batch]) -> list[Step]:
        """Takes a step for each batch, of which each rank has its own rows."""
        count = self.accumulation
        parts = [own.part(n, count) for own in own_rows(self.case, batches) for n in range(count)]
        (self._with_trainer if self.front == "trainer" else self._with_fabric)(parts)
        self.case.expect_equal("number of steps", len(self.steps), len(batches))
        return self.steps

    def _scale(self) -> float:
        scaler = getattr(self.arguments["plugins"][-1], "scaler", None)
        return float(scaler.get_scale()) if scaler else 1

    def _after_backward(self, loss: Tensor) -> None:
        self._losses.append(loss.detach())
        if len(self._losses) == self.accumulation:
            scaled = read(self.wrapped, gradients_of)
            gradients = {name: value / self._scale() for name, value in scaled.items()}
            self.steps.append(Step(torch.stack(self._losses).mean(), gradients))

    def _note_applied(self) -> None:
        if not self.optimizer.endswith("fused"):
            self.steps[-1].applied = read(self.wrapped, gradients_of)

    def _after_batch(self) -> None:
        if len(self._losses) == self.accumulation:
            self._losses.clear()
            self.steps[-1].weights = read(self.wrapped, weights_of)
            self.steps[-1].scale = self._scale()

    def _with_trainer(self, parts: list[Batch]) -> None:
        loop = self

        class Recorded(Classifier):
            def training_step(self, batch: Batch, index: int) -> Tensor:
                loop.wrapped = self.trainer.strategy.model
                self.loss = super().training_step(batch, index)
                return self.loss

            def on_after_backward(self) -> None:
                loop._after_backward(self.loss)

            def configure_gradient_clipping(self, *given: Any, **named: Any) -> None:
                super().configure_gradient_clipping(*given, **named)
                loop._note_applied()

            def on_train_batch_end(self, *_: Any) -> None:
                loop._after_batch()

        algorithm, limit = self.clip or (None, None)
        make_trainer(
            self.case,
            self.arguments,
            accumulate_grad_batches=self.accumulation,
            gradient_clip_algorithm=algorithm,
            gradient_clip_val=limit,
        ).fit(Recorded(self.network, self.optimizer), loader(parts))

    def _with_fabric(self, parts: list[Batch]) -> None:
        fabric = lightning.Fabric(**self.arguments)
        fabric.launch()
        model = self.wrapped = fabric.setup_module(self.network)
        optimizer = fabric.setup_optimizers(make_optimizer(self.optimizer, model.parameters()))
        for number, part in enumerate(parts, 1):
            inputs, targets = fabric.to_device(part)
            is_last = number % self.accumulation == 0
            with fabric.no_backward_sync(model, enabled=not is_last):
                loss = classify(model(inputs), targets)
                fabric.backward(loss / self.accumulation)
            self._after_backward(loss)
            if is_last and self.clip:
                option = {"norm": "max_norm", "value": "clip_val"}[self.clip[0]]
                fabric.clip_gradients(model, optimizer, **{option: self.clip[1]})
            if is_last:
                optimizer.step()
                self._note_applied()
                optimizer.zero_grad()
            self._after_batch()
