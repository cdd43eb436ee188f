"""Room for torch's deep call stacks.

From 3.11, Python keeps frames in chunks of 16 KiB, and gives a chunk back to the system as soon as its first frame
returns. Torch's tracers cross those borders all the time, at the cost of two system calls and a page fault each.
"""

import types
from collections.abc import Callable

# Just over a power of two. Python rounds the chunk up to the next, and later frames get the half that is left.
_SLOTS = 2**17


def _call(function: Callable[[], None]) -> None:
    function()


with_a_roomy_stack = types.FunctionType(_call.__code__.replace(co_stacksize=_SLOTS), {})
