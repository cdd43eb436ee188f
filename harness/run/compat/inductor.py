"""Inductor's artifacts, its lowering and its C++ builder."""

import contextlib
import ctypes
import functools
import os
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ClassVar
from unittest import mock

import sympy
import torch
from torch._decomp.decompositions_for_rng import PhiloxState
from torch._dynamo.repro import after_aot
from torch._inductor import codecache
from torch._inductor.cpp_builder import BuildOptionsBase
from torch._inductor.dtype_propagation import DtypePropagationOpsHandler
from torch._inductor.graph import GraphLowering
from torch._inductor.standalone_compile import AOTCompiledArtifact
from torch._ops import OpOverload

from harness.core.errors import UsageError, describe
from harness.repro.regions import is_generated
from harness.run.compat.ops import is_view

__all__ = ["AOTCompiledArtifact", "codecache"]


def require_cpp_compiler() -> None:
    from torch._inductor.cpp_builder import get_cpp_compiler

    try:
        get_cpp_compiler()
    except Exception:
        raise UsageError(
            "Inductor needs a C++ compiler and found none. Install g++, or use --depth partition."
        ) from None


def build_a_library(source: str, flags: tuple[str, ...]) -> ctypes.CDLL:
    """As Inductor builds its kernels, but without Python bindings."""

    class Library(codecache.CppPythonBindingsCodeCache):
        cache: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]

        @classmethod
        def _load_library_inner(cls, path: str, key: str) -> Any:
            return ctypes.CDLL(path)

    all_libraries = BuildOptionsBase.get_libraries

    # Reading their symbols takes a third of a small build. The tiny libtorch brings the first in when it is loaded.
    def libraries(options: Any) -> list[str]:
        return [each for each in all_libraries(options) if each not in ("torch_cpu", "torch_python")]

    with mock.patch.object(BuildOptionsBase, "get_libraries", libraries):
        return Library.load(source, extra_flags=(*flags, "-Wl,--no-as-needed"))


@contextlib.contextmanager
def without_idle_work() -> Iterator[None]:
    """What torch does for every graph, and no result depends on."""
    dynamo_config: Any = torch._dynamo.config
    with contextlib.ExitStack() as stack:
        # It is a singleton, yet it is filled in again for every op that is generated.
        DtypePropagationOpsHandler()
        stack.enter_context(mock.patch.object(DtypePropagationOpsHandler, "__init__", lambda handler: None))
        # Each graph is written out as a script, for a log that is off.
        stack.enter_context(mock.patch.object(after_aot, "save_graph_repro", lambda *args, **kwargs: None))
        # Each trace makes a dozen empty fake tensors for a random state, which only one config reads.
        reset = PhiloxState.reset
        stack.enter_context(mock.patch.object(PhiloxState, "reset", lambda state: _uses_philox() and reset(state)))
        # Each index of each loop is simplified, at 10 ms a time, though most are as simple as can be.
        stack.enter_context(mock.patch.object(sympy, "simplify", functools.partial(_unless_affine, sympy.simplify)))
        stack.enter_context(dynamo_config.patch(run_gc_after_compile=False))
        yield


def _unless_affine(simplify: Callable[..., Any], expression: Any, **options: Any) -> Any:
    if isinstance(expression, sympy.Expr):
        terms = [each.as_coeff_Mul() for each in sympy.Add.make_args(expression)]
        if all(factor.is_Integer and (rest.is_Symbol or rest == 1) for factor, rest in terms):
            return expression
    return simplify(expression, **options)


def _uses_philox() -> bool:
    return torch._functorch.config.functionalize_rng_ops


@contextlib.contextmanager
def while_lowering(look: Callable[[], None]) -> Iterator[None]:
    """`look` is called as Inductor starts to lower a graph, and again as it starts to generate its code."""

    def looking(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            look()
            return method(*args, **kwargs)

        return call

    compiler_config: Any = torch.compiler.config
    with (
        compiler_config.patch(cache_key_tag=uuid.uuid4().hex),  # a graph from the cache is not lowered
        mock.patch.object(GraphLowering, "run", looking(GraphLowering.run)),
        mock.patch.object(GraphLowering, "codegen", looking(GraphLowering.codegen)),
    ):
        yield


def keeping_generated_code(keep: Callable[[str], None]) -> contextlib.AbstractContextManager[Any]:
    return mock.patch.object(GraphLowering, "save_output_code", keep)


def run_and_see_if_interpreted(compiled: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, bool]:
    """The results, and whether ops that compute were called from anywhere but the code that Inductor generated."""
    generated: list[bool] = []
    interpreted: list[bool] = []

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        if is_generated(frame):
            generated.append(True)
            sys.settrace(before)  # that settles it, and tracing slows Triton's interpreter
        elif frame.f_code is OpOverload.__call__.__code__ and not is_view(frame.f_locals["self"]):
            interpreted.append(True)

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        results = compiled(*args)
    finally:
        sys.settrace(before)
    return results, bool(interpreted) and not generated


def needs_a_cpp_template(error: str) -> bool:
    """On a CPU some ops, such as flex attention, have no other kernel, so Triton's generator gives up."""
    return "CppTemplate" in error


def limit_of_the_interpreter(error: BaseException) -> str:
    """What Triton's interpreter could not do, if that is where the error is from."""
    frames = traceback.extract_tb(error.__traceback__)
    if not any(each.filename.endswith(os.path.join("triton", "runtime", "interpreter.py")) for each in frames):
        return ""
    while error.__cause__:
        error = error.__cause__
    return describe(error)
