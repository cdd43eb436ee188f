"""Planted faults: torch's pass with one thing wrong. They need only torch.

Use one as `--pass tools.faults:NAME`. `tools/score.py` runs them all.
"""

from typing import Any

from tools.faults import partitioning, running, tracing, wiring
from tools.faults.planting import FAULTS

__all__ = ["FAULTS", "partitioning", "running", "tracing", "wiring"]


def __getattr__(name: str) -> Any:
    if name not in FAULTS:
        raise AttributeError(name)
    return FAULTS[name].load()
