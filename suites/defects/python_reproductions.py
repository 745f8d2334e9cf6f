"""Stand-alone reproductions of the defects in PyTorch's Python. reproduction.h has the rules.

The control of one that is Inductor's is the same function under aot_eager.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._functorch import config as functorch_config
from torch._inductor.exc import InductorError
from torch.distributed.checkpoint.state_dict import get_optimizer_state_dict
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from assay.fixtures.axes.labels import line_mesh
from assay.fixtures.workloads.compiler import compiled
from assay.harness.worker.api.python_case import Case, Expected


def _tensor(case: Case, values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=case.device)


def _expect(case: Case, actual: Tensor, values: Any) -> None:
    case.expect_close("result", actual, Expected(torch.tensor(values).double(), 0.01))


def _inductor_if(case: Case, role: str, function: Callable[..., Any]) -> Callable[..., Any]:
    return compiled(case, function, "inductor" if role == "trigger" else "aot_eager")


def recomputed_dropout_draws_again(case: Case, role: str) -> None:
    x = torch.ones(64, device=case.device, requires_grad=True)
    with functorch_config.patch(activation_memory_budget=0 if role == "trigger" else 1):
        output = compiled(case, lambda x: F.dropout(x), "aot_eager")(x)
        output.sum().backward()
    _expect(case, x.grad, output.tolist())


def inductor_pools_past_the_end(case: Case, role: str) -> None:
    x = torch.ones(1, 5, device=case.device, requires_grad=True)
    _inductor_if(case, role, lambda x: F.avg_pool1d(x, 3, ceil_mode=True))(x).sum().backward()
    _expect(case, x.grad[0, 3:], [0.5, 0.5])


def inductor_drops_a_copy(case: Case, role: str) -> None:
    def function(source: Tensor, copy: Tensor) -> None:
        copy[0:, :] = source[0:, :]
        source.mul_(10)

    copy = _tensor(case, [[0, 0]])
    _inductor_if(case, role, function)(_tensor(case, [[1, 2]]), copy)
    _expect(case, copy, [[1, 2]])


def inductor_shifts_in_place(case: Case, role: str) -> None:
    def function(x: Tensor) -> None:
        x[1:].copy_(x[:-1].clone())

    x = torch.arange(64, device=case.device).float().view(4, -1)
    _inductor_if(case, role, function)(x)
    _expect(case, x[:, 0], [0, 0, 16, 32])


def inductor_overwrites_its_source(case: Case, role: str) -> None:
    def function(x: Tensor, index: Tensor) -> None:
        x[index] = 9
        x.copy_(x.flip(0))

    x = _tensor(case, [1, 2, 3, 4])
    _inductor_if(case, role, function)(x, torch.zeros(1, dtype=torch.long, device=case.device))
    _expect(case, x, [4, 3, 2, 9])


def inductor_foreach_overwrites_its_source(case: Case, role: str) -> None:
    a, b = _tensor(case, [1, 2]), _tensor(case, [3, 5])
    _inductor_if(case, role, lambda a, b: torch._foreach_add_([a, b], [b * 2, a * 2]))(a, b)
    _expect(case, torch.stack([a, b]), [[7, 12], [5, 9]])


def inductor_foreach_runs_too_early(case: Case, role: str) -> None:
    def function(a: Tensor, b: Tensor, index: Tensor) -> Tensor:
        earlier = b.index_add(0, index, a[:1])
        torch._foreach_add_([b], [a], alpha=-2)
        b.add_(earlier)
        return earlier

    arguments = _tensor(case, [1, 2]), _tensor(case, [10, 20]), _tensor(case, [0]).long()
    _expect(case, _inductor_if(case, role, function)(*arguments), [11, 20])


def inductor_foreach_applies_twice(case: Case, role: str) -> None:
    """The lines with `c` and `d` only change the order of the kernels."""

    def function(a: Tensor, b: Tensor, c: Tensor, d: Tensor, index: Tensor) -> list[Tensor]:
        larger = torch.maximum(d, c)
        d.index_put_((index,), c[:2] * 2)
        other = larger.expand(2, 3, 2).sum(0)
        b[1:] = a[1:] * 2
        torch._foreach_mul_([b], 2)
        return [other, torch.cat([b[:, 1], a.view(-1)])]

    ones = [torch.ones(3, 2, device=case.device) for _ in range(4)]
    _, joined = _inductor_if(case, role, function)(*ones, _tensor(case, [2, 0]).long())
    _expect(case, joined[:3], [2, 4, 4])


def inductor_cannot_flip_a_scalar(case: Case, role: str) -> None:
    try:
        _expect(case, _inductor_if(case, role, lambda x: x.flip(0) + 1)(_tensor(case, 1)), 2)
    except InductorError as error:
        if not isinstance(error.inner_exception, IndexError):
            raise
        case.expect("result", False, "Inductor throws IndexError")


def inductor_diagonal_scatter_gradient(case: Case, role: str) -> None:
    x = torch.ones(2, 2, device=case.device, requires_grad=True)
    _inductor_if(case, role, lambda x: x.diagonal_scatter(x.new_zeros(2)).sum())(x).backward()
    _expect(case, x.grad, [[0, 1], [1, 0]])


def dtensor_averages_means(case: Case, role: str) -> None:
    """Each rank has one row. Their losses are 1 and 5, and their classes weigh 1 and 3."""
    mesh = line_mesh(case)
    weights = _tensor(case, [1, 3] if role == "trigger" else [1, 1])
    loss = F.nll_loss(
        DTensor.from_local(_tensor(case, [[-1, -5]]), mesh, [Shard(0)]),
        DTensor.from_local(_tensor(case, [case.rank]).long(), mesh, [Shard(0)]),
        DTensor.from_local(weights, mesh, [Replicate()]),
    )
    _expect(case, loss.full_tensor(), 4 if role == "trigger" else 3)


def dtensor_adds_on_every_rank(case: Case, role: str) -> None:
    mesh = line_mesh(case)
    total = DTensor.from_local(_tensor(case, [1]), mesh, [Partial()])
    if role == "control":
        total = total.redistribute(mesh, [Replicate()])
    _expect(case, (total + 3).full_tensor(), [5])


def dtensor_reuses_a_mask(case: Case, role: str) -> None:
    """No other case gathers from these shapes, so the cache holds only what this one puts there."""
    mesh, rows = line_mesh(case), 13 if role == "trigger" else 11
    index = DTensor.from_local(_tensor(case, [[0]] * rows).long(), mesh, [Replicate()])
    columns = DTensor.from_local(_tensor(case, [[2]] * rows), mesh, [Shard(1)])
    partial = DTensor.from_local(_tensor(case, [[1, 1]] * rows), mesh, [Partial()])
    try:
        for matrix in (columns, partial if role == "trigger" else columns):
            _expect(case, matrix.gather(1, index).full_tensor(), [[2]] * rows)
    except AssertionError:
        case.expect("result", False, "DTensor throws AssertionError")


def optimizer_state_dict_takes_a_step(case: Case, role: str) -> None:
    model = torch.nn.ParameterList([_tensor(case, [1])])
    optimizer = torch.optim.Adam(model.parameters(), lr=1)
    if role == "trigger":
        get_optimizer_state_dict(model, optimizer)
    model[0].grad = _tensor(case, [1])
    optimizer.step()
    _expect(case, model[0], [0])
