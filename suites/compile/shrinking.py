"""Makes a failing program as small as it can be, and says which stage of the compiler is wrong."""

import dataclasses

from assay.suites.compile.generator import is_valid
from assay.suites.compile.program import INDICES, Program
from assay.suites.compile.trial import Fault, Trial

# Shrinking compiles a graph for each line that it removes, so a compiler that gets everything
# wrong would pass the deadline.
MOST_SHRUNK = 4


@dataclasses.dataclass(frozen=True)
class Example:
    """`program` has this fault in a graph of just these programs, of which it is one."""

    program: Program
    fault: Fault
    graph: tuple[Program, ...]


def _with_fewer_lines(
    trial: Trial, failing: dict[Program, Fault], compiler: str
) -> dict[Program, Program]:
    """Removes a line from each program for as long as it still fails in the same manner."""
    smallest, shrinking = {program: program for program in failing}, list(failing)
    while shrinking:
        smaller = {
            first: [s for s in smallest[first].smaller() if is_valid(s, trial.training)]
            for first in shrinking
        }
        faults = trial.faults([s for own in smaller.values() for s in own], compiler)
        shrinking = []
        for first, own in smaller.items():
            is_thrown = failing[first].is_thrown
            if same := [s for s in own if s in faults and faults[s].is_thrown == is_thrown]:
                smallest[first] = same[0]
                shrinking.append(first)
    return smallest


def _with_fewer_programs(trial: Trial, example: Example, compiler: str) -> Example:
    for other in example.graph:
        rest = [program for program in example.graph if program != other]
        if other != example.program and (
            fault := trial.faults(rest, compiler).get(example.program)
        ):
            example = Example(example.program, fault, tuple(rest))
    return example


def smallest_examples(
    trial: Trial, graph: list[Program], failing: dict[Program, Fault], compiler: str
) -> list[Example]:
    """The other programs of a graph change the order of its kernels, so a fault may need them."""
    examples = {first: Example(first, fault, tuple(graph)) for first, fault in failing.items()}
    chosen = dict(list(failing.items())[:MOST_SHRUNK])
    for first, small in _with_fewer_lines(trial, chosen, compiler).items():
        if fault := trial.faults([small], compiler).get(small):
            examples[first] = Example(small, fault, (small,))
        else:
            examples[first] = _with_fewer_programs(trial, examples[first], compiler)
    return list(dict.fromkeys(examples.values()))


def stages_at_fault(trial: Trial, examples: list[Example], compiler: str) -> list[str]:
    """Of each example, the first stage after which it is wrong."""

    def still_wrong(some: list[Example], earlier: str) -> list[Example]:
        programs = dict.fromkeys(program for example in some for program in example.graph)
        faults = trial.faults(list(programs), earlier)
        return [example for example in some if example.program in faults]

    early = still_wrong(examples, "aot_eager") if compiler == "inductor" else examples
    stages = dict.fromkeys(examples, "Inductor") | dict.fromkeys(early, "AOTAutograd")
    stages |= dict.fromkeys(still_wrong(early, "eager"), "Dynamo, or the device's own kernels")
    return list(stages.values())


def describe(trial: Trial, example: Example, stage: str) -> str:
    mode = "training" if trial.training else "inference"
    text = f"{example.fault.detail}\nThe fault is in {stage}. In {mode}, this program shows it:\n"
    text += example.program.source()
    if len(example.graph) > 1:
        place = example.graph.index(example.program) + 1
        text += f"# It was number {place} in one graph with these, each on inputs of its own:\n"
        others = [program for program in example.graph if program != example.program]
        text += "".join(f"# {other.shape}: {'; '.join(other.lines)}\n" for other in others)
    text += "".join(f"{name} = torch.tensor({index})\n" for name, index in INDICES.items())
    a, b = trial.values[example.program.shape].long().tolist()
    return f"{text}a = torch.tensor({a}).float()\nb = torch.tensor({b}).float()\n"
