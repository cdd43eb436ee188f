"""Taking down each call of a torch function that a case makes in eager, with its marks and its tensors."""

import ast
import contextlib
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils.weak import WeakIdKeyDictionary

from harness.core.transcript import MARKED, Line, Transcript, Value
from harness.run.calls import Watcher
from harness.run.case import Case
from harness.run.compat.annotations import OpenMarks
from harness.run.compat.tensors import holds_values, version_of
from harness.run.eager.runs import EagerRuns
from harness.run.heartbeat import beat
from harness.run.trials import Trial


class _Unwritable(Exception):
    """No line of torch alone can say this. What it gives is an input to the lines after it."""


def transcribe(case: Case, folder: str) -> Transcript:
    """The tensors go into the folder."""
    scribe = _Scribe(Path(folder))
    eager = EagerRuns(case)
    with eager.case.environment():
        eager.call_eagerly(Trial(), scribe, as_if_compiling=True)
    return Transcript(tuple(scribe.lines), scribe.values)


def literal_of(value: Value) -> Iterator[str]:
    corner = torch.load(value.file, "cpu")[tuple(slice(size) for size in value.shape)]
    yield re.sub(r"\b(inf|nan)\b", r"torch.\1", repr(corner.tolist()))


class _Scribe(TorchFunctionMode, Watcher):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self.values: dict[str, Value] = {}
        self._folder, self._marks = folder, OpenMarks()
        self._names = WeakIdKeyDictionary()
        self._reads: list[str] = []

    @contextlib.contextmanager
    def forward(self) -> Iterator[None]:
        with self._marks.following(), self:
            yield

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        beat("eager", patience=10)
        self._reads, name, call = [], resolve_name(func) or "", ""
        with contextlib.suppress(_Unwritable):
            contexts, call = self._contexts(), self._call(name, args, kwargs or {})
        first = args[0] if args and torch.is_tensor(args[0]) else None
        version = None if first is None else version_of(first)
        result = func(*args, **(kwargs or {}))
        changes_nothing = first is not None and result is first and version_of(first) == version
        if call and not changes_nothing:
            with contextlib.suppress(_Unwritable):
                self._take_down(call, first if name.endswith("__setitem__") else result, contexts, name)
        return result

    def _take_down(self, call: str, result: Any, contexts: tuple[str, ...], function: str) -> None:
        results = list(result) if isinstance(result, tuple | list) else [result]
        names = [self._name(each, anew=True) if torch.is_tensor(each) else "" for each in results]
        targets = ", ".join(f"{{{name}}}" if name else "_" for name in names)
        if function.endswith("__setitem__"):
            text = f"{call}\n{targets} = {{{self._reads[0]}}}"
        else:
            text = f"{targets} = {call}" if torch.is_tensor(result) else f"({targets},) = {call}"
        if any(names):
            self.lines.append(Line(text, tuple(filter(None, names)), tuple(self._reads), contexts))

    def _contexts(self) -> tuple[str, ...]:
        marks, contexts = self._marks.now(), []
        if marks:
            try:
                ast.literal_eval(repr(marks))
            except (ValueError, SyntaxError):
                raise _Unwritable from None
            contexts.append(f"{MARKED}{marks!r})")
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                contexts.append(f"torch.autocast({device!r}, {torch.get_autocast_dtype(device)})")
        return (*contexts, *["torch.no_grad()"] * (not torch.is_grad_enabled()))

    def _call(self, name: str, args: Any, kwargs: dict[str, Any]) -> str:
        if not name.startswith(("torch.", "aten.")) or name.endswith(("__set__", "backward")):
            raise _Unwritable
        if name.endswith(("__getitem__", "__setitem__")):
            index = args[1] if isinstance(args[1], tuple) and len(args[1]) > 1 else [args[1]]
            part = f"{self._text(args[0])}[{', '.join(map(self._index, index))}]"
            return f"{part} = {self._text(args[2])}" if name.endswith("__setitem__") else part
        arguments = [*map(self._text, args), *(f"{key}={self._text(each)}" for key, each in kwargs.items())]
        if name.startswith("torch.Tensor.") and args:
            attribute = f"{arguments[0]}.{name.split('.')[2]}"
            return attribute if name.endswith("__get__") else f"{attribute}({', '.join(arguments[1:])})"
        function = name.replace("torch.nn.functional.", "F.") if name.startswith("torch.") else f"torch.ops.{name}"
        return f"{function}({', '.join(arguments)})"

    def _index(self, index: Any) -> str:
        if not isinstance(index, slice):
            return self._text(index)
        start, stop, step = ("" if each is None else self._text(each) for each in (index.start, index.stop, index.step))
        return f"{start}:{stop}:{step}".removesuffix(":")

    def _text(self, value: Any) -> str:
        if torch.is_tensor(value):
            self._reads.append(self._name(value))
            return f"{{{self._reads[-1]}}}"
        if isinstance(value, list):
            return f"[{', '.join(map(self._text, value))}]"
        if isinstance(value, tuple):
            return f"({', '.join(map(self._text, value))}{',' * (len(value) == 1)})"
        if isinstance(value, torch.device):
            return repr(str(value))
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        if value is Ellipsis:
            return "..."
        if type(value) in (int, float, complex, bool, str, type(None), torch.dtype, torch.layout, torch.memory_format):
            return repr(value).replace("{", "{{").replace("}", "}}")
        raise _Unwritable

    def _name(self, tensor: torch.Tensor, anew: bool = False) -> str:
        """One that has been written since it was last seen is another value."""
        if not holds_values(tensor) or type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            raise _Unwritable
        name, version = self._names.get(tensor, ("", None))
        if anew or not name or (version != version_of(tensor) and not tensor._is_view()):
            name = f"v{len(self.values)}"
            self.values[name] = _kept(tensor, self._folder / f"{name}.pt")
            self._names[tensor] = name, version_of(tensor)
        return name


def _kept(tensor: torch.Tensor, path: Path) -> Value:
    copy = tensor.detach().clone(memory_format=torch.contiguous_format)
    torch.save(copy, path)
    numbers = copy.real.flatten()[:: copy.numel() // 65536 | 1].double()
    numbers = numbers[numbers.isfinite()] if numbers.isfinite().any() else numbers.new_zeros(1)
    statistics = numbers.min(), numbers.max(), numbers.mean(), numbers.std(correction=0)
    is_by_rows = tensor.is_contiguous() or 0 in tensor.stride()
    order = tuple(range(tensor.dim())) if is_by_rows else tensor.dim_order()
    low, high, mean, deviation = map(float, statistics)
    return Value(
        tuple(tensor.shape), str(tensor.dtype), order, tensor.requires_grad, low, high, mean, deviation, str(path)
    )
