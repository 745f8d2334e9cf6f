"""A job that is saved with torch.distributed.checkpoint goes on as if it had not been."""

import copy
import functools
from typing import Any

import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import Tensor, nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import DeviceMesh

from assay.fixtures.axes.labels import line_mesh, make_optimizer, square_mesh
from assay.fixtures.checks.step_checks import StepChecks, expect_same_tensors, gathered, weights_of
from assay.fixtures.models.models import Batch, Problem, classify, initialize, make_problem
from assay.fixtures.workloads.parallel import shard, shared_folder, split_transformer
from assay.harness.worker.api.python_case import Case

ROWS = 12


@functools.cache
def _host_group(*ranks: int) -> Any:
    """Of these ranks, or of all. Saving in the background needs a group that serves the host."""
    return dist.new_group(list(ranks) or None, backend="gloo")


@functools.cache
def _first_two(device_type: str) -> DeviceMesh:
    return DeviceMesh(device_type, [0, 1])


class Job:
    """A copy of the problem's model. All of a job's ranks make the same calls."""

    def __init__(self, case: Case, problem: Problem, layout: str, optimizer: str) -> None:
        self._case = case
        self._part = (0, 1) if layout in ("whole", "tensor") else (case.rank, case.world_size)
        self.model = copy.deepcopy(problem.model).to(case.device)
        if layout == "ddp":
            self.model = nn.parallel.DistributedDataParallel(self.model)
        elif layout == "fsdp":
            shard(self.model, line_mesh(case))
        elif layout == "first_two":
            self._part = (case.rank, 2)
            shard(self.model, _first_two(case.device.type))
        elif layout == "tensor":
            split_transformer(self.model, line_mesh(case))
        elif layout == "2x2":
            self._part = (case.rank // 2, 2)
            split_transformer(self.model, square_mesh(case)["inner"])
            shard(self.model, square_mesh(case)["outer"])
        self.optimizer = make_optimizer(optimizer, self.model.parameters())

    def backward(self, batch: Batch) -> None:
        inputs, targets = batch.part(*self._part).on(self._case.device)
        classify(self.model(inputs), targets).backward()

    def train(self, batches: list[Batch]) -> None:
        for batch in batches:
            self.backward(batch)
            self.optimizer.step()
            self.optimizer.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """Read from the objects themselves, and not through the functions under test."""
        return weights_of(self.model) | gathered(
            {
                f"{key} of {name}": value
                for name, parameter in self.model.named_parameters()
                for key, value in self.optimizer.state.get(parameter, {}).items()
            }
        )

    def _state_dict(self) -> dict[str, Any]:
        model, optimizer = get_state_dict(self.model, self.optimizer)
        return {"model": model, "optimizer": optimizer}

    def save(self, folder: str, saving: str, then: list[Batch], group: Any = None) -> None:
        """Trains on `then` afterwards, and for `async` while the files are being written."""
        if saving == "sync":
            dcp.save(self._state_dict(), checkpoint_id=folder, process_group=group)
            return self.train(then)
        group = group or _host_group()
        # Copying ahead, its thread would make a context on GPU 0, whichever the rank has.
        writer = dcp.FileSystemWriter(folder, per_thread_copy_ahead=0)
        pending = dcp.async_save(self._state_dict(), storage_writer=writer, process_group=group)
        self.train(then)
        pending.result()

    def load(self, folder: str, group: Any = None) -> None:
        state = self._state_dict()
        dcp.load(state, checkpoint_id=folder, process_group=group)
        set_state_dict(
            self.model,
            self.optimizer,
            model_state_dict=state["model"],
            optim_state_dict=state["optimizer"],
        )


def saving_changes_nothing(case: Case, layout: str, saving: str, when: str) -> None:
    problem = make_problem(case, "mlp")
    before = [problem.draw(ROWS) for _ in range(0 if when == "before_first_step" else 2)]
    after = [problem.draw(ROWS)]
    unsaved, saved = (Job(case, problem, layout, "adamw") for _ in range(2))
    unsaved.train(before + after)

    saved.train(before)
    weights = weights_of(saved.model)
    saved.save(shared_folder(case), saving, then=[])
    expect_same_tensors(case, "weights after saving", weights_of(saved.model), weights)
    saved.train(after)

    states = saved.state(), unsaved.state()
    for what, start in (("averages", "exp_avg"), ("step counts", "step")):
        parts = ({key: own[key] for key in own if key.startswith(start)} for own in states)
        expect_same_tensors(case, what, *parts)
    expect_same_tensors(case, "next weights", weights_of(saved.model), weights_of(unsaved.model))


def resumes(case: Case, layout: str, saving: str, optimizer: str) -> None:
    """A job with other weights loads the checkpoint, and ends with the bits of the unbroken one."""
    problem, folder = make_problem(case, "mlp"), shared_folder(case)
    batches = [problem.draw(ROWS) for _ in range(4)]
    unbroken = Job(case, problem, layout, optimizer)
    unbroken.train(batches[:2])
    at_saving = unbroken.state()
    unbroken.save(folder, saving, then=batches[2:])

    initialize(case, problem.model)
    resumed = Job(case, problem, layout, optimizer)
    resumed.load(folder)
    expect_same_tensors(case, "loaded state", resumed.state(), at_saving)
    resumed.train(batches[2:])
    expect_same_tensors(case, "final state", resumed.state(), unbroken.state())


CHANGES = {
    "2_to_1": ("fsdp", "whole"),
    "1_to_2": ("whole", "fsdp"),
    "fsdp_to_tensor": ("fsdp", "tensor"),
    "tensor_to_fsdp": ("tensor", "fsdp"),
    "2_to_3": ("first_two", "fsdp"),
    "4_to_2": ("fsdp", "first_two"),
    "2x2_to_4": ("2x2", "fsdp"),
}


def resumes_elsewhere(case: Case, change: str, saving: str) -> None:
    """The state is split in another way and keeps its bits. Later sums have another order."""
    layouts = CHANGES[change]
    model = "transformer" if {"tensor", "2x2"} & set(layouts) else "mlp"
    problem, folder = make_problem(case, model), shared_folder(case)
    batches = [problem.draw(ROWS) for _ in range(3)]
    checks = StepChecks(case, problem, optimizer="adamw")
    groups = {}
    if "first_two" in layouts:
        _first_two(case.device.type)
        groups["first_two"] = _host_group(0, 1)
    saves, loads = (layout != "first_two" or case.rank < 2 for layout in layouts)

    kept: list[Any] = [None]
    if saves:
        first = Job(case, problem, layouts[0], "adamw")
        for batch in batches[:2]:
            first.backward(batch)
            checks.finish_step(first.model, first.optimizer)
        kept = [(first.state(), checks.weights, checks.applied)]
        first.save(folder, saving, batches[2:], groups.get(layouts[0]))
    dist.broadcast_object_list(kept, group=_host_group())
    at_saving, checks.weights, checks.applied = kept[0]
    if not loads:
        return

    initialize(case, problem.model)
    resumed = Job(case, problem, layouts[1], "adamw")
    resumed.load(folder, groups.get(layouts[1]))
    expect_same_tensors(case, "loaded state", resumed.state(), at_saving)
    resumed.backward(batches[2])
    checks.finish_step(resumed.model, resumed.optimizer, batches[2])
