"""Whether an antidote still fits the torch in this process.

It looks at the code that is loaded, so a patch that a pass or a test has made counts as an edit.
"""

import ast
import contextlib
import functools
import hashlib
import inspect
import pkgutil
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from harness.core.errors import describe
from harness.core.recipe import split_call
from harness.known.bug import Bug, torchs_bugs


@dataclass(frozen=True)
class Fit:
    stale: str = ""  # why it cannot be used
    edited: dict[str, str] = field(default_factory=dict)  # what it bypasses and has not seen, with today's digests


def fit_of(bug: Bug, compiler: str | None) -> Iterator[Fit]:
    """`compiler` is loaded first, for it may patch torch."""
    with contextlib.suppress(Exception):  # the first case will say what is wrong with it
        pkgutil.resolve_name(compiler or "torch")
    seen = torchs_bugs()[bug.antidote_of].bypasses if bug.antidote_of else bug.bypasses
    try:
        digests = {name: _digest(name) for name in seen}
        function, arguments = split_call(bug.antidote)
        with pkgutil.resolve_name(function)(*arguments):
            pass
    except Exception as error:
        yield Fit(stale=describe(error))
    else:
        yield Fit(edited={name: digest for name, digest in digests.items() if digest not in seen[name]})


def _digest(name: str) -> str:
    """`name` is a function, a class or a module, or an op of which Inductor has a decomposition or a lowering."""
    parts = _inductors_code_for(name) if name.startswith("aten.") else _parts_of(pkgutil.resolve_name(name))
    texts = sorted({_meaning_of(code) for part in parts for code in _layers_of(part)})
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:8]


def _inductors_code_for(name: str) -> list[Any]:
    from torch._inductor import decomposition, lowering

    op = pkgutil.resolve_name(f"torch:ops.{name}")
    return [
        table[op] for table in (decomposition.decompositions, lowering.lowerings) if op in table and _is_own(table[op])
    ]


def _is_own(lowering: Any) -> bool:
    """Inductor adds a call of eager's kernel for an op when it first meets it."""
    return not getattr(lowering, "_is_fallback_handler", False)


def _parts_of(owner: Any) -> Iterator[Any]:
    if not (inspect.ismodule(owner) or inspect.isclass(owner)):
        yield owner
        return
    home = owner.__name__ if inspect.ismodule(owner) else owner.__module__
    for member in vars(owner).values():
        module = str(getattr(member, "__module__", ""))
        is_a_patch = inspect.isfunction(member) and not module.startswith(("torch", "typing", "dataclasses"))
        if callable(member) and (module == home or is_a_patch):
            yield from _parts_of(member)


def _layers_of(function: Any) -> Iterator[CodeType]:
    """Its own code, and that of what it wraps. Torch's decorators are the same for all, and are left out."""
    while function is not None:
        inner = getattr(function, "__wrapped__", None) or getattr(function, "func", None)
        code = getattr(function, "__code__", None)
        if not (inner or code):
            code = type(function).__call__.__code__  # a mock, or another object that stands for it
        if code and not (inner and function.__globals__["__name__"].startswith(("torch", "contextlib"))):
            yield code
        function = inner


@functools.cache
def _meaning_of(code: CodeType) -> str:
    """Its text without comments, docstrings, annotations or layout."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):  # made by `exec`, or a lambda amid other code
        return code.co_name
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns, node.body = None, node.body[1:] if ast.get_docstring(node) else node.body
    return ast.unparse(tree)
