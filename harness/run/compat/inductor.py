"""Inductor's artifacts and its C++ builder."""

import ctypes
from collections.abc import Callable
from typing import Any, ClassVar

from torch._inductor import codecache
from torch._inductor.standalone_compile import AOTCompiledArtifact

from harness.core.errors import UsageError

__all__ = ["AOTCompiledArtifact", "codecache"]


def require_cpp_compiler() -> None:
    from torch._inductor.cpp_builder import get_cpp_compiler

    try:
        get_cpp_compiler()
    except Exception:
        raise UsageError(
            "Inductor needs a C++ compiler and found none. Install g++, or use --depth partition."
        ) from None


def shared_library_builder() -> Callable[[str], ctypes.CDLL]:
    """Builds C++ with the flags and the precompiled header of Inductor's kernels, but without Python bindings."""

    class Library(codecache.CppPythonBindingsCodeCache):
        cache: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]

        @classmethod
        def _load_library_inner(cls, path: str, key: str) -> Any:
            return ctypes.CDLL(path)

    return Library.load
