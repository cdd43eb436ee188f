"""What the pytest plugin does once it is used. `pytest_plugins = ["harness.plugin"]` loads it too."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.core.errors import UsageError
from harness.core.settings import CPU_BACKEND, Flags, resolve
from pytest_regional_harness import (
    FLAGS,
    pytest_addoption,
    pytest_configure,
    pytest_load_initial_conftests,
    regional_check,
)

if TYPE_CHECKING:
    from harness.api import Report

__all__ = ["flags_of", "pytest_addoption", "pytest_configure", "pytest_load_initial_conftests", "regional_check"]


def flags_of(config: pytest.Config) -> Flags:
    return Flags(**{field: config.getoption(f"regional_{field}") for field in FLAGS.values()})


def validate(config: pytest.Config) -> None:
    try:
        resolve({}, flags_of(config))
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def check_with(flags: Flags, subject: Any, /, *args: Any, **options: Any) -> "Report":
    from harness import Program, check, check_case

    __tracebackhide__ = True
    run: Callable[..., Report] = check_case if isinstance(subject, str | Path | Program) else check
    if run is check:  # which would hand these to the model
        if flags.kernels:
            options["config"] = {**(options.get("config") or {}), CPU_BACKEND: flags.kernels}
        flags = dataclasses.replace(flags, ranks=None, kernels=None)
    return run(subject, *args, **{**options, **flags.given()}).raise_for_findings()
