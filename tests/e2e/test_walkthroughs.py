"""Runs the commands of docs/walkthroughs, and holds their output to what the pages show.

In a ```console block, a line that begins with "$ " is a command. It may go on after a backslash,
or with a here-document that ends at EOF. The lines after it are its output, where a line "..."
stands for any lines, and "..." within a line for any text. A command must exit 0, unless the next
one is `echo $?`, which shows its exit code.
"""

import re
import subprocess
from dataclasses import dataclass

import pytest
from conftest import ROOT
from recording import put_python_on_path

PAGES = sorted((ROOT / "docs/walkthroughs").glob("*.md"))
BLOCK = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*<<'EOF'\n(?:.*\n)*?EOF|(?:.*\\\n)*.*)\n", re.MULTILINE)

# What differs between machines and LibTorch builds, or as the suites grow: where a page has the
# first pattern, the output needs only to match the second.
HARMLESS_COUNTS = r"\d+ (?:pass|skip|known)(?:, \d+ (?:pass|skip|known))*"
LOOSE = {
    r"\.\.\.": r".*",
    r"\bvm\b": r"\S+",  # The host on which the pages were recorded.
    r"LibTorch \d[\d.]*\d": r"LibTorch \S+",
    r"\w+\.cpp:\d+": r"\w+\.\w+:\d+",
    r"0x[0-9a-f]+": r"0x[0-9a-f]+",
    r"-?\d+\.\d+(?:e[-+]\d+)?": r"-?\d[-+\d.e]*",
    r"\d+ of \d+ elements": r"\d+ of \d+ elements",
    r"at \[[\d, ]+\]": r"at \[[\d, ]+\]",
    HARMLESS_COUNTS: HARMLESS_COUNTS,
    r"\d+ (?=fail\b)": r"\d+ ",
    r"\d+ cases?\b": r"\d+ cases?",
}
LOOSE_PART = re.compile("|".join(f"({pattern})" for pattern in LOOSE))

# Printed only during a slow run, or only beside a Python that has another torch.
NOISE = re.compile(r"^\d+/\d+ cases, .*$| \(LibTorch [^;]+; WARNING: [^)]*\)", re.MULTILINE)


@dataclass
class Step:
    command: str
    shown: str
    exit_code: int = 0


def steps_of(page):
    steps = []
    for block in BLOCK.findall(page):
        before, *parts = COMMAND.split(block)
        assert not before, f"output without a command: {before}"
        for command, shown in zip(parts[::2], parts[1::2], strict=True):
            if command == "echo $?":
                steps[-1].exit_code = int(shown)
            else:
                steps.append(Step(command, shown))
    return steps


def lines_of(text):
    """Without blank lines and alignment, as the widths of columns depend on their contents."""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def pattern_of(line):
    if line == "...":
        return r"(?:.*\n)*"
    pattern, end = "", 0
    for part in LOOSE_PART.finditer(line):
        pattern += re.escape(line[end : part.start()]) + [*LOOSE.values()][part.lastindex - 1]
        end = part.end()
    return pattern + re.escape(line[end:]) + "\n"


def matches(shown, output):
    printed = "".join(f"{line}\n" for line in lines_of(NOISE.sub("", output)))
    return re.fullmatch("".join(map(pattern_of, lines_of(shown))), printed) is not None


def follow(page, assay):
    steps = steps_of(page)
    assert steps, "the page has no command"
    for step in steps:
        done = subprocess.run(
            ["bash", "-c", step.command],
            cwd=assay.folder,
            env=assay.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        both = f"$ {step.command}\n--- shown\n{step.shown}--- printed\n{done.stdout}"
        assert done.returncode == step.exit_code, f"exit code {done.returncode}:\n{both}"
        assert matches(step.shown, done.stdout), f"other output:\n{both}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_walkthrough_shows_what_assay_prints(assay, page):
    text = page.read_text(encoding="utf-8")
    follow(text, put_python_on_path(assay) if "assay record" in text else assay)


def test_the_readme_links_to_every_walkthrough():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    linked = set(re.findall(r"docs/walkthroughs/([\w-]+\.md)", readme))
    assert linked
    assert linked == {page.name for page in PAGES}


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("$ echo FAIL\nPASS\n", "other output"),
        ("$ echo PASS; echo more\nPASS\n", "other output"),
        ("$ echo a; echo b\n...\nb\n...\na\n", "other output"),
        ("$ exit 1\n", "exit code 1"),
        ("$ exit 3\n$ echo $?\n1\n", "exit code 3"),
        ("", "no command"),
    ],
)
def test_a_page_that_is_wrong_fails(assay, block, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(f"```console\n{block}```\n", assay)


@pytest.mark.parametrize(
    ("old", "new", "is_loose"),
    [
        ("vm", "gpu-17.example.org", True),
        ("2.14.1", "2.11.0+cu130", True),
        ("7 pass", "9 pass, 2 known", True),
        ("0.7", "41.0", True),
        ("FAIL", "PASS", False),
        ("sim:5", "sim:4", False),
        ("cause: device", "cause: stack", False),
        ("1 fail", "1 crash", False),
        (", 1 fail", "", False),
        ("faulty", "healthy", False),
    ],
)
def test_only_what_differs_between_machines_is_matched_loosely(old, new, is_loose):
    shown = (
        "vm: sim:5, LibTorch 2.14.1, level standard (cause: device)\n"
        "FAIL: 7 pass, 1 fail in 0.7 s; hardware faulty\n"
    )
    assert old in shown
    assert matches(shown, shown.replace(old, new)) == is_loose
