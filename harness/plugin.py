"""The pytest plugin. A run that does not use it pays for a few options and nothing more."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.cli import RUN_OPTIONS
from harness.core.settings import Flags

if TYPE_CHECKING:
    from harness.api import Report


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("regional-harness")
    for flag, field, options in RUN_OPTIONS:
        group.addoption(f"--regional-{flag[2:]}", dest=f"regional_{field}", **options)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None, None, None]:
    """The short names come last, so that a project's own --device or --depth keeps its meaning."""
    yield
    taken = {name for group in (*parser._groups, parser._anonymous) for each in group.options for name in each.names()}
    for flag, field, options in RUN_OPTIONS:
        if flag not in taken:
            with contextlib.suppress(ValueError):
                parser.getgroup("regional-harness").addoption(flag, dest=f"regional_{field}", **options)


def flags_of(config: pytest.Config) -> Flags:
    return Flags(**{field: config.getoption(f"regional_{field}") for _, field, _ in RUN_OPTIONS})


@pytest.fixture
def regional_check(request: pytest.FixtureRequest) -> Callable[..., "Report"]:
    """`harness.check`, or `check_case` for a path or a program, with the command line's options.

    It fails the test on a finding that is not known.
    """
    return functools.partial(_check, flags_of(request.config))


def _check(flags: Flags, subject: Any, /, *args: Any, **options: Any) -> "Report":
    from harness import Program, check, check_case

    __tracebackhide__ = True
    run: Callable[..., Report] = check_case if isinstance(subject, str | Path | Program) else check
    if run is check:  # which would hand it to the model
        flags = dataclasses.replace(flags, ranks=None)
    return run(subject, *args, **{**options, **flags.given()}).raise_for_findings()
