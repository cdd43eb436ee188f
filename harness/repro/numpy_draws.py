"""Dynamo draws numpy's random numbers from torch's generator. This makes eager do the same."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy
import torch
import torch._numpy.random


@functools.cache
def drawing_from_torch(name: str) -> Callable[..., Any]:
    numpys, torchs = getattr(numpy.random, name), getattr(torch._numpy.random, name)

    def draw(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return numpys(*args, **kwargs)
        try:
            drawn = torchs(*args, **kwargs)
        except (NotImplementedError, TypeError):  # Dynamo leaves such a call to numpy too
            return numpys(*args, **kwargs)
        return drawn.tensor.cpu().numpy() if hasattr(drawn, "tensor") else drawn

    return draw


@contextlib.contextmanager
def numpy_drawing_from_torch() -> Iterator[None]:
    names = [name for name in torch._numpy.random.__all__ if name not in ("seed", "shuffle")]
    replacements = {id(getattr(numpy.random, name)): drawing_from_torch(name) for name in names}
    # A module may have imported them by name.
    theirs = [module for name, module in sys.modules.items() if not name.startswith(("numpy", "torch"))]
    with contextlib.ExitStack() as stack:
        for module in (numpy.random, *theirs):
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if id(value) in replacements:
                    stack.enter_context(mock.patch.object(module, name, replacements[id(value)]))
        yield
