"""The steps that Trainer and Fabric take are those of the reference."""

from typing import Any

import torch
from torch import Tensor, nn

from assay.fixtures.axes.labels import DTYPES, MODEST_SCALE
from assay.fixtures.checks.step_checks import StepChecks, expect_clipped, expect_same_tensors
from assay.fixtures.models.models import Batch, initialize, make_problem
from assay.harness.worker.api.python_case import Case
from assay.suites.lightning.jobs import arguments
from assay.suites.lightning.loops import Loop, Step

ROWS = 8


def _expect_steps(case: Case, checks: StepChecks, batches: list[Batch], steps: list[Step]) -> None:
    for number, (batch, step) in enumerate(zip(batches, steps, strict=False), 1):
        with case.during(f"step {number}"):
            checks.expect_backward(batch, step.loss, step.gradients)
            if step.applied is not None:
                expect_same_tensors(case, "unscaled gradients", step.applied, step.gradients)
            checks.expect_update(step.gradients, step.weights)


def dtype_contract(case: Case, front: str, strategy: str, precision: str) -> None:
    """A layer computes in the low dtype on the rank's device. Weights and gradients stay fp32."""
    problem, dtype = make_problem(case, "mlp"), DTYPES[precision]
    checks, batches = StepChecks(case, problem, dtype), [problem.draw(ROWS) for _ in range(2)]
    seen = set()
    problem.model[-1].register_forward_hook(lambda _, __, out: seen.add((out.dtype, out.device)))

    steps = Loop(case, front, arguments(case, front, strategy, precision), problem.model).train(
        batches
    )

    case.expect_equal("dtype and device of the output", seen, {(dtype, case.device)})
    kept = {t.dtype for step in steps for t in (*step.weights.values(), *step.gradients.values())}
    case.expect_equal("dtype of the weights and gradients", kept, {torch.float32})
    _expect_steps(case, checks, batches, steps)


def gradients_unscaled(case: Case, front: str, accumulation: str) -> None:
    problem = make_problem(case, "mlp")
    checks, batches = (
        StepChecks(case, problem, torch.float16),
        [problem.draw(ROWS) for _ in range(2)],
    )
    given = arguments(case, front, "ddp", "16-mixed")

    steps = Loop(case, front, given, problem.model, accumulation=int(accumulation)).train(batches)

    case.expect_equal("loss scales", [step.scale for step in steps], [MODEST_SCALE] * 2)
    _expect_steps(case, checks, batches, steps)


def fused_parity_with_scaler(case: Case, front: str, optimizer: str) -> None:
    """Both forms take the reference's steps, and skip the one that overflows."""
    problem = make_problem(case, "mlp")
    checks = StepChecks(case, problem, torch.float16, optimizer)
    batches = [problem.draw(ROWS) for _ in range(4)]
    batches[1].inputs[0, 0] = torch.inf
    given = arguments(case, front, "single", "16-mixed")

    steps = Loop(case, front, given, problem.model, optimizer).train(batches)

    scales = [MODEST_SCALE] + [MODEST_SCALE / 2] * 3
    case.expect_equal("loss scales", [step.scale for step in steps], scales)
    expect_same_tensors(case, "skipped weights", steps[1].weights, steps[0].weights)
    del batches[1], steps[1]
    _expect_steps(case, checks, batches, steps)


def clipping(case: Case, front: str, strategy: str, by: str, precision: str) -> None:
    """The limit is half the largest element, whatever the loss scale."""
    problem = make_problem(case, "mlp")
    checks, batch = StepChecks(case, problem, DTYPES[precision]), problem.draw(ROWS)
    largest = [e.values.abs().max() for name, e in checks.expected(batch).items() if name != "loss"]
    limit = float(max(largest).float() / 2)
    given = arguments(case, front, strategy, precision)

    (step,) = Loop(case, front, given, problem.model, clip=(by, limit)).train([batch])

    checks.expect_backward(batch, step.loss, step.gradients)
    clipped = step.applied or {}
    if by == "norm":
        expect_clipped(case, step.gradients, clipped, 2, limit, None)
    else:
        right = {name: value.clamp(-limit, limit) for name, value in step.gradients.items()}
        expect_same_tensors(case, "clipped gradients", clipped, right)
    checks.expect_update(clipped, step.weights)


def ddp_options(case: Case, option: str) -> None:
    """Each option reaches DistributedDataParallel, and the gradients stay right."""
    problem = make_problem(case, "mlp")
    if option == "find_unused_parameters":
        problem.model[1].spare = nn.Parameter(case.normal(3))
    checks, batches = StepChecks(case, problem), [problem.draw(ROWS) for _ in range(3)]
    settings: dict[str, Any] = {option: 2**-10 if option == "bucket_cap_mb" else True}
    loop = Loop(case, "trainer", arguments(case, "trainer", "ddp", **settings), problem.model)

    _expect_steps(case, checks, batches, loop.train(batches))

    stored = ("bucket_bytes_cap", 1024) if option == "bucket_cap_mb" else (option, True)
    case.expect_equal(option, getattr(loop.wrapped, stored[0]), stored[1])


def tensor_parallel(case: Case, front: str) -> None:
    """Both ranks get the whole batch, and half of each layer."""
    problem = make_problem(case, "transformer")
    checks, batch = StepChecks(case, problem), problem.draw(ROWS)
    given = arguments(case, front, "model_parallel", data_parallel_size=1, tensor_parallel_size=2)

    steps = Loop(case, front, given, problem.model).train(
        [Batch(*(torch.cat([t, t]) for t in batch))]
    )

    case.expect("the layers are split", hasattr(problem.model[1].up.weight, "placements"))
    _expect_steps(case, checks, [batch], steps)


def data_parallel(case: Case) -> None:
    """The devices keep their order, the first is the root, and each gets its rows."""
    problem, devices = make_problem(case, "mlp"), case.devices[::-1]
    checks, batches = StepChecks(case, problem), [problem.draw(ROWS)]
    rows: dict[torch.device, Tensor] = {}
    problem.model[0].register_forward_pre_hook(lambda _, x: rows.update({x[0].device: x[0]}))
    given = arguments(case, "fabric", "dp", devices=devices)
    given["devices"] = [device.index for device in devices]

    steps = Loop(case, "fabric", given, problem.model).train(batches)

    case.expect_equal("root device", steps[0].loss.device, devices[0])
    for number, device in enumerate(devices):
        case.expect_same("rows of a device", rows.get(device), batches[0].part(number, 2).inputs)
    _expect_steps(case, checks, batches, steps)


def sync_batchnorm(case: Case) -> None:
    """Two ranks normalize their rows by the statistics of the whole batch."""
    problem = make_problem(case, "mlp")
    problem.model.insert(1, nn.BatchNorm1d(37))
    initialize(case, problem.model)
    checks, batches = StepChecks(case, problem), [problem.draw(32) for _ in range(3)]
    given = arguments(case, "trainer", "ddp") | {"sync_batchnorm": True}

    _expect_steps(case, checks, batches, Loop(case, "trainer", given, problem.model).train(batches))
