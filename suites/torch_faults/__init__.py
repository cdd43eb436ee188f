"""Planted faults that imitate regressions in torch itself. They are written against torch 2.13.

Use one as `--pass suites.torch_faults:NAME`. Asking for it patches torch for the rest of the process, and gives torch's
own pass. No fault changes what eager computes, and `harmless` patches nothing. `FAULTS` maps each name to the cheapest
depth that can show it, and `witnesses/NAME.py` is a case that it affects.
"""

from torch.fx.passes.regional_inductor import regional_inductor as harmless

from suites.torch_faults import first_set, in_triton, second_set
from suites.torch_faults.planting import FAULTS, planted

__all__ = ["FAULTS", "first_set", "harmless", "in_triton", "second_set"]


def __getattr__(name):
    if name not in FAULTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return planted(name)
