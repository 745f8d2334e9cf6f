"""The features of torch.compile that change how a graph is made or found."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._dynamo.utils import counters
from torch._functorch import config as functorch_config
from torch._inductor.codecache import PyCodeCache
from torch.nn.attention import flex_attention as flex

from assay.fixtures.checks.reference import expect_function
from assay.fixtures.workloads.compiler import compiled, graphs
from assay.harness.worker.api.python_case import Case


def dynamic_shapes(case: Case, compiler: str) -> None:
    """One graph serves sizes under a vector, of whole vectors, and with a tail."""

    def function(x: Tensor, scale: Tensor) -> Tensor:
        joined = torch.cat([x, x.flip(0) / x.shape[1]])
        return (joined * scale).softmax(1) + joined.mean(0) * joined.sum(1, keepdim=True).tanh()

    run = compiled(case, function, compiler, dynamic=True)
    for rows, columns in ((5, 37), (2, 3), (3, 64), (17, 130)):
        with case.during(f"{rows} x {columns}"):
            inputs = {"x": case.normal(rows, columns), "scale": case.normal(columns)}
            expect_function(case, run, function, inputs)
    case.expect("a graph serves several shapes", graphs() < 4, "each shape has its own graph")


def memory_budget(case: Case, compiler: str, budget: str) -> None:
    """Whatever is recomputed to save memory, the backward pass has the masks of the forward one."""
    size, scale = 1024, case.integers(1, 8, 1024).float().to(case.device)
    run = compiled(
        case, lambda x: (F.dropout(x * scale), F.dropout(x * scale), torch.rand_like(x)), compiler
    )
    masks = []
    for _ in range(2):
        x = torch.ones(size, device=case.device, requires_grad=True)
        with functorch_config.patch(activation_memory_budget=float(budget)):
            first, second, uniform = run(x)
            (first + 32 * second).sum().backward()
        case.expect_same("gradient", x.grad, first + 32 * second)
        for output in (first, second):
            masks.append(output != 0)
            case.expect_same("output", output, 2 * scale * masks[-1])
    # Each of these counts fair coins, whose standard deviation is half the root of their number.
    spread = case.format_of(torch.float32).sigmas * math.sqrt(size) / 2
    pairs = {
        "kept": masks[0],
        "a number under a half": uniform < 0.5,
        "two dropouts": masks[0] == masks[1],
        "two calls": masks[0] == masks[2],
    }
    for name, coins in pairs.items():
        count = int(coins.sum())
        case.expect(f"chance of {name}", abs(count - size / 2) <= spread, f"{count} of {size}")


def cache(case: Case) -> None:
    """A graph from the cache on disk computes the same, and is not served for another function."""
    inputs = {"x": case.normal(5, 37)}

    def check(shift: float) -> None:
        def function(x: Tensor) -> Tensor:
            return (x + shift).sin().flip(0).sum(1)

        PyCodeCache.cache_clear()
        expect_function(case, compiled(case, function, "inductor"), function, inputs)

    with case.during("first"):
        check(1)
    with case.during("again"):
        check(1)
        hits = counters["inductor"]["fxgraph_cache_hit"]
        case.expect("the cache was used", hits > 0, "the graph was compiled again")
    with case.during("with another constant"):
        check(2)


def flex_attention(case: Case) -> None:
    """A sliding causal window over several blocks, and a bias by distance."""
    length, window = 300, 150
    if case.device.type == "cpu" and torch.backends.cpu.get_cpu_capability()[:3] != "AVX":
        case.skip("Requires: [FlexAttention, on a processor it needs AVX2]")

    def is_seen(batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (query >= key) & (query - key < window)

    def biased(score: Tensor, batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return score - (head + 1) * (query - key) / 64

    def formula(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        places = torch.arange(length)
        head = torch.arange(q.shape[1]).view(-1, 1, 1)
        where = (head, head, places[:, None], places)
        scores = biased(q @ k.mT / math.sqrt(q.shape[-1]), *where)
        return scores.masked_fill(~is_seen(*where), -math.inf).softmax(-1) @ v

    blocks = flex.create_block_mask(is_seen, None, None, length, length, case.device)
    run = compiled(case, lambda *qkv: flex.flex_attention(*qkv, biased, blocks), "inductor")
    inputs = {name: case.normal(1, 2, length, 32) for name in ("query", "key", "value")}
    # The CPU has no backward pass for it.
    expect_function(case, run, formula, inputs, backward=case.device.type != "cpu")
