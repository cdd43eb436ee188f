"""Loading a case file."""

import contextlib
import functools
import importlib
import importlib.util
import itertools
import linecache
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from harness.core.errors import UsageError, describe, nearest
from harness.core.names import Depth, Way
from harness.core.settings import Job, Settings, resolve
from harness.known.applying import applied
from harness.repro.backports import backporting_backward_tracing
from harness.repro.interpreter import interpreting_triton
from harness.repro.training import flex_backward_on_a_cpu, with_annotations_in_force
from harness.run import ready_graph
from harness.run.compat import TRACES_A_BACKWARD
from harness.run.compat.configs import configured
from harness.run.compat.inductor import require_cpp_compiler
from harness.run.compat.settings import restoring_switches
from harness.run.devices import require_usable
from harness.run.entries import Entry, entry_named
from harness.run.frames import user_line
from harness.run.state.state import State
from harness.run.targets import Target, target_named
from harness.run.targets.pipeline import Pipeline

Inputs = tuple[tuple[Any, ...], dict[str, Any]]
_numbers = itertools.count()


class SingleInput(tuple[Any, ...]):
    """The arguments of a case whose make_inputs returns one value, and not a sequence."""


@dataclass
class Case:
    fn: Callable[..., Any]
    make_inputs: Callable[[], Inputs]
    settings: Settings
    compiler: Callable[..., Any]
    partitioner: Callable[..., Any]
    ways: tuple[Way, ...] = tuple(Way)
    threads: int | None = None
    unmarked: frozenset[str] = frozenset()  # as in a Job
    shortened: tuple[int, int] | None = None  # a size of the inputs, and what it is cut to
    namespace: dict[str, Any] = field(default_factory=dict)  # a case file's globals
    makes_its_tensors: bool = False  # on the default device, as a case file does; a user's model has placed its own
    tracer: Callable[..., Any] | None = None  # the user's own, as the entry point
    graph: torch.fx.GraphModule | None = None  # the user's marked graph, which `fn` runs with its marks in force
    state: State = field(default_factory=State)  # found by the first eager run
    unusual_tensors: set[str] = field(default_factory=set)  # their kinds, as that run meets them

    @property
    def entry(self) -> Entry:
        entry = entry_named("make_fx" if self.tracer else self.settings.entry)
        return ready_graph.ENTRY if self.graph and entry.whole_step else entry

    @property
    def takes_a_backward(self) -> bool:
        """From the harness. A step runs its own, and a ready graph holds all that it is meant to."""
        return not (self.state.own_backward or self.entry is ready_graph.ENTRY)

    @property
    def traces_numpys_draws(self) -> bool:
        return self.state.draws_with_numpy and not self.entry.whole_step

    @property
    def target(self) -> Target:
        return target_named(self.settings.marking)

    @property
    def pipeline(self) -> Pipeline:
        """Any other compiler is one with no passes."""
        return self.compiler if isinstance(self.compiler, Pipeline) else Pipeline((), self.compiler, exact=True)

    @contextlib.contextmanager
    def environment(self) -> Iterator[None]:
        with (
            configured(self.settings.config),
            on_device(self.settings.device if self.makes_its_tensors else "cpu"),
            torch.autograd.set_multithreading_enabled(False),  # on a GPU's own thread, no config of ours is in force
            _on_threads(self.threads),
            flex_backward_on_a_cpu(),
            contextlib.nullcontext() if TRACES_A_BACKWARD else backporting_backward_tracing(),
            interpreting_triton() if self.settings.interprets_kernels else contextlib.nullcontext(),
        ):
            yield


@contextlib.contextmanager
def _on_threads(count: int | None) -> Iterator[None]:
    if count is None:
        yield
        return
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(count)
        with configured({"torch._inductor.config.cpp.threads": count}):  # which puts it into the caches' keys
            yield


def on_device(name: str) -> contextlib.AbstractContextManager[Any]:
    require_usable(name)
    return contextlib.nullcontext() if name == "cpu" else torch.device(name)


def import_named(name: str, flag: str) -> Callable[..., Any]:
    module_name, _, attribute = name.rpartition(":")
    if not module_name or not attribute:
        raise UsageError(f"{flag} takes MODULE:NAME, not {name!r}.")
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise UsageError(f"{flag} {name}: cannot import {module_name} ({describe(error)}).") from None
    try:
        found: Any = functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        hint = nearest(attribute, vars(module))
        raise UsageError(f"{flag} {name}: {module_name} has no {attribute!r}.{hint}") from None
    if not callable(found):
        raise UsageError(f"{flag} {name}: {attribute} is not callable.")
    return found


@contextlib.contextmanager
def with_antidotes(job: Job) -> Iterator[None]:
    """The pass is imported first. If it patches torch then, taking an antidote off must not undo that."""
    if job.antidotes and job.flags.compiler:
        import_named(job.flags.compiler, "--pass")
    with applied(job.antidotes):
        yield


def make_case(
    fn: Any, make_inputs: Callable[[], Inputs], settings: Settings, compiler: Any = None, tracer: Any = None
) -> Case:
    require_usable(settings.device)
    if settings.depth == Depth.INDUCTOR and settings.device == "cpu":
        require_cpp_compiler()
    if settings.interprets_kernels and not importlib.util.find_spec("triton"):
        raise UsageError("Triton's kernels need Triton. Install this project's extra `triton`.")
    compiler = compiler or import_named(settings.compiler, "--pass")
    case = Case(fn, make_inputs, settings, compiler, import_named(settings.partitioner_name, "--partitioner"))
    if settings.has_own_tracer:
        case.tracer = tracer or import_named(settings.entry, "--entry")
    if ready_graph.is_a_marked_graph(fn):
        case.fn, case.graph = with_annotations_in_force(fn), fn
    return case


@contextlib.contextmanager
def loaded(job: Job, compiler: Any = None, tracer: Any = None) -> Iterator[Case]:
    """Run a case's source as a module that lives as long as the context. A pass or tracer replaces the one named."""
    module = types.ModuleType(f"case_{next(_numbers)}")
    module.__file__ = filename = job.path or f"{module.__name__}/case.py"
    folder = str(Path(job.path).parent) if job.path else None
    linecache.cache[filename] = (len(job.source), None, job.source.splitlines(keepends=True), filename)
    sys.modules[module.__name__] = module
    if folder:
        sys.path.insert(0, folder)
    before = set(sys.modules)
    try:
        with configured({}), restoring_switches():  # undoes what the case sets on import
            with on_device(job.flags.device or "cpu"):
                _execute(job.source, filename, module)
            yield _case_from(module, job, compiler, tracer)
    finally:
        del sys.modules[module.__name__]
        linecache.cache.pop(filename, None)
        if folder:
            sys.path.remove(folder)
            # The next case may have a sibling of the same name.
            for name in set(sys.modules) - before:
                if Path(getattr(sys.modules[name], "__file__", None) or "").parent == Path(folder):
                    del sys.modules[name]


def _execute(source: str, filename: str, module: types.ModuleType) -> None:
    try:
        code = compile(source, filename, "exec")
    except (SyntaxError, ValueError) as error:
        where = f" on line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) and error.lineno else ""
        raise UsageError(f"Syntax error{where or f': {error}'}.") from None
    torch.manual_seed(0)
    try:
        exec(code, vars(module))
    except (Exception, SystemExit) as error:
        raise UsageError(f"Importing the case raised {describe(error)}{user_line(error)}") from None


def _case_from(module: types.ModuleType, job: Job, compiler: Any, tracer: Any) -> Case:
    names = vars(module)
    for required in ("fn", "make_inputs"):
        if required not in names:
            raise UsageError(f"The case defines no `{required}`.{nearest(required, names)}")
        if not callable(names[required]):
            raise UsageError(f"The case's `{required}` is not callable.")

    def make_inputs() -> Inputs:
        made = module.make_inputs()
        if made is None:
            raise UsageError("make_inputs() returned None. It should return fn's arguments.")
        return (tuple(made) if isinstance(made, tuple | list) else SingleInput([made])), {}

    settings = resolve(names.get("SETTINGS", {}), job.flags)
    if settings.ranks and not torch.distributed.is_initialized():
        raise UsageError('SETTINGS["ranks"] is needed before the case is imported, so write it as a plain number.')
    case = make_case(module.fn, make_inputs, settings, compiler, tracer)
    return replace(case, ways=job.ways, unmarked=frozenset(job.unmarked), namespace=names, makes_its_tensors=True)
