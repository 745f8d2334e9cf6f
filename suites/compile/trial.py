"""Compiles small programs, many to a graph, and compares each with its reference."""

import dataclasses
from collections.abc import Iterable

from torch import Tensor
from torch._dynamo.exc import BackendCompilerFailed
from torch._inductor.exc import CppCompileError, InductorError

from assay.fixtures.checks.reference import reference, wide
from assay.fixtures.workloads.compiler import compiled
from assay.harness.worker.api.python_case import Case, Expected
from assay.suites.compile.program import Call, Program, Tensors, results_of


@dataclasses.dataclass(frozen=True)
class Fault:
    """`what` is the names of the wrong tensors, or of the exception that the compiler threw."""

    what: str
    detail: str
    is_thrown: bool = False


@dataclasses.dataclass(frozen=True)
class Outcome:
    actual: Tensors
    expected: dict[str, Expected]
    fault: Fault | None


class Trial:
    """Programs of one shape get the same values."""

    def __init__(self, case: Case, training: bool, shapes: Iterable[tuple[int, ...]]) -> None:
        self._case, self.training = case, training
        self.values = {shape: case.integers(-4, 4, 2, *shape).float() for shape in sorted(shapes)}
        self._pattern = case.normal(101)

    def run(self, programs: list[Program], compiler: str) -> dict[Program, Outcome]:
        """If the compiler throws, the graph is halved until the programs at fault are alone."""
        try:
            return self._run_as_one_graph(programs, compiler) if programs else {}
        except (BackendCompilerFailed, InductorError) as error:
            cause = error.inner_exception
            # These are the host's, and every program would meet them.
            if isinstance(cause, OSError | CppCompileError):
                raise
            if len(programs) == 1:
                fault = Fault(type(cause).__name__, str(cause).partition("\n")[0], is_thrown=True)
                return {programs[0]: Outcome({}, {}, fault)}
            half = len(programs) // 2
            outcomes = self.run(programs[:half], compiler) | self.run(programs[half:], compiler)
            if not any(own.fault and own.fault.is_thrown for own in outcomes.values()):
                raise
            return outcomes

    def faults(self, programs: list[Program], compiler: str) -> dict[Program, Fault]:
        outcomes = self.run(programs, compiler)
        return {program: own.fault for program, own in outcomes.items() if own.fault}

    def _run_as_one_graph(self, programs: list[Program], compiler: str) -> dict[Program, Outcome]:
        functions = [program.function() for program in programs]

        def together(arguments: list[list[Tensor]]) -> list[Tensors]:
            return [function(*own) for function, own in zip(functions, arguments, strict=True)]

        device = self._case.device
        calls = [Call(self.values[p.shape].to(device), self.training) for p in programs]
        returned = compiled(self._case, together, compiler)([call.arguments for call in calls])
        results = results_of(calls, returned, self._pattern)
        return {p: self._judged(p, own) for p, own in zip(programs, results, strict=True)}

    def _judged(self, program: Program, actual: Tensors) -> Outcome:
        masks = {name: value.cpu() for name, value in actual.items() if name[0] == "m"}
        function = program.function(masks)

        def run() -> Tensors:
            call = Call(wide(self.values[program.shape]), self.training)
            return results_of([call], [function(*call.arguments)], wide(self._pattern))[0]

        expected = reference(self._case, run)
        found = {name: self._case.mismatch(actual[name], right) for name, right in expected.items()}
        wrong = [name for name, text in found.items() if text]
        return Outcome(
            actual, expected, Fault(", ".join(wrong), found[wrong[0]]) if wrong else None
        )
