"""The pytest plugin. Until it is used it leaves `harness` unimported: a project may have a package of that name."""

import functools
from collections.abc import Callable, Generator
from typing import Any

import pytest

# The flags of `regional-harness check`, with the fields that they fill.
FLAGS = {
    "pass": "compiler",
    "entry": "entry",
    "partitioner": "partitioner",
    "depth": "depth",
    "device": "device",
    "marking": "marking",
    "ranks": "ranks",
    "kernels": "kernels",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    for flag, field in FLAGS.items():
        explanation = f"as --{flag} of `regional-harness check`; --{flag} will do unless your project has its own"
        parser.getgroup("regional-harness").addoption(
            f"--regional-{flag}", dest=f"regional_{field}", metavar=flag.upper(), help=explanation
        )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, None, None]:
    """A short name is taken only if it is typed and nobody has it, so that any conftest may define its own."""
    yield
    taken = {name for group in (*parser._groups, parser._anonymous) for each in group.options for name in each.names()}
    free = {str(word).partition("=")[0] for word in args} - taken
    for flag, field in FLAGS.items():
        if f"--{flag}" in free:
            parser.getgroup("regional-harness").addoption(f"--{flag}", dest=f"regional_{field}")


def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(f"regional_{field}") for field in FLAGS.values()):
        _ours().validate(config)


@pytest.fixture
def regional_check(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """`harness.check`, or `check_case` for a path or a program, with the command line's options.

    It fails the test on a new finding, and on a known bug of torch's that spoils the model's results.
    """
    plugin = _ours()
    return functools.partial(plugin.check_with, plugin.flags_of(request.config))


def _ours() -> Any:
    try:
        from harness import plugin
    except ImportError as error:
        raise pytest.UsageError(f"Another package named `harness` hides regional-harness's ({error}).") from None
    return plugin
