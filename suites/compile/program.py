"""A small program as lines of Python, which can be run, printed and made smaller."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Tensors = dict[str, Tensor]
Function = Callable[..., Tensors]

# A program takes the tensors `a` and `b`, and these indices. Its values are `v1`, `v2` and so on,
# and its random masks `m1` and so on.
INDICES = {"unique": [2, 0], "repeated": [1, 1, 0]}
VALUE = re.compile(r"\b(?:a|b|[vm]\d+)\b")


def defined_by(line: str) -> str | None:
    found = re.match(r"([vm]\d+) = ", line)
    return found[1] if found else None


@dataclasses.dataclass(frozen=True)
class Program:
    shape: tuple[int, ...]
    lines: tuple[str, ...]

    def outputs(self) -> list[str]:
        """The masks, and the values that no later value is made of, or that are updated."""
        names = []
        for number, line in enumerate(self.lines):
            name = defined_by(line)
            uses = [later for later in self.lines[number + 1 :] if name in VALUE.findall(later)]
            if name and (name[0] == "m" or not uses or not all(map(defined_by, uses))):
                names.append(name)
        return names

    def operations(self) -> str:
        called = {
            name for line in self.lines for name in re.findall(r"(?<=\.)\w+(?=\()|\w+(?==)", line)
        }
        if any("] = " in line for line in self.lines):
            called.add("setitem")
        return " ".join(sorted(called)) or "arithmetic"

    def overlaps(self) -> bool:
        """Whether it updates a tensor from elements that lie elsewhere in the same one."""
        return any(re.match(r"(\w+)\.\w+_\(\1\.", line) for line in self.lines)

    def source(self, replays: bool = False) -> str:
        lines = [
            f"{name} = masks['{name}']" if replays and name and name[0] == "m" else line
            for line, name in zip(self.lines, map(defined_by, self.lines), strict=True)
        ]
        results = ", ".join(f"'{name}': {name}" for name in self.outputs())
        body = "".join(f"    {line}\n" for line in [*lines, f"return {{{results}}}"])
        return f"def program(a, b, {', '.join(INDICES)}):\n{body}"

    def function(self, masks: Mapping[str, Tensor] | None = None) -> Function:
        """With `masks`, it takes those in place of random ones."""
        names: dict[str, Any] = {"torch": torch, "F": F, "masks": masks}
        exec(self.source(replays=masks is not None), names)
        function: Function = names["program"]
        return function

    def smaller(self) -> Iterator["Program"]:
        """Each lacks a line. Its value is then the first that it was made of. Some do not run."""
        for number, line in enumerate(self.lines):
            before, after = self.lines[:number], self.lines[number + 1 :]
            if name := defined_by(line):
                source = VALUE.findall(line)[1]
                after = tuple(re.sub(rf"\b{name}\b", source, later) for later in after)
            if before or after:
                yield Program(self.shape, before + after)


class Call:
    """The arguments of one call of a program."""

    def __init__(self, both: Tensor, training: bool) -> None:
        a, b = (half.clone() for half in both)
        self.leaves = {"a": a.requires_grad_(), "b": b.requires_grad_()} if training else {}
        # A leaf cannot be updated in place.
        self.inputs = {"a": a.clone(), "b": b.clone()}
        indices = [torch.tensor(index, device=a.device) for index in INDICES.values()]
        self.arguments = [*self.inputs.values(), *indices]


def results_of(calls: list[Call], returned: list[Tensors], pattern: Tensor) -> list[Tensors]:
    """Of each call, the outputs and the inputs as they now are. In training also the gradients of
    their sum, weighted by `pattern`, for which all calls share one backward pass."""
    seen = [outputs | call.inputs for call, outputs in zip(calls, returned, strict=True)]
    roots = [
        (n, value) for own in seen for n, value in enumerate(own.values()) if value.requires_grad
    ]
    weights = [
        pattern[(torch.arange(value.numel()) + n) % len(pattern)].view(value.shape).to(value)
        for n, value in roots
    ]
    if roots:
        torch.autograd.backward([value for _, value in roots], weights)
    return [
        own | {f"gradient of {name}": leaf.grad for name, leaf in call.leaves.items()}
        for call, own in zip(calls, seen, strict=True)
    ]
