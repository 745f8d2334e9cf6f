"""A pipeline gives the loss and the gradients of the whole batch."""

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed import pipelining

from assay.fixtures.checks.step_checks import StepChecks, gradients_of
from assay.fixtures.models.models import classify, make_problem
from assay.harness.worker.api.python_case import Case

ROWS = 12
SCHEDULES = {
    "gpipe": pipelining.ScheduleGPipe,
    "1f1b": pipelining.Schedule1F1B,
    "interleaved": pipelining.ScheduleInterleaved1F1B,
}


def trains(case: Case, schedule: str, ranks: str, model: str, microbatches: str) -> None:
    """The second batch shows what the first has left in the stages' buffers."""
    problem = make_problem(case, model)
    checks = StepChecks(case, problem)
    count = int(ranks) * (2 if schedule == "interleaved" else 1)
    layers = len(problem.model) // count
    own = {
        index: problem.model[index * layers : (index + 1) * layers].to(case.device)
        for index in range(case.rank, count, case.world_size)
    }
    stages = [pipelining.PipelineStage(part, i, count, case.device) for i, part in own.items()]
    runner = SCHEDULES[schedule](
        stages if schedule == "interleaved" else stages[0], int(microbatches), classify
    )
    # NCCL requires that a group's first call be one of all its ranks.
    dist.all_reduce(torch.zeros(1, device=case.device))

    for step in (1, 2):
        batch = problem.draw(ROWS)
        inputs, targets = batch.on(case.device)
        losses: list[Tensor] = []
        nn.ModuleList(own.values()).zero_grad()
        last = {"target": targets, "losses": losses} if count - 1 in own else {}
        runner.step(*([inputs] if 0 in own else []), **last)

        expected = checks.expected(batch)
        with case.during(f"step {step}"):
            if last:
                case.expect_equal("number of losses", len(losses), int(microbatches))
                case.expect_close("loss", torch.stack(losses).mean(), expected["loss"])
            for part in own.values():
                gradients = gradients_of(part)
                for name, _ in part.named_parameters():
                    check = f"gradient of {name}"
                    case.expect_close(check, gradients.get(name), expected[check])
