"""A DTensor computes what the whole tensor would, however it is placed."""

import functools
import itertools
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from assay.fixtures.axes.labels import line_mesh, square_mesh
from assay.fixtures.checks.hazard import expect_right_or_hazard
from assay.fixtures.checks.reference import reference, wide, with_gradients
from assay.fixtures.checks.step_checks import gathered, whole
from assay.harness.worker.api.python_case import Case

SHAPES = {"even": (12, 12), "uneven": (7, 5), "tiny": (1, 2)}
REFUSALS = ["require placement changes are not supported", "cannot be evenly sharded"]
PLACEMENTS = {"replicate": Replicate(), "rows": Shard(0), "columns": Shard(1), "partial": Partial()}


def _local_part(values: Tensor, mesh: DeviceMesh, placements: Sequence[Placement]) -> Tensor:
    """Worked out here, so that no collective is needed."""
    for placement, size, index in zip(placements, mesh.shape, mesh.get_coordinate(), strict=True):
        if isinstance(placement, Shard):
            length = values.shape[placement.dim]
            rows = -(-length // size)
            first = min(length, index * rows)
            values = values.narrow(placement.dim, first, min(rows, length - first))
        elif isinstance(placement, Partial):
            # Whole numbers that cancel, so that the parts differ in more than their scale.
            offset = torch.arange(values.numel()).view(values.shape) % 3
            values = values - (size - 1) * offset if index == 0 else offset.to(values.dtype)
    return values.contiguous()


def place(case: Case, values: Tensor, mesh: DeviceMesh, *placements: Placement) -> DTensor:
    local = _local_part(values, mesh, placements).to(case.device, copy=True)
    return DTensor.from_local(local, mesh, placements, shape=values.shape, stride=values.stride())


def redistribute(case: Case, mesh: str, size: str) -> None:
    """From every placement to every other, each rank gets its own elements and their gradients."""
    grid = square_mesh(case) if mesh == "2x2" else line_mesh(case)
    values, weights = case.integers(-99, 99, 2, *SHAPES[size]).float()
    layouts = list(itertools.product(PLACEMENTS.values(), repeat=grid.ndim))
    for source, target in itertools.product(layouts, layouts):
        if Partial() in target:
            continue
        with case.during(f"from {source} to {target}"):
            tensor = place(case, values, grid, *source).requires_grad_()
            moved = tensor.redistribute(placements=target)
            case.expect_same("shard", whole(moved.to_local()), _local_part(values, grid, target))
            moved.backward(place(case, weights, grid, *target))
            case.expect_same("gradient", whole(tensor.grad), weights)


# Of two matrices of one shape, a vector as long as a row, and a class for each row.
Operator = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
OPERATORS: dict[str, dict[str, Operator]] = {
    "pointwise": {
        "add": lambda a, b, v, c: a + b,
        "add_number": lambda a, b, v, c: a + 3,
        "mul": lambda a, b, v, c: a * b,
        "broadcast": lambda a, b, v, c: a * v + v,
        "div": lambda a, b, v, c: a / (b.square() + 1),
        "silu": lambda a, b, v, c: F.silu(a),
        "add_in_place": lambda a, b, v, c: (a * 2).add_(b, alpha=3),
        "addcmul": lambda a, b, v, c: torch.addcmul(a, a, b, value=2),
    },
    "reductions": {
        "sum": lambda a, b, v, c: a.sum(),
        "sum_of_rows": lambda a, b, v, c: a.sum(0),
        "mean": lambda a, b, v, c: a.mean(),
        "mean_of_rows": lambda a, b, v, c: a.mean(0),
        "mean_of_columns": lambda a, b, v, c: a.mean(1, keepdim=True),
        "var": lambda a, b, v, c: a.var(0),
        "norm": lambda a, b, v, c: torch.linalg.vector_norm(a.detach()),
        "max": lambda a, b, v, c: a.detach().max(),
        "amin": lambda a, b, v, c: a.detach().amin(0),
        "cumsum": lambda a, b, v, c: a.detach().cumsum(0),
    },
    "products": {
        "mm": lambda a, b, v, c: a @ b.t(),
        "mm_over_rows": lambda a, b, v, c: a.t() @ b,
        "linear": lambda a, b, v, c: F.linear(a.t(), b.t(), v),
        "bmm": lambda a, b, v, c: torch.bmm(a.unsqueeze(2), b.unsqueeze(1)),
    },
    "movement": {
        "transpose": lambda a, b, v, c: a.t().contiguous(),
        "slice": lambda a, b, v, c: a[1:4, 1:],
        "select": lambda a, b, v, c: a[3],
        "cat": lambda a, b, v, c: torch.cat([a, b]),
        "stack": lambda a, b, v, c: torch.stack([a, b], 1),
        "split": lambda a, b, v, c: torch.cat(a.split(2, 1)[::-1], 1),
        "expand": lambda a, b, v, c: a.expand(2, -1, -1),
        "gather": lambda a, b, v, c: a.detach().gather(1, c.unsqueeze(1)),
        "embedding": lambda a, b, v, c: F.embedding(c, a.detach()),
    },
    "normalizations": {
        "softmax": lambda a, b, v, c: a.softmax(1),
        "log_softmax": lambda a, b, v, c: a.log_softmax(0),
        "layer_norm": lambda a, b, v, c: F.layer_norm(a, v.shape, v, v),
        "rms_norm": lambda a, b, v, c: F.rms_norm(a, v.shape, v),
    },
    "losses": {
        "cross_entropy": lambda a, b, v, c: F.cross_entropy(a, c),
        "summed_nll": lambda a, b, v, c: F.nll_loss(a, c, reduction="sum"),
        "weighted_nll": lambda a, b, v, c: F.nll_loss(a, c, v.detach().square() + 1),
        "ignoring_nll": lambda a, b, v, c: F.nll_loss(a, c, ignore_index=0),
        "squared_error": lambda a, b, v, c: (a - b).square().mean(),
    },
}


def _results(
    operator: Operator, inputs: list[Tensor], weight_like: Callable[[Tensor], Tensor]
) -> dict[str, Tensor]:
    leaves = {name: tensor.requires_grad_() for name, tensor in zip("abv", inputs, strict=False)}
    outputs = {"output": operator(*inputs)}
    if not outputs["output"].requires_grad:
        return outputs
    return with_gradients(outputs, leaves, {"output": weight_like(outputs["output"])})


def operators(case: Case, kind: str, placement: str, size: str) -> None:
    mesh, (rows, columns) = line_mesh(case), SHAPES[size]
    # With a shape of its own, it cannot meet the defect of gathers_twice() after another case.
    columns += placement == "partial"
    classes = case.integers(1, columns - 1, rows)
    # One rank ignores more rows than the other.
    classes[:2] = 0
    values = [*case.normal(2, rows, columns), case.normal(columns), classes]
    matrix = PLACEMENTS[placement]
    layouts = [matrix, matrix, Replicate(), Shard(0) if placement == "rows" else Replicate()]
    pattern = case.normal(rows * columns * columns + 2 * rows * columns)

    def weights(output: Tensor) -> Tensor:
        return pattern[: output.numel()].view(output.shape)

    def on_host(operator: Operator) -> dict[str, Tensor]:
        return _results(operator, [*map(wide, values)], weights)

    for name, operator in OPERATORS[kind].items():
        placed = [place(case, *pair) for pair in zip(values, [mesh] * 4, layouts, strict=True)]
        try:
            actual = _results(
                operator, placed, lambda y: place(case, weights(y), mesh, Replicate())
            )
        except RuntimeError as error:
            # A refusal is no wrong result, and every rank gets it before it sends anything.
            if not any(words in str(error) for words in REFUSALS):
                raise
            case.remark(f"DTensor refuses {name}")
            continue
        expected = reference(case, functools.partial(on_host, operator))
        for part, value in gathered(actual).items():
            case.expect_close(f"{name}: {part}", value, expected[part])


def gathers_twice(case: Case) -> None:
    """What DTensor has cached for one placement does not spoil a gather from another."""
    mesh, values, index = (
        line_mesh(case),
        case.integers(-9, 9, 9, 3).float(),
        case.integers(0, 2, 9, 1),
    )
    for placement in (Shard(1), Partial()):
        result = place(case, values, mesh, placement).gather(
            1, place(case, index, mesh, Replicate())
        )
        case.expect_same("output", whole(result), values.gather(1, index))


def writes_through_a_slice(case: Case) -> None:
    tensor = place(case, torch.tensor([1.0, 2, 3, 4]), line_mesh(case), Shard(0))
    tensor[1:3].fill_(7)
    hazard = "A write to a slice of a sharded dimension of a DTensor goes to a copy, and is lost."
    expect_right_or_hazard(case, whole(tensor), [1, 7, 7, 4], [1, 2, 3, 4], hazard)
