"""Finds and names this Python's torch. Importing it would be slow, and might touch a driver."""

import importlib.util
import re
from pathlib import Path


def find_torch() -> Path | None:
    spec = importlib.util.find_spec("torch")
    root = Path(spec.origin).parent if spec and spec.origin else None
    return root if root and (root / "version.py").is_file() else None


def tag_of(torch: Path) -> str:
    """The part of a wheel's version after the plus sign, such as `torch2.11.0.cu130`."""
    text = (torch / "version.py").read_text()
    facts = dict(re.findall(r"""^(\w+)(?::[^=\n]*)? *= *['"]([\d.]*\d)""", text, re.MULTILINE))
    release = f"torch{facts.get('__version__', 'unknown')}"
    for name, prefix in (("cuda", "cu"), ("hip", "rocm"), ("xpu", "xpu")):
        if name in facts:
            return f"{release}.{prefix}{''.join(facts[name].split('.')[:2])}"
    return f"{release}.cpu"
