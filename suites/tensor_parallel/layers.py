"""Layers that are split among ranks compute what the whole layers would."""

from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor
from torch.distributed import _functional_collectives as collectives
from torch.distributed.tensor import Shard
from torch.distributed.tensor.experimental import context_parallel
from torch.distributed.tensor.experimental._context_parallel import _attention as ring
from torch.distributed.tensor.parallel import loss_parallel

from assay.fixtures.axes.labels import DTYPES, autocast, line_mesh, make_optimizer, square_mesh
from assay.fixtures.checks.reference import expect_all, reference, wide, with_gradients
from assay.fixtures.checks.step_checks import StepChecks, gathered, whole
from assay.fixtures.models.models import classify, make_problem
from assay.fixtures.workloads.parallel import shard, split_transformer
from assay.harness.worker.api.python_case import Case, Expected
from assay.suites.tensor_parallel.dtensor import place


def transformer(case: Case, split: str, precision: str) -> None:
    problem = make_problem(case, "transformer")
    checks = StepChecks(case, problem, DTYPES[precision], "adamw")
    network, with_fsdp = problem.model.to(case.device), split.endswith("fsdp")
    mesh = square_mesh(case)["inner"] if with_fsdp else line_mesh(case)
    split_transformer(network, mesh, by_sequence=split.startswith("sequence"))
    if with_fsdp:
        shard(network, square_mesh(case)["outer"])
    optimizer = make_optimizer("adamw", network.parameters())
    for step in (1, 2):
        batch = problem.draw(4)
        inputs, targets = batch.part(case.rank // 2, case.world_size // 2).on(case.device)
        with autocast(case, precision):
            loss = classify(network(inputs), targets)
        loss.backward()
        with case.during(f"step {step}"):
            checks.finish_step(network, optimizer, batch, loss)


def parallel_loss(case: Case, variant: str) -> None:
    """Each rank has the logits of only some classes, and the first has one more."""
    rows, classes = 6, 37
    logits, targets = 4 * case.normal(rows, classes), case.integers(0, classes - 1, rows)
    weight = case.normal(classes).square() + 1
    if variant == "ignored":
        targets[:2] = -100

    def results(x: Tensor, labels: Tensor, class_weight: Tensor) -> dict[str, Tensor]:
        options = {"weighted": {"weight": class_weight}, "sum": {"reduction": "sum"}}
        loss = F.cross_entropy(x.requires_grad_(), labels, **options.get(variant, {}))
        loss.backward()
        return {"loss": loss, "gradient": x.grad}

    with loss_parallel():
        split = place(case, logits, line_mesh(case), Shard(1))
        actual = results(split, targets.to(case.device), weight.to(case.device))
    expected = reference(case, lambda: results(wide(logits), targets, wide(weight)))
    expect_all(case, gathered(actual), expected)


def _ring_on_the_host(case: Case, parts: list[Tensor], causal: bool) -> list[Tensor]:
    """context_parallel() serves only CUDA's kernels, so its ring is given the CPU's."""
    q, k, v, incoming = parts
    group, aten = line_mesh(case).get_group(), torch.ops.aten
    forward = aten._scaled_dot_product_flash_attention_for_cpu.default
    backward = aten._scaled_dot_product_flash_attention_for_cpu_backward.default
    output, log_sums = ring._templated_ring_attention(group, 2, forward, q, k, v, causal)[:2]
    gradients = ring._templated_ring_attention_backward(
        group, 2, backward, incoming, "grad_out", q, k, v, output, log_sums, causal, dropout_p=0.0
    )
    return [output, *gradients[:3]]


def context(case: Case, mask: str, rotation: str) -> None:
    """Each rank has some positions of a sequence. With a causal mask, early and late ones."""
    # CUDA pads its sums to 32 queries, so each of the ring's half blocks must be that long.
    causal, length = mask == "causal", 64 * case.world_size
    values = list(case.normal(4, 1, 2, length, 16))
    ring.set_rotate_method(rotation)
    ring._cp_options.enable_load_balance = causal
    parts = [value.to(case.device, copy=True) for value in values]
    positions = torch.arange(length, device=case.device)

    def attend(q: Tensor, k: Tensor, v: Tensor, incoming: Tensor) -> dict[str, Tensor]:
        leaves = {
            "query": q.requires_grad_(),
            "key": k.requires_grad_(),
            "value": v.requires_grad_(),
        }
        output = F.scaled_dot_product_attention(q, k, v, is_causal=causal)
        return with_gradients({"output": output}, leaves, {"output": incoming})

    expected = reference(case, lambda: attend(*map(wide, values)))
    buffers: Any = {"buffers": [*parts, positions], "buffer_seq_dims": [2, 2, 2, 2, 0]}
    with context_parallel(line_mesh(case), **buffers):
        own = positions.to("cpu", copy=True)
        if case.device.type == "cpu":
            actual = _ring_on_the_host(case, parts, causal)
        else:
            actual = list(attend(*(part.detach() for part in parts)).values())
    case.expect_equal("positions of a rank", len(own), length // case.world_size)
    for (name, right), found in zip(expected.items(), actual, strict=True):
        case.expect_close(name, whole(found), Expected(right.values[:, :, own], right.bound))


def experts(case: Case, routing: str) -> None:
    """Tokens travel to the rank of their expert and back, and so do their gradients."""
    ranks, tokens, width = case.world_size, 11, 16
    inputs, incoming = case.normal(2, ranks, tokens, width)
    weights = case.normal(ranks, width, width) / 4
    routes = case.integers(0, 0 if routing == "one_expert" else ranks - 1, ranks, tokens)

    def dense() -> dict[str, Tensor]:
        x, w = wide(inputs).requires_grad_(), wide(weights).requires_grad_()
        output = (x.unsqueeze(-2) @ w[routes]).squeeze(-2).tanh()
        found = with_gradients({"output": output}, {"tokens": x, "expert": w}, {"output": incoming})
        return {name: value[case.rank] for name, value in found.items()}

    x = inputs[case.rank].to(case.device, copy=True).requires_grad_()
    expert = place(case, weights, line_mesh(case), Shard(0)).requires_grad_().to_local()[0]
    order = routes[case.rank].argsort(stable=True).to(case.device)
    sent = routes[case.rank].bincount(minlength=ranks).tolist()
    received = (routes == case.rank).sum(1).tolist()
    exchange = collectives.all_to_all_single_autograd
    arrived = exchange(x[order], received, sent, dist.group.WORLD)
    output = exchange((arrived @ expert).tanh(), sent, received, dist.group.WORLD)[order.argsort()]
    actual = with_gradients(
        {"output": output}, {"tokens": x, "expert": expert}, {"output": incoming[case.rank]}
    )
    expect_all(case, gathered(actual), reference(case, dense))
