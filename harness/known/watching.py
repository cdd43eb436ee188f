"""Which parts of torch had a hand in compiling a case."""

import contextlib
import functools
import inspect
import linecache
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TorchPart:
    name: str
    kind: str  # rule, step, pass, decomposition, lowering, view, layout, scheduler or codegen
    place: str  # as FILE:LINE


_parts: dict[str, TorchPart] = {}


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """It is switched on as an antidote is. `parts_seen` then has the answer."""
    import torch

    from harness.known.patches.switches import intercepting

    config: Any = torch.compiler.config
    _parts.clear()
    with intercepting(_note), config.patch(cache_key_tag=uuid.uuid4().hex):  # nothing runs for a graph from the cache
        yield


def parts_seen() -> Iterator[list[TorchPart]]:
    yield list(_parts.values())


def _note(name: str, kind: str, function: Any, run: Callable[[], Any], skip: Callable[[], Any]) -> Any:
    if name in _parts or function is None or getattr(function, "_is_fallback_handler", False):
        return run()
    graph = getattr(run, "graph", "")
    before = str(graph)
    _parts[name] = TorchPart(name, kind, _place_of(name, function))  # first, for it may raise
    result = run()
    if result is NotImplemented or (graph and str(graph) == before):
        _parts.pop(name, None)
    return result


def _place_of(name: str, function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or type(function).__call__.__code__
    line = code.co_firstlineno
    if (
        name.startswith("lowering.") and "<locals>" in function.__qualname__
    ):  # many ops share it, so find this one's own line
        op = re.compile(rf"register\w*\(aten\.{name.rpartition('.')[2]}\b")
        line = next((at for at, text in enumerate(linecache.getlines(code.co_filename), 1) if op.search(text)), line)
    _, is_torchs, path = code.co_filename.rpartition("/torch/")
    return f"{'torch/' if is_torchs else ''}{path}:{line}"
