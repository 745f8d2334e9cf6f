"""`pytest --assay` checks the devices first, and runs no test unless they pass."""

import shlex

import pytest

from torch_assay import CheckFailed, check

VERDICT = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay")
    group.addoption("--assay", action="store_true", help="check the devices before any test runs")
    group.addoption(
        "--assay-options",
        type=shlex.split,
        metavar="OPTIONS",
        help="options of `assay run`, as in --assay-options='--devices 8'; implies --assay",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    options = config.option.assay_options
    # The workers of pytest-xdist start after their controller has made the check.
    if hasattr(config, "workerinput") or not (config.option.assay or options is not None):
        return
    try:
        config.stash[VERDICT] = check(*options or [])
    except CheckFailed as failure:
        pytest.exit(f"assay: {failure}", failure.exit_code)


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    if verdict := terminalreporter.config.stash.get(VERDICT, ""):
        terminalreporter.write_line(f"assay: {verdict}")
