"""The far side of a sandbox: a warm process that forks the workers, and what a worker does."""

import contextlib
import faulthandler
import functools
import gc
import importlib
import logging
import os
import pkgutil
import shutil
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest import mock

from harness.core.errors import DeviceLost, UsageError, describe
from harness.core.findings import Verdict
from harness.core.names import Depth
from harness.core.settings import Flags, Job, Settings
from harness.run import heartbeat
from harness.sandbox.checkout import Build
from harness.sandbox.ranks import on_ranks, ranks_of
from harness.sandbox.stack import with_a_roomy_stack

_REPEAT_SECONDS = 0.1
PLAIN_CASE = """
import torch
from torch.fx.traceback import annotate

def fn(x):
    with annotate({"compile_with_inductor": 0}):
        y = torch.softmax(x @ x, 0) + 1
    return y.sin()

def make_inputs():
    return (torch.randn(16, 16, requires_grad=True),)
"""


def serve(descriptor: int) -> None:
    """Fork a worker for each request, and report how it ends."""
    control, parent = Connection(descriptor), os.getppid()
    warnings.simplefilter("ignore")
    gc.disable()  # until a worker starts: collections are a fifth of importing torch
    try:
        from harness.run import compat

        importlib.import_module("harness.examine")
    except Exception as error:
        control.send(str(error) if isinstance(error, UsageError) else _why_torch_does_not_load(error))
        return
    if "TORCH_LOGS" not in os.environ:
        logging.disable(logging.WARNING)
    control.send(Build(str(compat.torch.__version__), compat.torch.__path__[0], compat.torch.version.git_version))
    warm: set[str] = set()
    cache = ""
    with contextlib.suppress(EOFError, OSError):
        while True:
            depth, cache = control.recv()
            with socket.socket(fileno=os.dup(descriptor)) as channel:
                line = socket.recv_fds(channel, 1, 1)[1][0]
            if depth and depth not in warm:
                _warm_up(depth, cache, first=not warm)
                warm.add(depth)
            if (pid := os.fork()) == 0:
                control.close()
                with_a_roomy_stack(functools.partial(_work, Connection(line), cache))
            os.close(line)
            control.send(pid)
            control.send(_wait(pid, parent))
    if cache:  # the command was killed, and could not tidy up
        shutil.rmtree(os.path.dirname(cache), ignore_errors=True)
    os._exit(0)


def _why_torch_does_not_load(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    if f"{os.sep}harness{os.sep}" in place.filename and "torch" in sys.modules:
        return f"The harness needs a part of torch that this torch lacks: {describe(error)}"
    where = "" if place.filename.startswith("<") else f" (at {place.filename}:{place.lineno})"
    return f"Cannot import torch: {describe(error)}{where}"


def _warm_up(depth: str, cache: str, first: bool) -> None:
    """Torch imports much, and probes the C++ compiler, on first use. Workers inherit the result."""
    from harness.examine import examine
    from harness.run.compat.dynamo import reset_compiler

    with contextlib.suppress(Exception):  # whatever is wrong, the first real case will say it
        examine(Job(PLAIN_CASE, Flags(depth=depth, partitioner="min_cut"), ways=()))
        if first:
            examine(Job(PLAIN_CASE, Flags(depth=Depth.PARTITION, entry="make_fx"), ways=()))
        if depth == Depth.INDUCTOR:
            _warm_up_lowering(cache)
    for path in Path(__file__).parents[1].glob("known/bugs/*/antidote.py"):
        with contextlib.suppress(Exception):  # it is stale
            importlib.import_module(f"harness.known.bugs.{path.parent.name}.antidote")
    reset_compiler()


def _warm_up_lowering(cache: str) -> None:
    """The first warm-up is quick because it finds its graphs in Inductor's cache, but then nothing is lowered."""
    from harness.run.case import loaded
    from harness.run.compiled.kernels import KernelBatch, prepare_quick_builds
    from harness.run.compiled.observe import Observer

    prepare_quick_builds()
    importlib.import_module("sympy.physics.units")  # sympy's `simplify` would, in every worker
    with (
        mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=cache),
        KernelBatch().collecting(),  # and never built
        loaded(Job(PLAIN_CASE, Flags(depth=Depth.INDUCTOR), ways=())) as case,
    ):
        Observer(case).prepare()
    shutil.rmtree(cache)


def _wait(pid: int, parent: int) -> int:
    def end_when_orphaned() -> None:
        while not done.wait(0.5):
            if os.getppid() != parent:
                os.killpg(pid, signal.SIGKILL)
                return

    done = threading.Event()
    watcher = threading.Thread(target=end_when_orphaned)
    watcher.start()
    status = os.waitpid(pid, 0)[1]
    done.set()
    watcher.join()
    return os.waitstatus_to_exitcode(status)


class _Sender:
    """Each message wakes the watcher, so a beat that only repeats the last one waits for a while."""

    def __init__(self, line: Connection) -> None:
        self._line = line
        self._last_beat: tuple[Any, ...] = ()
        self._sent_at = 0.0

    def send(self, kind: str, *content: Any) -> None:
        is_a_beat, now = kind == "beat", time.monotonic()
        if is_a_beat and content == self._last_beat and now - self._sent_at < _REPEAT_SECONDS:
            return
        self._last_beat, self._sent_at = content if is_a_beat else (), now
        self._line.send((kind, *content))


def _work(line: Connection, cache: str) -> None:
    try:
        os.setpgid(0, 0)  # so that ending the worker ends its C++ compiler too
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        gc.freeze()  # so that collections neither visit nor copy the server's pages
        gc.set_threshold(20_000, 20, 20)
        gc.enable()
        faulthandler.enable()
        faulthandler.register(signal.SIGUSR1)
        sender = _Sender(line)
        heartbeat.listeners.append(lambda activity, patience: sender.send("beat", activity, patience))
        while True:
            name, arguments = line.recv()
            for item in pkgutil.resolve_name(name)(*arguments):
                sender.send("item", item)
            with contextlib.suppress(OSError):  # a full disk
                sys.stdout.flush()
            sender.send("done")
    except EOFError:
        pass
    except DeviceLost as lost:
        line.send(("lost", str(lost)))
    except BaseException:
        line.send(("fault", traceback.format_exc()))
    finally:
        os._exit(0)


def _outcome(run: Callable[[], Any]) -> Any:
    from harness.run.devices import require_all_still_usable

    try:
        return run()
    except Exception as error:  # one case must not end a campaign, nor pass for a finding
        require_all_still_usable()
        if isinstance(error, UsageError):
            return error
        with contextlib.suppress(OSError):
            traceback.print_exc()
        return UsageError(f"The harness itself failed on this case ({describe(error)}). --verbose shows where.")


def _on_its_ranks(job: Job, run: Callable[[], Any]) -> Any:
    def launch() -> Any:
        count = ranks_of(job)
        return on_ranks(count, functools.partial(_outcome, run)) if count else run()

    return _outcome(launch)


def examine_each(jobs: list[Job]) -> Iterator[tuple[int, Verdict | UsageError]]:
    from harness.examine import examine

    for number, job in enumerate(jobs):
        yield number, _on_its_ranks(job, functools.partial(examine, job))


def examine_together(jobs: list[Job]) -> Iterator[tuple[int, Verdict | UsageError | None]]:
    """As `examine_each`, but the C++ kernels of all the jobs are built at once. They have the same antidotes.

    None in place of an outcome says whose turn it is, in case the worker dies.
    """
    from harness.examine import examine_in_a_way, judge_plain_calls, with_other_ways
    from harness.run.case import loaded, with_antidotes
    from harness.run.compat.dynamo import reset_compiler, without_timing_guards
    from harness.run.compat.inductor import without_idle_work
    from harness.run.compiled.kernels import KernelBatch
    from harness.run.compiled.observe import Observer
    from harness.run.compiled.reach import noting_what_is_reached
    from harness.run.devices import require_all_still_usable

    kernels, observers, reached = KernelBatch(jobs[0].optimised), {}, {}
    reset_compiler()
    antidotes = contextlib.ExitStack()
    try:
        antidotes.enter_context(with_antidotes(jobs[0]))
    except UsageError as error:
        yield from ((number, error) for number in range(len(jobs)))
        return
    with antidotes, without_timing_guards(), without_idle_work(), contextlib.ExitStack() as cases, kernels.collecting():
        for number, job in enumerate(jobs):
            yield number, None
            try:
                observer = Observer(cases.enter_context(loaded(job)))
                with noting_what_is_reached() as reached[number]:
                    observer.prepare()
                observers[number] = observer
            except UsageError as error:
                require_all_still_usable()
                yield number, error
        heartbeat.beat("the C++ compiler", patience=10 + len(jobs))
        kernels.build()
        # A case that Inductor refused is traced again, which resets the compiler, so those come last.
        judged = {}
        for number in sorted(observers, key=lambda each: bool(observers[each].inductor_failure)):
            yield number, None
            judged[number] = _outcome(functools.partial(judge_plain_calls, observers[number]))
        for number, outcome in judged.items():  # the other ways of calling reset it too
            yield number, None
            if not isinstance(outcome, UsageError):
                (verdict, ways), case = outcome, observers[number].case
                verdict.reached = sorted(reached[number])
                outcome = _outcome(functools.partial(with_other_ways, verdict, case, ways, examine_in_a_way))
            yield number, outcome


def settings_of(job: Job) -> Iterator[Settings | UsageError]:
    from harness.run.case import loaded

    def settings() -> Settings:
        with loaded(job) as case, case.environment():
            return case.settings

    yield _on_its_ranks(job, settings)


def on_the_case(job: Job, task: str, *arguments: Any) -> Iterator[Any]:
    from harness.run.case import loaded, with_antidotes

    def run() -> Any:
        with with_antidotes(job), loaded(job) as case:
            return pkgutil.resolve_name(task)(case, *arguments)

    yield _on_its_ranks(job, run)


def outline_of(job: Job) -> Iterator[Verdict | UsageError]:
    """A verdict with no finding yet, from the eager run alone. It is for a case whose compiled run has died."""
    import torch

    from harness.oracle.recipe import recipe_of
    from harness.run.case import loaded
    from harness.run.eager.runs import EagerRuns

    def outline() -> Verdict:
        with loaded(job) as case:
            return Verdict(case.settings, str(torch.__version__), recipe=recipe_of(EagerRuns(case)))

    yield _on_its_ranks(job, outline)


def runs_alone(job: Job) -> Iterator[bool | UsageError]:
    from harness.run.case import loaded, with_antidotes
    from harness.run.compiled.alone import run_alone

    def run() -> bool:
        with with_antidotes(job), loaded(job) as case:
            run_alone(case)
        return True

    yield _on_its_ranks(job, run)
