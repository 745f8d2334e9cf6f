"""Makes small programs at random.

Their inputs are small whole numbers, and all lines but the last are exact. So a maximum or a
comparison has one right answer, and the last line is the only one that needs a tolerance.
"""

import random
import re
from typing import Any

import torch
from torch import Tensor

from assay.suites.compile.program import INDICES, Call, Program, defined_by, results_of

SHAPES = [(5, 37), (4, 16), (3, 3), (6, 67)]
EXACT_LINES = 4
TRIES = 200

# X and Y stand for values, D for a dimension, N for a small number and V for the new value.
VIEWS = [
    "V = X.transpose(0, -1)",
    "V = X[1:]",
    "V = X[..., ::2]",
    "V = X[:]",
    "V = X.select(D, 1)",
    "V = X.diagonal()",
    "V = X.narrow(D, 1, 2)",
    "V = X.split(2, D)[1]",
    "V = a.view(-1)",
]
UPDATES = [
    "X.add_(Y)",
    "X.mul_(N)",
    "X.copy_(Y)",
    "X.fill_(N)",
    "X[1:] = Y[1:] * N",
    "X.relu_()",
    "X.copy_(X.flip(D))",
    "X.sub_(X.roll(1, D))",
    "X.index_put_((unique,), Y[:2] * N)",
    "X.index_add_(0, repeated, Y[:3] * N)",
    "X.masked_fill_(Y > 0, N)",
    "torch._foreach_mul_([X], N)",
    "torch._foreach_add_([X], [Y], alpha=N)",
]
VALUES = [
    "V = X + Y * N",
    "V = X * b",
    "V = X.clone()",
    "V = X.flip(D)",
    "V = X.roll(N, D)",
    "V = X.expand(2, *X.shape).sum(0)",
    "V = X.transpose(0, -1).flatten().clone()",
    "V = torch.cat([X, Y], D)",
    "V = torch.where(X > Y, X, N)",
    "V = torch.maximum(X, Y)",
    "V = F.pad(X, (1, 2), value=N)",
    "V = torch._foreach_add([X, Y], N)[1]",
    "V = X.sum(D, keepdim=True)",
    "V = X.amax(D, keepdim=True)",
    "V = X.cumsum(D)",
    "V = F.max_pool1d(X, 3, 2, 1)",
    "V = X[repeated]",
    "V = X.index_select(D, unique)",
    "V = X.index_add(0, repeated, Y[:3])",
    "V = X.slice_scatter(Y[1:], 0, 1)",
]
RANDOM = [
    "M = torch.rand_like(X) < 0.5; V = X * M",
    "M = F.dropout(torch.ones_like(X)) > 0; V = torch.where(M, X, Y)",
]
# The factor makes the argument inexact, so that the reference perturbs it.
ENDINGS = [
    "V = (X * 0.07).tanh()",
    "V = (X * 0.07).softmax(D)",
    "V = (X * 0.07).mean(D)",
    "V = (X * 0.07).logsumexp(D)",
    "V = (X * 0.07).square().sum(D)",
    "V = F.avg_pool1d(X * 0.07, 3, 2, 1)",
    "V = F.adaptive_avg_pool1d(X * 0.07, 3)",
]


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _has_defined_updates(program: Program) -> bool:
    """Whether no update reads memory that it writes, other than through a new tensor."""
    names: dict[str, Any] = {"torch": torch, "F": torch.nn.functional}
    call = Call(torch.ones(2, *program.shape), training=False)
    names |= zip(["a", "b", *INDICES], call.arguments, strict=True)
    for line in program.lines:
        direct = re.fullmatch(r"(?:torch\S+?\(\[)?(\w+)(?:\.\w+\(|\], \[)([abv]\d*)[)\]].*", line)
        if direct and _storage(names[direct[1]]) == _storage(names[direct[2]]):
            return False
        exec(line, names)
    return all(names[name].numel() > 0 for name in map(defined_by, program.lines) if name)


def is_valid(program: Program, training: bool) -> bool:
    """Whether eager PyTorch runs it, and its result is defined."""
    try:
        call = Call(torch.ones(2, *program.shape, dtype=torch.float64), training)
        results_of([call], [program.function()(*call.arguments)], torch.ones(1))
        return _has_defined_updates(program)
    except (RuntimeError, IndexError, TypeError, ValueError):
        return False


def _extended(program: Program, template: str, choice: random.Random) -> Program:
    names = [
        "a",
        "b",
        *(name for name in map(defined_by, program.lines) if name and name[0] == "v"),
    ]
    number = len(program.lines) + 1
    words = {
        # Mostly the latest value, so that the lines depend on each other.
        "X": choice.choice([*names, names[-1], names[-1]]),
        "Y": choice.choice(names),
        "D": choice.choice(["0", "-1"]),
        "N": choice.choice(["2", "3", "-2"]),
        "V": f"v{number}",
        "M": f"m{number}",
    }
    text = re.sub(r"\b[XYDNVM]\b", lambda found: words[found[0]], template)
    return Program(program.shape, (*program.lines, *text.split("; ")))


def generate(seed: str, training: bool) -> Program:
    choice = random.Random(seed)
    program = Program(choice.choice(SHAPES), ())
    kinds = choice.choices([VIEWS, UPDATES, VALUES, RANDOM], [5, 7, 7, 1], k=EXACT_LINES)
    for templates in [*kinds, choice.choice([ENDINGS, VALUES])]:
        attempts = (_extended(program, choice.choice(templates), choice) for _ in range(TRIES))
        program = next((longer for longer in attempts if is_valid(longer, training)), program)
    return program
