"""What the pytest plugin, `pytest_regional_harness.py`, does once it is used."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.core.errors import UsageError
from harness.core.settings import CPU_BACKEND, Flags, resolve

if TYPE_CHECKING:
    from harness.api import Report


def flags_of(config: pytest.Config) -> Flags:
    return Flags(**{field.name: config.getoption(f"regional_{field.name}") for field in dataclasses.fields(Flags)})


def validate(config: pytest.Config) -> None:
    try:
        resolve({}, flags_of(config))
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def check_with(flags: Flags, subject: Any, /, *args: Any, **options: Any) -> "Report":
    from harness import Program, check, check_case

    __tracebackhide__ = True
    if isinstance(subject, str | Path | Program):
        return check_case(subject, *args, **{**options, **flags.given()}).raise_for_findings()
    if flags.ranks and int(flags.ranks) != _ranks_of_this_process():
        raise UsageError(
            f"--ranks {flags.ranks} cannot apply to a model, which is checked in pytest's own process. "
            "Give regional_check a case file, or start pytest on each rank."
        )
    if flags.kernels:
        options["config"] = {**(options.get("config") or {}), CPU_BACKEND: flags.kernels}
    flags = dataclasses.replace(flags, ranks=None, kernels=None)  # `check` would hand these to the model
    return check(subject, *args, **{**options, **flags.given()}).raise_for_findings()


def _ranks_of_this_process() -> int:
    import torch.distributed

    return torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
