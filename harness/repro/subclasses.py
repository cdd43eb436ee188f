"""Tensors that wrap others, as a DTensor wraps its local shard."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import is_traceable_wrapper_subclass


def parts_of(value: Any) -> list[Any]:
    """The plain tensors inside a wrapper. Any other value is its own only part."""
    if hasattr(value, "trigger_wait"):  # the result of a collective that is still under way
        value = value.trigger_wait()
    if not is_traceable_wrapper_subclass(value):
        return [value]
    inner = [getattr(value, name) for name in value.__tensor_flatten__()[0]]
    return [part for each in inner if torch.is_tensor(each) for part in parts_of(each)]


def joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else torch.cat([part.flatten() for part in parts])


def wrapped_like(example: Any, parts: Iterator[Any]) -> Any:
    if hasattr(example, "trigger_wait"):
        example = example.trigger_wait()
    requires_grad = getattr(example, "requires_grad", False)
    if not is_traceable_wrapper_subclass(example):
        return next(parts)
    names, context = example.__tensor_flatten__()
    inner = {name: getattr(example, name) for name in names}
    inner.update({name: wrapped_like(each, parts) for name, each in inner.items() if torch.is_tensor(each)})
    wrapper: Any = type(example).__tensor_unflatten__(inner, context, example.shape, example.stride())
    return wrapper if wrapper.requires_grad else wrapper.requires_grad_(requires_grad)


def on_plain_tensors(compile_function: Callable[..., Any], function: Any, examples: list[Any]) -> Any:
    """What is compiled takes and gives the tensors inside any wrappers."""
    results: list[Any] = []

    def unwrapped(*parts: Any) -> list[Any]:
        remaining = iter(parts)
        results[:] = function(*[wrapped_like(each, remaining) for each in examples])
        return [part for each in results for part in parts_of(each)]

    compiled = compile_function(unwrapped, [part for each in examples for part in parts_of(each)])

    def run(arguments: list[Any]) -> list[Any]:
        parts = iter(compiled([part for each in arguments for part in parts_of(each)]))
        return [wrapped_like(each, parts) for each in results]

    return run


def as_they_are(compile_function: Callable[..., Any], function: Any, examples: list[Any]) -> Any:
    return compile_function(function, examples)


def wrapped_tangents_for(outputs: Sequence[torch.Tensor], seed: int) -> list[torch.Tensor]:
    """As `tangents_for`. Every rank draws the same numbers, so a replicated tangent is one."""
    generator = torch.Generator().manual_seed(seed + 1000)
    tangents = []
    for output in outputs:
        if not is_traceable_wrapper_subclass(output):
            tangents.append(torch.randn(output.shape, generator=generator, device="cpu").to(output))
            continue
        tangents.append(torch.zeros_like(output))
        for part in parts_of(tangents[-1]):
            if part.is_floating_point():
                part.copy_(torch.randn(part.shape, generator=generator, device="cpu"))
    return tangents


def assert_parts_close(got: Any, expected: Any, element: Any, atol: float) -> None:
    torch.testing.assert_close(joined(parts_of(got)), joined(parts_of(expected)), rtol=0, atol=atol, equal_nan=True)
