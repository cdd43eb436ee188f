"""`scope`: marking every op of a block, a function, a class or chosen modules."""

import fnmatch
import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.fx.traceback import annotate

from harness.reference import internals
from harness.reference.calls import note_the_end, note_the_start
from harness.reference.carrier import carried, compilable

Annotation = Mapping[str, Any] | Callable[[str], Mapping[str, Any]]


class MarkLostWarning(UserWarning):
    """Some ops under a scope will run without its marks."""


@internals.never_a_frame_of_its_own
def scope(annotation: Annotation) -> Any:
    """Mark ops as `annotate` does, in any of these ways:

        with scope({"pp_stage": 0}): ...
        @scope({"pp_stage": 0})                     # on a function, a method or an nn.Module class
        scope({"pp_stage": 0})(module)              # on one instance
        scope(lambda name: {"part": name})(model, "layers.*.mlp")   # on submodules, by name pattern

    `undo()` on the object that `scope` returned takes its marks off classes and modules again.
    """
    if torch.compiler.is_dynamo_compiling():
        return annotate(annotation)  # type: ignore[arg-type]
    return Scope(annotation)


class Scope:
    def __init__(self, annotation: Annotation) -> None:
        if not (isinstance(annotation, Mapping) or callable(annotation)):
            raise TypeError(f"scope takes a dict, or a function from a name to one, not {annotation!r}")
        self.annotation = annotation if callable(annotation) else dict(annotation)
        self._open: list[Any] = []
        self._undo: list[Callable[[], None]] = []

    @internals.never_a_frame_of_its_own
    def __enter__(self) -> None:
        if _given_up():
            warnings.warn(
                f"torch {torch.__version__} runs this `with scope({self.annotation!r})` block in eager, so its own "
                "ops lose the marks. That happens if it holds a graph break, or if `scope(...)` was called outside the "
                "compiled function. Put `scope` on a function or a module, where marks survive both.",
                MarkLostWarning,
                stacklevel=2,
            )
        self._open.append(_entered(self._marks_for("")))

    @internals.never_a_frame_of_its_own
    def __exit__(self, *error: Any) -> None:
        self._open.pop().__exit__(*error)

    def __call__(self, target: Any, *patterns: str) -> Any:
        if isinstance(target, torch.nn.Module):
            for name, module in _chosen(target, patterns):
                self._mark_module(module, self._marks_for(name))
            return target
        if patterns:
            raise TypeError("Name patterns need a module instance to look in.")
        if isinstance(target, type):
            return self._mark_class(target)
        if isinstance(target, staticmethod | classmethod):
            return type(target)(self(target.__func__))
        if not callable(target):
            raise TypeError(f"scope marks a function, an nn.Module class or a module, not {target!r}")
        return _scoped(target, self._marks_for(getattr(target, "__qualname__", "")))

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()

    def _marks_for(self, name: str) -> dict[str, Any]:
        return dict(self.annotation(name) if callable(self.annotation) else self.annotation)

    def _mark_class(self, cls: Any) -> type:
        if not issubclass(cls, torch.nn.Module):
            raise TypeError(f"{cls.__name__} is not an nn.Module. Put `scope` on its methods.")
        own, marks = vars(cls).get("forward"), self._marks_for(cls.__name__)
        cls.forward = wrapper = _scoped(cls.forward, marks)

        def undo() -> None:
            marks.clear()  # enough where a later scope has wrapped this one
            if vars(cls).get("forward") is wrapper:
                delattr(cls, "forward") if own is None else setattr(cls, "forward", own)

        self._undo.append(undo)
        return cls

    def _mark_module(self, module: torch.nn.Module, marks: dict[str, Any]) -> None:
        module.forward = ScopedForward(module, marks, vars(module).get("forward"))

        def undo() -> None:
            marks.clear()
            while isinstance(top := vars(module).get("forward"), ScopedForward) and not top.marks:
                delattr(module, "forward") if top.inner is None else setattr(module, "forward", top.inner)

        self._undo.append(undo)


def _chosen(model: torch.nn.Module, patterns: tuple[str, ...]) -> list[tuple[str, torch.nn.Module]]:
    """In a pattern, `*` stays within one part of a name, and `**` is any number of parts."""
    if not patterns:
        return [(type(model).__name__, model)]
    modules = list(model.named_modules())
    for pattern in patterns:
        if not any(_matches(name.split("."), pattern.split(".")) for name, _ in modules[1:]):
            names = ", ".join(name for name, _ in modules[1:9])
            raise ValueError(f"No submodule matches {pattern!r}. The names begin: {names}")
    chosen = []
    for name, module in modules[1:]:
        if any(_matches(name.split("."), each.split(".")) for each in patterns):
            chosen.append((name, module))
    for name, module in chosen:
        if type(module).forward is torch.nn.Module.forward and "forward" not in vars(module):
            raise ValueError(f"{name!r} is a container that is never called. Mark its children: '{name}.*'")
    return chosen


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not pattern or not parts:
        return not parts and not pattern
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


@internals.never_a_frame_of_its_own
def _entered(marks: dict[str, Any]) -> Any:
    context = carried(marks) if _given_up() else annotate(marks)
    context.__enter__()
    return context


@internals.never_a_frame_of_its_own
def _given_up() -> bool:
    """Under torch.compile, yet not traced: the scope is outermost, or a graph break lies further in."""
    return not torch.compiler.is_dynamo_compiling() and internals.dynamo_is_watching()


@internals.never_a_frame_of_its_own
def _call(marks: dict[str, Any], function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if _given_up():
        function = compilable(function)
        with carried(marks):
            return function(*args, **kwargs)
    internals.comptime(note_the_start)
    with annotate(marks):
        result = function(*args, **kwargs)
    internals.comptime(note_the_end)
    return result


def _scoped(function: Callable[..., Any], marks: dict[str, Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    @internals.never_a_frame_of_its_own
    def scoped(*args: Any, **kwargs: Any) -> Any:
        return _call(marks, function, args, kwargs)

    return scoped


class ScopedForward:
    """An instance's `forward`. Unlike a closure it is copied and pickled along with its module."""

    def __init__(self, module: torch.nn.Module, marks: dict[str, Any], inner: Callable[..., Any] | None) -> None:
        self.module, self.marks, self.inner = module, marks, inner

    @internals.never_a_frame_of_its_own
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.inner is not None:
            return _call(self.marks, self.inner, args, kwargs)
        return _call(self.marks, type(self.module).forward, (self.module, *args), kwargs)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.inner or type(self.module).forward.__get__(self.module))
