"""Small programs give the same outputs, gradients and updated inputs when they are compiled."""

from collections.abc import Iterable

import torch
from torch import Tensor

from assay.fixtures.checks.reference import reference, wide
from assay.fixtures.workloads.compiler import compiled
from assay.harness.worker.api.python_case import Case, Expected
from assay.suites.compile.generator import generate, is_valid
from assay.suites.compile.program import INDICES, Call, Program, Tensors, results_of

PROGRAMS_PER_GRAPH = 8
# Shrinking compiles a graph for each line that it removes, so a compiler that gets everything
# wrong would pass the deadline.
MOST_SHRUNK = 4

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


class Trial:
    """Runs programs, many to a graph. Those of one shape get the same values."""

    def __init__(self, case: Case, training: bool, shapes: Iterable[tuple[int, ...]]) -> None:
        self._case, self._training = case, training
        self._values = {shape: case.integers(-4, 4, 2, *shape).float() for shape in sorted(shapes)}
        self._pattern = case.normal(101)

    def _expected(self, program: Program, actual: Tensors) -> dict[str, Expected]:
        masks = {name: value.cpu() for name, value in actual.items() if name[0] == "m"}
        function = program.function(masks)

        def run() -> Tensors:
            call = Call(wide(self._values[program.shape]), self._training)
            return results_of([call], [function(*call.arguments)], wide(self._pattern))[0]

        return reference(self._case, run)

    def run(
        self, programs: list[Program], compiler: str
    ) -> list[tuple[Tensors, dict[str, Expected]]]:
        functions = [program.function() for program in programs]

        def together(arguments: list[list[Tensor]]) -> list[Tensors]:
            return [function(*own) for function, own in zip(functions, arguments, strict=True)]

        device = self._case.device
        calls = [Call(self._values[p.shape].to(device), self._training) for p in programs]
        returned = compiled(self._case, together, compiler)([call.arguments for call in calls])
        results = results_of(calls, returned, self._pattern)
        return [(own, self._expected(p, own)) for p, own in zip(programs, results, strict=True)]

    def mismatch(self, actual: Tensors, expected: dict[str, Expected]) -> str:
        """The names of the tensors that are wrong, a colon, and what is wrong with the first."""
        found = {name: self._case.mismatch(actual[name], right) for name, right in expected.items()}
        wrong = [name for name, text in found.items() if text]
        return f"{', '.join(wrong)}: {found[wrong[0]]}" if wrong else ""

    def failures(self, programs: list[Program], compiler: str) -> dict[Program, str]:
        found = [self.mismatch(*pair) for pair in self.run(programs, compiler)] if programs else []
        return {program: text for program, text in zip(programs, found, strict=True) if text}

    def shrunk(self, failing: dict[Program, str], compiler: str) -> dict[Program, str]:
        """Removes a line from each program for as long as it still fails."""
        smallest: dict[Program, str] = {}
        while failing:
            smaller = {p: [s for s in p.smaller() if is_valid(s, self._training)] for p in failing}
            still = self.failures([s for own in smaller.values() for s in own], compiler)
            next_ones = {
                p: next((s for s in own if s in still), None) for p, own in smaller.items()
            }
            smallest |= {p: failing[p] for p, s in next_ones.items() if s is None}
            failing = {s: still[s] for s in next_ones.values() if s is not None}
        return smallest

    def describe(self, program: Program, mismatch: str, stage: str) -> str:
        a, b = self._values[program.shape].long().tolist()
        indices = "".join(f"{name} = torch.tensor({index})\n" for name, index in INDICES.items())
        mode = "training" if self._training else "inference"
        return (
            f"{mismatch}\nThe fault is in {stage}. In {mode}, this program shows it:\n"
            f"{program.source()}{indices}"
            f"a = torch.tensor({a}).float()\nb = torch.tensor({b}).float()\n"
        )


def _check(case: Case, programs: list[Program], compiler: str, training: bool) -> None:
    trial = Trial(case, training, {program.shape for program in programs})
    failing = {}
    for program, (actual, expected) in zip(programs, trial.run(programs, compiler), strict=True):
        if text := trial.mismatch(actual, expected):
            failing[program] = text
            continue
        for name, right in expected.items():
            case.expect_close(name, actual[name], right)
            case.expect_equal(
                "dtype", actual[name].dtype, torch.bool if name[0] == "m" else torch.float32
            )
    first, rest = list(failing.items())[:MOST_SHRUNK], list(failing.items())[MOST_SHRUNK:]
    smallest = trial.shrunk(dict(first), compiler) | dict(rest)
    early = trial.failures(list(smallest), "aot_eager") if compiler == "inductor" else smallest
    in_eager = trial.failures(list(early), "eager")
    for program, text in smallest.items():
        stage = "AOTAutograd" if program in early else "Inductor"
        stage = "Dynamo, or the device's own kernels" if program in in_eager else stage
        names, _, first_error = text.partition(": ")
        check = f"{names} after {program.operations()}"
        case.expect(check, False, trial.describe(program, first_error, stage))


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
