"""Building many of Inductor's C++ kernels in one call of the compiler.

Most of a small kernel's build is the compiler starting up and optimising. The kernels' text and the flags that decide
their arithmetic stay as Inductor has them. A finding made this way is confirmed with Inductor's own build.
"""

import contextlib
import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

from harness.run.compat.configs import cpp_configs, inductor_config
from harness.run.compat.inductor import build_a_library, codecache, without_idle_work

_INCLUDE = "#include <torch/csrc/inductor/cpp_prefix.h>"
_QUICK_TO_BUILD = ("-Og", "-g0", "-w")  # in half the time of -O3; the kernels run only a few times
_SCALARS = {"int64_t": ctypes.c_int64, "float": ctypes.c_float}
_WRAPPED = """
#define kernel kernel_{number}
namespace space_{number} {{
{source}
extern "C" const char* call_{number}({parameters}) {{
    try {{ kernel({arguments}); }} catch (std::exception const& error) {{ return strdup(error.what()); }}
    return nullptr;
}}
}}
#undef kernel
"""

# By flags, configs and source. A control run shares most of its kernels with the run that it is a control for.
_built: dict[tuple[tuple[str, ...], str, str], "Kernel"] = {}


class Kernel:
    def __init__(self, batch: "KernelBatch", argtypes: Sequence[str], source: str) -> None:
        self.batch, self.source = batch, source
        self.argtypes = [each.removeprefix("const ") for each in argtypes]
        self.function: Callable[..., Any] | None = None

    def __call__(self, *args: Any) -> None:
        if self.function is None:
            self.batch.build()
        assert self.function is not None
        self.function(*args)

    def wrapped(self, number: int) -> str:
        parameters = ", ".join(f"{kind} a{at}" for at, kind in enumerate(self.argtypes))
        arguments = ", ".join(f"a{at}" for at in range(len(self.argtypes)))
        return _WRAPPED.format(number=number, source=self.source, parameters=parameters, arguments=arguments)

    def bind(self, entry: Any) -> None:
        entry.argtypes = [_SCALARS.get(kind, ctypes.c_void_p) for kind in self.argtypes]
        entry.restype = ctypes.c_char_p

        def call(*args: Any) -> None:
            values = [each if kind in _SCALARS else each.data_ptr() for kind, each in zip(self.argtypes, args)]
            if error := entry(*values):
                raise RuntimeError(error.decode())

        self.function = call


class KernelBatch:
    """Inside `collecting`, kernels are built only when the first of them is called."""

    def __init__(self, optimised: bool = False) -> None:
        self._flags = () if optimised else _QUICK_TO_BUILD
        self._cache = codecache.CppPythonBindingsCodeCache
        self._build_alone = self._cache.load_pybinding
        self._kernels: dict[Any, Kernel] = {}
        self._configs: dict[Any, dict[str, Any]] = {}
        self._waiting: dict[Any, list[Kernel]] = defaultdict(list)

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        with mock.patch.object(self._cache, "load_pybinding", self._defer):
            yield

    def _defer(self, argtypes: Sequence[str], source: str, *args: Any, **kwargs: Any) -> Any:
        simple = all(each.endswith("*") or each.removeprefix("const ") in _SCALARS for each in argtypes)
        if args or kwargs or not simple or source.count("#include") != 1 or _INCLUDE not in source:
            return self._build_alone(argtypes, source, *args, **kwargs)
        configs = cpp_configs()
        configs.pop("cpp.threads", None)  # which is in the source, and changes no flag
        flags = repr(configs)
        if built := _built.get((self._flags, flags, source)):
            return built
        self._configs[flags] = configs
        if (flags, source) not in self._kernels:
            self._kernels[flags, source] = kernel = Kernel(self, argtypes, source)
            self._waiting[flags].append(kernel)
        return self._kernels[flags, source]

    def build(self) -> None:
        while self._waiting:
            flags, kernels = self._waiting.popitem()
            with inductor_config.patch(self._configs[flags]):
                self._build_together(kernels, flags)

    def _build_together(self, kernels: list[Kernel], configs: str) -> None:
        text = "".join(kernel.wrapped(number).replace(_INCLUDE, "") for number, kernel in enumerate(kernels))
        try:
            library = _library_of(text, self._flags)
        except Exception:
            # Some kernel does not compile. Each is then built when it is called, so the error reaches its case.
            for kernel in kernels:
                kernel.function = lambda *args, k=kernel: self._build_alone(k.argtypes, k.source)(*args)
            return
        for number, kernel in enumerate(kernels):
            kernel.bind(getattr(library, f"call_{number}"))
            _built[self._flags, configs, kernel.source] = kernel


def prepare_quick_builds() -> None:
    """A process's first build looks for the precompiled header, which takes a run of the preprocessor."""
    _library_of("", _QUICK_TO_BUILD)


def _library_of(text: str, flags: tuple[str, ...]) -> ctypes.CDLL:
    return build_a_library(f"{_INCLUDE}\n#include <cstring>\n{text}", flags)


@contextlib.contextmanager
def building_quickly() -> Iterator[None]:
    """For one case. Nothing that is compiled afterwards gets these kernels."""
    try:
        with KernelBatch().collecting(), without_idle_work(), inductor_config.patch(compile_threads=1):
            yield
    finally:
        codecache.PyCodeCache.cache_clear()
