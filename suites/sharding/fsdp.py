"""A model under fully_shard trains as one that is whole."""

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import CPUOffloadPolicy, MixedPrecisionPolicy

from assay.fixtures.axes.labels import DTYPES, MODEST_SCALE, line_mesh, make_optimizer, square_mesh
from assay.fixtures.checks.step_checks import (
    StepChecks,
    expect_clipped,
    expect_same_tensors,
    gradients_of,
    weights_of,
)
from assay.fixtures.models.models import Batch, classify, make_problem
from assay.fixtures.workloads.parallel import shard
from assay.harness.worker.api.python_case import Case

ROWS_PER_RANK = 4


def _mesh(case: Case, label: str) -> DeviceMesh:
    return square_mesh(case) if label == "hsdp" else line_mesh(case)


def _loss(case: Case, model: nn.Module, rows: Batch, dtype: torch.dtype = torch.float32) -> Tensor:
    inputs, targets = rows.on(case.device)
    logits = model(inputs)
    case.expect_equal("dtype of the output", logits.dtype, dtype)
    return classify(logits, targets)


def _expect_shards(case: Case, model: nn.Module, weights: dict[str, Tensor]) -> None:
    for name, parameter in model.named_parameters():
        mesh = parameter.device_mesh
        rows = -(-len(weights[name]) // mesh.shape[-1])
        first = rows * mesh.get_coordinate()[-1]
        with case.during(name):
            case.expect_same("shard", parameter.to_local(), weights[name][first : first + rows])


def trains(case: Case, mesh: str, model: str, precision: str, option: str, optimizer: str) -> None:
    """Each rank holds its own rows of every weight, and two steps are those of the whole batch."""
    problem = make_problem(case, model)
    network, dtype = problem.model, DTYPES[precision]
    if option == "frozen":
        next(network[1].parameters()).requires_grad_(False)
    if option == "unused":
        network[1].spare = nn.Parameter(case.normal(1, 3))
    checks = StepChecks(case, problem, dtype, optimizer)
    options = {
        "mp_policy": MixedPrecisionPolicy(dtype, reduce_dtype=torch.float32),
        "reshard_after_forward": option != "keeps_weights",
    }
    if option == "offloads":
        options["offload_policy"] = CPUOffloadPolicy(pin_memory=case.device.type == "cuda")
    shard(network, _mesh(case, mesh), **options)
    _expect_shards(case, network, checks.weights)

    stepper = make_optimizer(optimizer, network.parameters())
    parts = 2 if option == "accumulates" else 1
    for step in (1, 2):
        batch = problem.draw(ROWS_PER_RANK * case.world_size)
        own = batch.part(case.rank, case.world_size)
        with case.during(f"step {step}"):
            total = torch.zeros((), device=case.device)
            for part in range(parts):
                network.set_requires_gradient_sync(part == parts - 1)
                loss = _loss(case, network, own.part(part, parts), dtype) / parts
                loss.backward()
                total += loss.detach()
            checks.finish_step(network, stepper, batch, total)


def on_all_devices(case: Case) -> None:
    trains(case, "fsdp", "tied", "32-true", "plain", "adamw_foreach")


def clips(case: Case, mesh: str, norm: str) -> None:
    """clip_grad_norm_ takes the norm of all shards together, and counts no replica twice."""
    problem = make_problem(case, "mlp")
    shard(problem.model, _mesh(case, mesh))
    batch = problem.draw(ROWS_PER_RANK * case.world_size)
    _loss(case, problem.model, batch.part(case.rank, case.world_size)).backward()
    before = gradients_of(problem.model)
    limit = max(float(gradient.abs().max()) for gradient in before.values()) / 2

    total = nn.utils.clip_grad_norm_(problem.model.parameters(), limit, float(norm))

    expect_clipped(case, before, gradients_of(problem.model), float(norm), limit, total)


def scaler(case: Case, mesh: str, optimizer: str) -> None:
    """An overflow in one rank's shard makes every rank skip the step. The other steps are right."""
    problem = make_problem(case, "mlp")
    network = problem.model
    checks = StepChecks(case, problem, torch.float16, optimizer)
    shard(network, _mesh(case, mesh), mp_policy=MixedPrecisionPolicy(torch.float16, torch.float32))
    stepper = make_optimizer(optimizer, network.parameters())
    loss_scaler = torch.amp.GradScaler(case.device.type, init_scale=MODEST_SCALE)
    scale = MODEST_SCALE
    for step, overflows in enumerate((False, True, False), 1):
        batch = problem.draw(ROWS_PER_RANK * case.world_size)
        with case.during(f"step {step}"):
            loss = _loss(case, network, batch.part(case.rank, case.world_size), torch.float16)
            loss_scaler.scale(loss).backward()
            gradients = gradients_of(network, scale)
            checks.expect_backward(batch, loss, gradients)
            spoilt = next(network.parameters()).grad
            # Replicas of a shard have the same gradient.
            if overflows and spoilt.device_mesh.get_coordinate()[-1] == 1:
                spoilt.to_local()[0] = torch.inf
            loss_scaler.step(stepper)
            loss_scaler.update()
            stepper.zero_grad()
            if overflows:
                scale /= 2
                expect_same_tensors(case, "skipped weights", weights_of(network), checks.weights)
            else:
                checks.expect_update(gradients, weights_of(network))
            case.expect_equal("loss scale", loss_scaler.get_scale(), scale)
