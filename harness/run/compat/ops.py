"""What an op is called, and what it does besides computing its result."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._higher_order_ops.effects import has_effects
from torch._ops import HigherOrderOperator, OpOverload
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from harness.repro.draws import SAMPLERS
from harness.run.compat.collectives import is_collective

__all__ = ["HigherOrderOperator", "TorchDispatchMode"]


@functools.cache
def op_name(op: Any) -> str:
    """A short name that is the same in every process."""
    if isinstance(op, OpOverload):
        return op.overloadpacket.__name__
    return op if isinstance(op, str) else getattr(op, "__name__", type(op).__name__)


@functools.cache
def is_view(op: Any) -> bool:
    if not isinstance(op, OpOverload):
        return False
    return op.is_view or torch.Tag.inplace_view in op.tags or op_name(op) == "_unsafe_view"


@functools.cache
def is_random(op: Any) -> bool:
    seeded = isinstance(op, OpOverload) and torch.Tag.nondeterministic_seeded in op.tags
    return seeded or op_name(op).endswith("_rng_state")


def is_sampler(op: Any) -> bool:
    """Whether the result is a draw, and not a function of the arguments' values with a draw mixed in."""
    return is_random(op) and op_name(op).startswith(SAMPLERS)


@functools.cache
def _written_parameters(op: Any) -> list[tuple[int, str]]:
    if not isinstance(op, OpOverload):
        return []
    # Batch norm updates its running statistics, though its schema does not say so.
    hidden = ("running_mean", "running_var") if op_name(op) == "native_batch_norm" else ()
    return [
        (position, parameter.name)
        for position, parameter in enumerate(op._schema.arguments)
        if (parameter.alias_info and parameter.alias_info.is_write) or parameter.name in hidden
    ]


def written_arguments(op: Any, args: Any, kwargs: Any) -> list[Any]:
    return [args[at] if at < len(args) else kwargs.get(name) for at, name in _written_parameters(op)]


def effect_of(node: torch.fx.Node) -> str:
    """Why a node must keep its place, if it must."""
    if node.op != "call_function":
        return ""
    if is_random(node.target):
        return "draw"
    if _written_parameters(node.target):
        return "write"
    return "other" if node.is_impure() else ""


@functools.cache
def may_run_only_once(op: Any) -> bool:
    return is_collective(op) or (isinstance(op, OpOverload) and op.namespace != "aten" and has_effects(op))


def argument_named(name: str, op: Any, args: Any, kwargs: Any) -> Any:
    """None if the op has no such parameter."""
    for position, parameter in enumerate(op._schema.arguments):
        if parameter.name == name:
            return args[position] if position < len(args) else kwargs.get(name, parameter.default_value)
    return None


def runs_its_bodies(op: Any) -> bool:
    """Whether a higher-order op calls its bodies on plain tensors, so that their ops can be watched."""
    return op_name(op).startswith(("cond", "while_loop", "scan", "invoke_subgraph", "map_impl", "tag_activ"))


def noting_idle_dropouts(note: Callable[[torch.Tensor], None]) -> contextlib.AbstractContextManager[Any]:
    """With nothing to drop, eager returns its operand and runs no op, where tracing makes a `clone`."""

    def watched(name: str) -> Callable[..., torch.Tensor]:
        def dropout(operand: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
            result = getattr(torch, name)(operand, *args, **kwargs)
            if result is operand:
                with _disable_current_modes():
                    note(operand)
            return result

        return dropout

    names = ("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout")
    return mock.patch.dict(vars(torch._VF), {name: watched(name) for name in names})


@contextlib.contextmanager
def without_mkldnn() -> Iterator[None]:
    before = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(False)
    try:
        yield
    finally:
        torch._C._set_mkldnn_enabled(before)


def composite_kernel(op: Any) -> Callable[..., Any] | None:
    """The C++ that calls other ops in this one's place. Only under `inference_mode` does a mode see such an op."""
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    if isinstance(op, OpOverload) and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key):
        return functools.partial(op._op_dk, key)
    return None


def leaves_values_unset(name: str) -> bool:
    return name.startswith(("empty", "new_empty"))
