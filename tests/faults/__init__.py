"""Planted faults: torch, or its pass, with one thing wrong. They need only torch.

Use one as `--pass tests.faults:NAME`. `harmless` plants nothing, and `tools/score.py` runs them all.
"""

import importlib

from torch.fx.passes.regional_inductor import regional_inductor as harmless

from tests.faults import partitioning, running, tracing, wiring
from tests.faults.planting import FAULTS

__all__ = ["all_faults", "harmless", "partitioning", "running", "tracing", "wiring"]


def all_faults():
    """Those in torch import its internals, so they are loaded only when they are asked for."""
    for name in ("first_set", "second_set", "third_set", "in_triton"):
        importlib.import_module(f"{__name__}.in_torch.{name}")
    return FAULTS


def __getattr__(name):
    if name.startswith(("_", "in_torch")):
        raise AttributeError(name)
    if not (fault := FAULTS.get(name) or all_faults().get(name)):
        raise AttributeError(name)
    return fault.load()
