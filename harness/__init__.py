"""Tests for PyTorch's regional Inductor compilation. Names load on first use, so importing this costs nothing."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.api import Report, antidote, check, check_case
    from harness.core.errors import UsageError
    from harness.core.findings import Finding
    from harness.generate.motifs import Motif
    from harness.generate.ops import Op
    from harness.generate.programs import programs
    from harness.program.model import Program
    from harness.run.targets.pipeline import pipeline

__all__ = [
    "Finding",
    "Motif",
    "Op",
    "Program",
    "Report",
    "UsageError",
    "antidote",
    "check",
    "check_case",
    "pipeline",
    "programs",
]

_HOMES = {
    "Finding": "core.findings",
    "Motif": "generate.motifs",
    "Op": "generate.ops",
    "Program": "program.model",
    "Report": "api",
    "UsageError": "core.errors",
    "antidote": "api",
    "check": "api",
    "check_case": "api",
    "pipeline": "run.targets.pipeline",
    "programs": "generate.programs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(importlib.import_module(f"harness.{_HOMES[name]}"), name)
