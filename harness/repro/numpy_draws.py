"""Dynamo draws numpy's random numbers from torch's generator. This makes eager do the same."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch._dynamo


@functools.cache
def drawing_from_torch(numpys: Callable[..., Any], torchs: Callable[..., Any]) -> Callable[..., Any]:
    def draw(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() or torch._dynamo.config.use_numpy_random_stream:
            return numpys(*args, **kwargs)
        try:
            drawn = torchs(*args, **kwargs)
        except (NotImplementedError, TypeError):  # Dynamo leaves such a call to numpy too
            return numpys(*args, **kwargs)
        return drawn.tensor.cpu().numpy() if hasattr(drawn, "tensor") else drawn

    return draw


@contextlib.contextmanager
def numpy_drawing_from_torch() -> Iterator[None]:
    numpys, torchs = importlib.import_module("numpy.random"), importlib.import_module("torch._numpy.random")
    # Dynamo lists numpy's functions once for the whole process. It must not list ours.
    torch._dynamo.trace_rules.is_numpy(numpys.rand)
    torch._dynamo.variables.misc.get_np_to_tnp_map()
    pairs = [(getattr(numpys, name), getattr(torchs, name)) for name in set(torchs.__all__) - {"seed", "shuffle"}]
    replacements = {id(pair[0]): drawing_from_torch(*pair) for pair in pairs}
    # A module may have imported them by name.
    theirs = [module for name, module in sys.modules.items() if not name.startswith(("numpy", "torch"))]
    with contextlib.ExitStack() as stack:
        for module in (numpys, *theirs):
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if id(value) in replacements:
                    stack.enter_context(mock.patch.object(module, name, replacements[id(value)]))
        yield
