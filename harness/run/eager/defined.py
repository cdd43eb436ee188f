"""Whether a generated case is worth a compile: it runs in eager, and torch defines all that it computes."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from harness.core.settings import Flags, Job
from harness.generate.twists import Twisting
from harness.run import calls
from harness.run.case import Case, loaded
from harness.run.compat.control_flow import plain_control_flow
from harness.run.compat.tensors import version_of
from harness.run.heartbeat import beat
from harness.run.trials import Trial

_MOST_ELEMENTS = 100_000


def sources_of(twistings: list[Twisting]) -> Iterator[str]:
    for each in twistings:
        yield each.source(is_defined)


def is_defined(source: str) -> bool:
    beat("eager", patience=1)
    try:
        with (
            loaded(Job(source, Flags(depth="trace"))) as case,
            plain_control_flow(set(), True, False),
            torch.compiler.set_stance("force_eager"),
        ):
            for seed in range(3):
                calls.call(case, functools.partial(_step, case), Trial(seed), _Strict())
    except Exception:
        return False
    return True


def _step(case: Case, call: calls.Call) -> Any:
    """A compiled graph writes an input back whole, which torch refuses for one whose elements overlap."""
    expanded = {each: version_of(each) for each in calls.input_tensors(call.inputs).values() if 0 in each.stride()}
    results = calls.calling(case.fn)(call)
    if any(version_of(each) != before for each, before in expanded.items()):
        raise _Undefined
    return results


class _Undefined(Exception):
    pass


class _Strict(calls.Watcher):
    def forward(self) -> "_RefusingTheUndefined":
        return _RefusingTheUndefined()


class _RefusingTheUndefined(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__.strip("_")
        if name in _UNDEFINED_IF and _UNDEFINED_IF[name](*args, **(kwargs or {})):
            raise _Undefined
        if op._schema.is_mutable and _reads_what_it_writes(args, kwargs or {}):
            raise _Undefined
        if op._schema.is_mutable and name.startswith("foreach") and _items_share_memory(*args):
            raise _Undefined
        result = op(*args, **(kwargs or {}))
        if torch.is_tensor(result) and result.numel() > _MOST_ELEMENTS:
            raise _Undefined
        return result


def _does_not_fit(source: Any, dtype: torch.dtype | None) -> bool:
    """A float that an integer type cannot hold."""
    if not torch.is_tensor(source) or not source.is_floating_point() or dtype in (None, torch.bool):
        return False
    assert dtype
    if dtype.is_floating_point or dtype.is_complex:
        return False
    limits, whole = torch.iinfo(dtype), source.double().trunc()
    return not ((whole >= limits.min) & (whole < limits.max + 1)).all()


def _shifts_too_far(value: torch.Tensor, by: Any) -> bool:
    by = torch.as_tensor(by).long()
    return bool(((by < 0) | (by >= 8 * value.element_size())).any())


def _puts_twice(target: torch.Tensor, indices: Any, values: Any, accumulate: bool = False, *_: Any) -> bool:
    places = torch.arange(target.numel()).view(target.shape)[tuple(slice(None) if i is None else i for i in indices)]
    return not accumulate and places.unique().numel() < places.numel()


def _scatters_twice(target: torch.Tensor, dim: int, index: torch.Tensor, source: Any, reduce: Any = None) -> bool:
    repeats = index.dim() and (index.sort(dim).values.diff(dim=dim) == 0).any()
    return bool(repeats) and torch.is_tensor(source) and not reduce


def _reads_what_it_writes(args: Any, kwargs: Any) -> bool:
    """Through another view, or by writing one element twice. Eager refuses only the plainest of these."""
    tensors = [each for each in torch.utils._pytree.tree_leaves((kwargs.get("out"), args)) if torch.is_tensor(each)]
    target, *others = tensors
    places = _places_of(target)
    if places.unique().numel() < places.numel():
        return True
    sharing = [each for each in others if each.untyped_storage() is target.untyped_storage()]
    return any(not torch.equal(at := _places_of(each), places) and torch.isin(at, places).any() for each in sharing)


def _items_share_memory(targets: list[torch.Tensor], *others: Any) -> bool:
    """A GPU works on all items of the lists at once."""
    read = [(at, each) for some in others if isinstance(some, list) for at, each in enumerate(some)]
    written = {target.untyped_storage().data_ptr(): at for at, target in enumerate(targets)}
    return any(written.get(each.untyped_storage().data_ptr(), at) != at for at, each in read if torch.is_tensor(each))


def _places_of(tensor: torch.Tensor) -> torch.Tensor:
    elements = torch.arange(tensor.untyped_storage().nbytes() // tensor.element_size()) * tensor.element_size()
    return elements.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).contiguous()


_UNDEFINED_IF: dict[str, Any] = {
    **dict.fromkeys(
        ("to_copy", "sum", "prod", "nansum", "cumsum", "cumprod"),
        lambda source, *args, dtype=None, **kwargs: _does_not_fit(source, dtype),
    ),
    "copy": lambda target, source, *args: _does_not_fit(source, target.dtype),
    **dict.fromkeys(("lshift", "rshift", "bitwise_left_shift", "bitwise_right_shift"), _shifts_too_far),
    **dict.fromkeys(("index_put", "index_put_impl"), _puts_twice),
    "scatter": _scatters_twice,
}
