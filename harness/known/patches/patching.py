"""What antidotes are made with."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from torch.fx import traceback

Patch = AbstractContextManager[Any]


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> Patch:
    """`wrapper` gets the function that it replaces, and then that function's arguments."""
    original = getattr(owner, name)

    def patched(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    return mock.patch.object(owner, name, patched)


@contextlib.contextmanager
def together(*patches: Patch) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        yield


@contextlib.contextmanager
def with_python_kernels(op: Any, kernels: dict[Any, Any]) -> Iterator[None]:
    """By dispatch key, in place of all that the op has. Tracing prefers them to those in C++."""
    try:
        with mock.patch.dict(op.py_kernels, kernels, clear=True):
            op._dispatch_cache.clear()
            yield
    finally:
        op._dispatch_cache.clear()


@contextlib.contextmanager
def with_meta(**entries: Any) -> Iterator[None]:
    """What new nodes are stamped with, changed for a while."""
    with mock.patch.object(traceback, "current_meta", {**traceback.get_current_meta(), **entries}):
        yield
