"""Recomputing activations in the backward pass changes no result."""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from assay.fixtures.axes.labels import DTYPES, autocast, make_optimizer
from assay.fixtures.checks.hazard import expect_right_or_hazard
from assay.fixtures.checks.step_checks import StepChecks, expect_same_tensors, gradients_of
from assay.fixtures.models.models import classify, initialize, make_problem
from assay.harness.worker.api.python_case import Case

Layer = Callable[[Tensor], Tensor]
SHAPE = (4, 8, 16)


def _recomputed(form: str, function: Layer, x: Tensor) -> Tensor:
    if form != "selective":
        return checkpoint(function, x, use_reentrant=form == "reentrant")
    saved = [torch.ops.aten.mm.default, torch.ops.aten.addmm.default]
    contexts = functools.partial(create_selective_checkpoint_contexts, saved)
    return checkpoint(function, x, use_reentrant=False, context_fn=contexts)


def _attention_dropout(x: Tensor) -> Tensor:
    # With so few keys, no kernel sums the gradient in an order that varies.
    heads = x.unsqueeze(1)
    return F.scaled_dot_product_attention(heads, heads, heads, dropout_p=0.5).squeeze(1)


def _random_layer(name: str, recomputes: bool) -> Layer:
    def nested(x: Tensor) -> Tensor:
        return F.dropout(_recomputed("non_reentrant", F.dropout, x) if recomputes else F.dropout(x))

    layers: dict[str, Layer] = {
        "dropout": F.dropout,
        "channel_dropout": F.dropout1d,
        "attention_dropout": _attention_dropout,
        "gumbel": lambda x: F.gumbel_softmax(x.float()),
        "noise": lambda x: x * torch.randn_like(x),
        "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
        "nested": nested,
    }
    return layers[name]


def layer(case: Case, form: str, layer: str, precision: str) -> None:
    """The second run of a region draws the same numbers in the same dtype, and leaves no trace."""
    linears = nn.ModuleList(nn.Linear(SHAPE[-1], SHAPE[-1]) for _ in range(2))
    initialize(case, linears)
    linears.to(case.device)
    values, weights = (case.normal(*SHAPE).to(case.device) for _ in range(2))

    def results(recomputes: bool) -> dict[str, Tensor]:
        dtypes = []

        def region(x: Tensor) -> Tensor:
            hidden = linears[0](x)
            dtypes.append(hidden.dtype)
            return linears[1](_random_layer(layer, recomputes)(hidden)).tanh()

        case.reseed()
        linears.zero_grad()
        x = values.clone().requires_grad_()
        with autocast(case, precision):
            output = _recomputed(form, region, x) if recomputes else region(x)
        between = torch.rand(8, device=case.device)
        output.backward(weights.to(output.dtype))
        runs = 2 if recomputes else 1
        case.expect_equal("dtype in each run of the region", dtypes, [DTYPES[precision]] * runs)
        numbers = torch.cat([between, torch.rand(8, device=case.device)])
        return gradients_of(linears) | {"output": output, "input": x.grad, "later numbers": numbers}

    expect_same_tensors(case, "results", results(recomputes=True), results(recomputes=False))


def model(case: Case, form: str, model: str, precision: str) -> None:
    problem = make_problem(case, model)
    checks = StepChecks(case, problem, DTYPES[precision])
    network = problem.model.to(case.device)
    batch = problem.draw(4)
    inputs, targets = batch.on(case.device)
    with autocast(case, precision):
        # The reentrant form gives gradients only to a region whose input has one.
        hidden = network[0](inputs)
        for part in list(network)[1:]:
            hidden = _recomputed(form, part, hidden)
    loss = classify(hidden, targets)
    loss.backward()
    checks.finish_step(network, make_optimizer("sgd", network.parameters()), batch, loss)


def running_statistics(case: Case, form: str) -> None:
    norm = nn.BatchNorm1d(1, device=case.device)
    x = torch.tensor([[9.0], [11.0]], device=case.device, requires_grad=True)
    _recomputed(form, norm, x).square().sum().backward()
    hazard = "A recomputed batch norm updates its running statistics twice in each step."
    expect_right_or_hazard(case, norm.running_mean, [1], [1.9], hazard)
