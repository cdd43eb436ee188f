"""Carrying marks into the frames that Dynamo compiles after a graph break.

Dynamo neither sees nor guards an annotation that was entered outside the frame that it traces. It does both
for a torch function mode, so one holds the marks. Each set of marks has a class of its own, because the guard
is on the mode's type.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, ClassVar

import torch
from torch.fx.traceback import annotate
from torch.overrides import TorchFunctionMode

from harness.reference import internals
from harness.reference.cutting import frozen

_marks: list[dict[str, Any]] = []
_classes: dict[Hashable, type["_Carrier"]] = {}


@torch.compiler.assume_constant_result
def _not_overridden(number: int) -> tuple[str, ...]:
    """Runs while tracing, when only the annotations that were entered further in are in force."""
    return tuple(
        key for key in _marks[number] if key not in (torch.fx.traceback.get_current_meta().get("custom") or {})
    )


class _Carrier(TorchFunctionMode):
    number: ClassVar[int]

    @internals.never_a_frame_of_its_own
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not torch.compiler.is_dynamo_compiling():
            return func(*args, **(kwargs or {}))
        with annotate({key: _marks[self.number][key] for key in _not_overridden(self.number)}):
            return func(*args, **(kwargs or {}))


@torch.compiler.disable
def carried(marks: dict[str, Any]) -> TorchFunctionMode:
    internals.show_all_of_functional_to_modes()
    key = frozen(marks)
    if key not in _classes:
        _classes[key] = type(f"_Carrier{len(_marks)}", (_Carrier,), {"number": len(_marks)})
        _marks.append(dict(marks))
    return _classes[key]()


@torch.compiler.disable
def compilable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo starts no frame in torch's own modules, so those are called from one of ours."""
    return _caller_of(function) if getattr(function, "__module__", "").startswith("torch.nn.") else function


@functools.cache
def _caller_of(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    call.__code__ = call.__code__.replace()  # Dynamo limits the variants that it keeps of one code object
    return call
