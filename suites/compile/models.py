"""Compiled models and optimizers train as the reference does."""

import torch
from torch import Tensor
from torch._dynamo.utils import counters

from assay.fixtures.axes.labels import DTYPES, autocast, make_optimizer
from assay.fixtures.checks.step_checks import StepChecks, gradients_of, weights_of
from assay.fixtures.models.models import classify, make_problem
from assay.fixtures.workloads.compiler import compiled
from assay.harness.worker.api.python_case import Case

ROWS = 6


def _train(
    case: Case, compiler: str, name: str, precision: str, steps: int, **options: str
) -> None:
    problem = make_problem(case, name)
    checks = StepChecks(case, problem, DTYPES[precision])
    network = problem.model.to(case.device)
    optimizer = make_optimizer("sgd", network.parameters())

    def forward(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits = network(inputs)
        return logits.detach(), classify(logits, targets)

    run = compiled(case, forward, compiler, **options)
    for step in range(1, steps + 1):
        batch = problem.draw(ROWS)
        with case.during(f"step {step}"):
            torch.compiler.cudagraph_mark_step_begin()
            with autocast(case, precision):
                logits, loss = run(*batch.on(case.device))
            case.expect_equal("dtype of the output", logits.dtype, DTYPES[precision])
            value = loss.detach().clone()
            loss.backward()
            checks.finish_step(network, optimizer, batch, value)


def model(case: Case, compiler: str, model: str) -> None:
    _train(case, compiler, model, "32-true", steps=2)


def mixed_precision(case: Case, compiler: str, model: str) -> None:
    if (
        compiler == "inductor"
        and case.device.type == "cuda"
        and not torch.cuda.is_bf16_supported(including_emulation=False)
    ):
        case.skip("Requires: [bf16 in Triton, this GPU only emulates it]")
    _train(case, compiler, model, "bf16-mixed", steps=2)


def cuda_graphs(case: Case) -> None:
    """The first step warms up, the second is recorded, and the others are replayed."""
    if torch.cuda.get_allocator_backend() != "native":
        case.skip("Requires: [PyTorch's own allocator, PYTORCH_CUDA_ALLOC_CONF names another]")
    _train(case, "inductor", "mlp", "32-true", steps=4, mode="reduce-overhead")
    counts = counters["inductor"]
    case.expect_equal("graphs that Inductor did not record", counts["cudagraph_skips"], 0)
    case.expect("a graph was recorded", "cudagraph_recorded_non_static_inputs" in counts)


def optimizer(case: Case, compiler: str, optimizer: str) -> None:
    problem = make_problem(case, "convolutional")
    checks = StepChecks(case, problem, optimizer=optimizer)
    network = problem.model.to(case.device)
    stepper = make_optimizer(optimizer, network.parameters())
    # Optimizers break the graph on purpose.
    update = compiled(case, lambda: stepper.step(), compiler, fullgraph=False)
    for step in (1, 2, 3):
        for parameter in network.parameters():
            parameter.grad = case.normal(*parameter.shape).to(case.device)
        gradients = gradients_of(network)
        with case.during(f"step {step}"):
            update()
            checks.expect_update(gradients, weights_of(network))
