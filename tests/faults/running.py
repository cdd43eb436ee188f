"""Faults in calling a region."""

import ctypes
from typing import Any

import torch

from tests.faults.planting import at_run_time, each_tensor

Memory = dict[str, Any]
_KEPT: list[Any] = []


@at_run_time("values")
def computes_float64_in_float32(region: Any, args: list[Any], memory: Memory) -> Any:
    return each_tensor(region(*args), lambda t: t.float().double() if t.dtype == torch.float64 else t)


@at_run_time("values")
def flushes_nan(region: Any, args: list[Any], memory: Memory) -> Any:
    return each_tensor(region(*args), lambda t: t.nan_to_num(0, torch.inf, -torch.inf) if t.isnan().any() else t)


@at_run_time("values")
def forgets_storage_offsets(region: Any, args: list[Any], memory: Memory) -> Any:
    return region(*each_tensor(args, lambda t: t.as_strided(t.shape, t.stride(), 0) if t.storage_offset() else t))


@at_run_time("values")
def loses_the_tail_of_large_tensors(region: Any, args: list[Any], memory: Memory) -> Any:
    results = region(*args)
    for each in results:
        if isinstance(each, torch.Tensor) and each.numel() > 1024 and each.is_contiguous() and each._base is None:
            each.view(-1)[-1] = 0
    return results


@at_run_time("gradients")
def rounds_gradients_through_float16(region: Any, args: list[Any], memory: Memory) -> Any:
    rounded = memory["backward"]
    return each_tensor(region(*args), lambda t: t.half().float() if rounded and t.dtype == torch.float32 else t)


@at_run_time("gradients")
def scales_the_last_bfloat16_gradient(region: Any, args: list[Any], memory: Memory) -> Any:
    """Needs gradients, bfloat16 and several outputs at once."""
    results = list(region(*args))
    if memory["backward"] and len(results) > 1 and getattr(results[-1], "dtype", None) == torch.bfloat16:
        results[-1] = results[-1] * 1.01
    return results


@at_run_time("effects")
def draws_a_seed(region: Any, args: list[Any], memory: Memory) -> Any:
    torch.randint(2**31, ())
    return region(*args)


@at_run_time("effects")
def uses_an_input_as_scratch(region: Any, args: list[Any], memory: Memory) -> Any:
    results = region(*args)
    for each in args:
        if isinstance(each, torch.Tensor) and each.dtype == torch.int64 and each.is_contiguous():
            each.data.zero_()
    return results


@at_run_time("effects")
def copies_views(region: Any, args: list[Any], memory: Memory) -> Any:
    given = {each.untyped_storage().data_ptr() for each in args if isinstance(each, torch.Tensor)}

    def copied(t: torch.Tensor) -> torch.Tensor:
        return t.new_empty(0).set_(t.untyped_storage().clone(), t.storage_offset(), t.shape, t.stride())  # type: ignore[call-overload]

    return each_tensor(region(*args), lambda t: copied(t) if t.untyped_storage().data_ptr() in given else t)


@at_run_time("layout")
def returns_contiguous_results(region: Any, args: list[Any], memory: Memory) -> Any:
    return each_tensor(region(*args), lambda t: t.contiguous() if t._base is None else t)


@at_run_time("repeat")
def remembers_its_first_result(region: Any, args: list[Any], memory: Memory) -> Any:
    results = region(*args)
    first = memory.setdefault("first", each_tensor(results, torch.clone))
    stale = [
        getattr(old, "shape", 0) == getattr(new, "shape", 1) and not torch.equal(old, new)
        for old, new in zip(first, results)
    ]
    return [old.clone() if is_stale else new for old, new, is_stale in zip(first, results, stale)]


@at_run_time("repeat")
def reuses_its_output_buffers(region: Any, args: list[Any], memory: Memory) -> Any:
    results = list(region(*args))
    for at, each in enumerate(results):
        if isinstance(each, torch.Tensor) and each._base is None and each.is_contiguous():
            buffer = memory.setdefault(f"{at} {each.shape}", torch.empty_like(each))
            results[at] = buffer.data.copy_(each)
    return results


@at_run_time("memory")
def keeps_its_last_inputs(region: Any, args: list[Any], memory: Memory) -> Any:
    memory["inputs"] = each_tensor(args, torch.Tensor.detach)
    return region(*args)


@at_run_time("memory")
def keeps_backward_results(region: Any, args: list[Any], memory: Memory) -> Any:
    results = region(*args)
    _KEPT.append(memory["backward"] and each_tensor(results, torch.Tensor.detach))
    return results


@at_run_time("memory")
def takes_a_large_workspace(region: Any, args: list[Any], memory: Memory) -> Any:
    workspace = torch.empty(1 << 20, dtype=torch.uint8)
    results = region(*args)
    del workspace
    return results


@at_run_time("runs")
def crashes_on_booleans(region: Any, args: list[Any], memory: Memory) -> Any:
    if any(getattr(each, "dtype", None) == torch.bool for each in args):
        ctypes.string_at(0)
    return region(*args)
