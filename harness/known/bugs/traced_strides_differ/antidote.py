from typing import Any

import torch
import torch.utils.checkpoint
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map

from harness.known.patches.patching import Patch, around


def _made_real(fake: Any) -> Any:
    """At the sizes that were traced: a tensor of ones, a number, or None for a number that depends on data."""
    if isinstance(fake, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return fake.node.hint
    if not torch.is_tensor(fake):
        return fake
    sizes, strides = _at_traced_sizes(fake.shape), _at_traced_sizes(fake.stride())
    length = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(sizes, strides))
    return torch.ones(length, dtype=fake.dtype).as_strided(sizes, strides)


def _at_traced_sizes(numbers: Any) -> list[Any]:
    return list(map(_made_real, numbers))


def _is_worth_running(op: Any, operands: list[torch.Tensor]) -> bool:
    """Made-up values must do no harm, as an index or a draw might. With contiguous operands, layouts agree."""
    is_plain = op.namespace == "aten" and not (op.is_view or op._schema.is_mutable)
    if not is_plain or torch.Tag.nondeterministic_seeded in op.tags:
        return False
    if not all(each.is_cpu and each.layout == torch.strided for each in operands):
        return False
    if not (torch.Tag.pointwise in op.tags or all(each.is_floating_point() for each in operands)):
        return False
    strides = [_at_traced_sizes(each.stride()) for each in operands]
    return any(None not in each and (0 in each or each != sorted(each, reverse=True)) for each in strides)


def traced_strides_differ() -> Patch:
    """A fake result is laid out as the kernel lays out its result for such operands."""

    def laid_out_as(fake: Any, real: Any) -> Any:
        # A backward's kernel gives None for a gradient that nobody asked for, where its decomposition may give one.
        if not (torch.is_tensor(fake) and torch.is_tensor(real)) or _at_traced_sizes(fake.shape) != list(real.shape):
            return fake
        strides = zip(real.shape, real.stride(), _at_traced_sizes(fake.stride()))
        if all(size < 2 or wanted == given for size, wanted, given in strides):
            return fake
        return torch.empty_permuted(fake.shape, real.dim_order(), dtype=fake.dtype, device=fake.device)

    def dispatch(original: Any, mode: Any, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = original(mode, op, types, args, kwargs or {})
        operands = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        if not (isinstance(op, torch._ops.OpOverload) and _is_worth_running(op, operands)):
            return result
        try:
            with torch._C._DisableTorchDispatch():
                real_args, real_kwargs = tree_map(_made_real, (args, kwargs or {}))
                real = op(*real_args, **real_kwargs)
        except Exception:  # such as for a size that depends on data
            return result
        with mode:
            return tuple(map(laid_out_as, result, real)) if isinstance(result, tuple) else laid_out_as(result, real)

    return around(FakeTensorMode, "dispatch", dispatch)
