"""Small programs give the same outputs, gradients and updated inputs when they are compiled."""

import torch

from assay.harness.worker.api.python_case import Case
from assay.suites.compile.generator import generate
from assay.suites.compile.program import Program
from assay.suites.compile.shrinking import describe, smallest_examples, stages_at_fault
from assay.suites.compile.trial import Trial

PROGRAMS_PER_GRAPH = 8

# What people write, and what a compiler must take apart: whether it trains, and the programs.
IDIOMS = {
    "updates": (
        False,
        [
            "b.copy_(a[:]); a.mul_(10)",
            "b[0:, :] = a[0:, :]; a.mul_(10)",
            "b[1:].copy_(a[:-1]); a.zero_()",
            "v1 = a.clone(); a.copy_(b); b.copy_(v1)",
            "v1 = a + 0; a.add_(1); v2 = v1 * 1",
            "a.index_add_(0, repeated, b[:3]); v2 = a.roll(1, 0)",
            "v1 = a[unique]; a.index_fill_(0, unique, 9); b.add_(a)",
            "a.t()[1].mul_(3); a[1].add_(b[0])",
        ],
    ),
    "overlaps": (
        False,
        [
            "a.copy_(a.flip(1))",
            "a.index_put_((unique,), b[:2]); a.copy_(a.flip(0))",
            "a[1:].copy_(a[:-1].clone())",
            "b.copy_(b.cumsum(1))",
            "torch._foreach_add_([a, b], [b.flip(1), a.flip(1)])",
        ],
    ),
    "pooling": (
        True,
        [
            "v1 = F.avg_pool1d(a * 0.07, 3, ceil_mode=True)",
            "v1 = F.avg_pool1d(a * 0.07, 3, 2, 1, count_include_pad=False)",
            "v1 = F.adaptive_avg_pool1d(a * 0.07, 4)",
            "v1 = F.max_pool1d(a, 3, ceil_mode=True)",
            "v1 = a.amax(0, keepdim=True) * b",
            "v1 = F.interpolate(a[None] * 0.07, scale_factor=2, mode='linear')",
            "v1 = F.pad(a, (2, 3), mode='reflect')",
        ],
    ),
    "scattering": (
        True,
        [
            "v1 = a.diagonal_scatter(torch.zeros_like(a[:, 0])).sum()",
            "v1 = a.diagonal_scatter(b.diagonal(1), 1)",
            "v1 = a.select_scatter(b[0], 0, 2)",
            "v1 = a.slice_scatter(b[:, ::2] * 2, 1, step=2)",
            "v1 = a.index_put((repeated,), b[:3], accumulate=True)",
            "v1 = a.index_copy(0, unique, b[:2])",
            "v1 = a.scatter_add(0, repeated[:, None].expand(3, 4), b[:3, :4])",
            "v1 = F.embedding(repeated, a) * b[:3]",
        ],
    ),
}


def _check(case: Case, programs: list[Program], compiler: str, training: bool) -> None:
    trial = Trial(case, training, {program.shape for program in programs})
    failing = {}
    for program, outcome in trial.run(programs, compiler).items():
        if outcome.fault:
            failing[program] = outcome.fault
            continue
        for name, right in outcome.expected.items():
            actual = outcome.actual[name]
            case.expect_close(name, actual, right)
            case.expect_equal(
                "dtype", actual.dtype, torch.bool if name[0] == "m" else torch.float32
            )
    examples = smallest_examples(trial, programs, failing, compiler)
    for example, stage in zip(examples, stages_at_fault(trial, examples, compiler), strict=True):
        check = f"{example.fault.what} after {example.program.operations()}"
        case.expect(check, False, describe(trial, example, stage))


def _would_race(case: Case, compiler: str) -> bool:
    """Inductor gets overlaps wrong. In parallel kernels that is a race, and blames a device."""
    return compiler == "inductor" and case.device.type != "cpu"


def generated(case: Case, compiler: str, mode: str, batch: str) -> None:
    """The programs depend on the mode and the batch, and only their inputs on the run's seed."""
    training = mode == "training"
    seeds = [f"{mode} {batch} {number}" for number in range(PROGRAMS_PER_GRAPH)]
    programs = [generate(seed, training) for seed in seeds]
    if _would_race(case, compiler):
        programs = [program for program in programs if not program.overlaps()]
    _check(case, programs, compiler, training)


def idioms(case: Case, compiler: str, kind: str) -> None:
    if kind == "overlaps" and _would_race(case, compiler):
        case.skip("Requires: [the processor, elsewhere Inductor's known defects here are races]")
    training, texts = IDIOMS[kind]
    programs = [Program((4, 11), tuple(text.split("; "))) for text in texts]
    _check(case, programs, compiler, training)
