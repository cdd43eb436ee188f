"""Graph passes in a row, and then a compiler. The harness judges each of them by itself."""

import functools
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.core.errors import UsageError
from harness.core.settings import TORCH_PASSES

Pass = Callable[[Any, Any], Any]


def regional_inductor(gm: Any, example_inputs: Any) -> Any:
    """Torch's pass, imported when it is first needed."""
    return pkgutil.resolve_name(TORCH_PASSES["annotate"])(gm, example_inputs)


@dataclass(frozen=True, eq=False)
class Pipeline:
    passes: tuple[Pass, ...]
    compiler: Pass | None
    exact: bool

    def __call__(self, gm: Any, example_inputs: Any) -> Any:
        for each in self.passes:
            gm = each(gm, example_inputs)
        return self.compiler(gm, example_inputs) if self.compiler else gm

    @property
    def ends_in_torchs_pass(self) -> bool:
        compiler = _unwrapped(self.compiler)
        return compiler is regional_inductor or compiler is pkgutil.resolve_name(TORCH_PASSES["annotate"])


def pipeline(*passes: Pass, compiler: Pass | None = regional_inductor, exact: bool = True) -> Pipeline:
    """A compiler made of `(gm, example_inputs) -> gm` passes. With `compiler=None` the passes are judged alone.

    With `exact`, each pass must keep results bit for bit, and otherwise within the float64 bound.
    """
    for each in passes:
        if not callable(each):
            hint = " Write pipeline(*passes)." if isinstance(each, list | tuple) else ""
            raise UsageError(f"A pass is a function of (gm, example_inputs), not {type(each).__name__}.{hint}")
    if not (compiler is None or callable(compiler)):
        raise UsageError(f"A pipeline's compiler is a function or None, not {type(compiler).__name__}.")
    if not isinstance(compiler, Pipeline) and not any(isinstance(each, Pipeline) for each in passes):
        return Pipeline(passes, compiler, exact)
    return _flattened(passes, compiler, exact)


def _flattened(passes: tuple[Pass, ...], compiler: Pass | None, exact: bool) -> Pipeline:
    flat: list[Pass] = []
    for each in passes:
        if isinstance(each, Pipeline) and each.compiler:
            raise UsageError("A pipeline that is a pass of another must have compiler=None.")
        flat += each.passes if isinstance(each, Pipeline) else [each]
    exact = exact and all(each.exact for each in (*passes, compiler) if isinstance(each, Pipeline))
    if isinstance(compiler, Pipeline):
        return Pipeline((*flat, *compiler.passes), compiler.compiler, exact)
    return Pipeline(tuple(flat), compiler, exact)


def name_of(function: Any) -> str:
    function = _unwrapped(function)
    return function.__name__ if inspect.isroutine(function) else type(function).__name__


def _unwrapped(function: Any) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return function
