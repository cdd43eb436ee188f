"""Running a case in eager and at each depth, and keeping what the checks need."""

import contextlib
import functools
import gc
import re
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TypeVar

import torch

from harness.core import versions
from harness.core.errors import UsageError, describe, nearest
from harness.core.findings import Note, Raised, Skipped
from harness.core.names import Depth, Manner
from harness.run import calls
from harness.run.calls import Result, Watcher
from harness.run.case import Case
from harness.run.compat import configs, dynamo
from harness.run.compat.annotations import current_annotations, pretending_to_compile, set_annotations
from harness.run.compat.autograd import without_autocast_cache
from harness.run.compat.control_flow import plain_control_flow
from harness.run.discovery import discover
from harness.run.eager import EagerLog
from harness.run.frames import user_line
from harness.run.heartbeat import beat
from harness.run.marks import marks_of
from harness.run.observation import EagerCall, Failure, LoggedCall, Observation, Run
from harness.run.recorder import PassFailed, Recorder
from harness.run.same import first_difference, identical
from harness.run.steps import compiled_step
from harness.run.trials import Trial

T = TypeVar("T")


class Observer:
    """`prepare` does all but run Inductor's kernels, so that those of many cases can be built together."""

    def __init__(self, case: Case, trials: list[Trial] | None = None) -> None:
        """With `trials`, the case has been observed before, so its state is known."""
        self.case = case
        self._trials = trials
        self._logged: list[LoggedCall] = []
        self._sizes_vary = False
        self._left_open: dict[str, str] = {}
        self.eager: list[EagerCall] = []
        self.runs: dict[Depth, Run] = {}
        self.inductor_failure: Failure | None = None
        self._control_flow: set[str] = set()
        self._notes: list[Note | Skipped] = [Note(text) for text in versions.notes_on(torch.__version__)]

    def run_eagerly(self) -> None:
        with self.case.environment():
            if self._trials is None:
                _require_eager(self._find_state)
            self._run_eager()

    def prepare(self) -> None:
        self.run_eagerly()
        with self.case.environment():
            self.recorder = Recorder(self.case)
            self.step = compiled_step(self.case, self.recorder.compiler, self.eager[0].result.outputs)
            breaks = dynamo.graph_breaks()
            traced = self._run(Depth.TRACE)
            self._graph_breaks = tuple(dynamo.graph_breaks() - breaks)
            if traced.failure and self._control_flow:
                _require_eager(lambda: calls.call(self.case, calls.calling(self.case.fn), Trial()))
            if not traced.failure:
                self._log_further_calls()
            if not traced.failure and self.case.settings.depth >= Depth.PARTITION:
                self._run(Depth.PARTITION)

    def finish(self) -> Observation:
        partition = self.runs.get(Depth.PARTITION)
        if self.case.settings.depth == Depth.INDUCTOR and partition and not partition.failure:
            with self.case.environment():
                self._run(Depth.INDUCTOR)
        return Observation(
            settings=self.case.settings,
            entry=self.case.entry,
            target=self.case.target,
            eager=tuple(self.eager),
            logged=tuple(self._logged),
            watched_strides=self._watched_strides,
            control_flow=frozenset(self._control_flow),
            graph_breaks=self._graph_breaks,
            graphs=tuple(self.recorder.graphs),
            runs=MappingProxyType(self.runs),
            has_state=bool(self.case.state.tensors()),
            sizes_vary=self._sizes_vary,
            left_open=self._left_open,
            call=self._call_again,
            log_eagerly=functools.cache(self._log_again),
            notes=(*self._notes, *self.recorder.notes),
        )

    @contextlib.contextmanager
    def eagerly(self, watched: bool, as_if_compiling: bool = False, other_branches: bool = False) -> Iterator[None]:
        beat("eager", patience=10)
        plain_flex = watched or self.case.settings.device == "cpu"
        with (
            plain_control_flow(self._control_flow, plain_flex, other_branches),
            pretending_to_compile(as_if_compiling),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            yield

    def call_eagerly(self, trial: Trial, watcher: Watcher | None = None, **options: bool) -> Result:
        with self.eagerly(watcher is not None, **options):
            return calls.call(self.case, calls.calling(self.case.fn), trial, watcher)

    def _call_again(self, depth: Depth | None, trial: Trial) -> Result:
        with self.case.environment():
            if depth is None:
                return self.call_eagerly(trial)
            beat("the compiled program", patience=10)
            self.recorder.depth = depth
            return calls.call(self.case, self.step, trial)

    def _log_again(self, call: int) -> LoggedCall:
        if call == 0:
            return self._logged[0]
        with self.case.environment():
            return self._log_eagerly(self.eager[call].trial)[0]

    def _log_eagerly(self, trial: Trial, other_branches: bool = False) -> tuple[LoggedCall, Result]:
        """It takes the path that the case takes while it is traced, if that runs in eager."""

        def log(as_if_compiling: bool) -> tuple[LoggedCall, Result]:
            watcher = EagerLog(self.case.state.module_names())
            result = self.call_eagerly(trial, watcher, as_if_compiling=as_if_compiling, other_branches=other_branches)
            return LoggedCall(watcher, tuple(result.values()), watcher.makers_of(result.values())), result

        with without_autocast_cache():
            if not self.case.entry.whole_step:
                with contextlib.suppress(Exception):
                    return log(as_if_compiling=True)
            return log(as_if_compiling=False)

    def _log_further_calls(self) -> None:
        """So that every node runs while it is watched: those of a recompile, and of a branch that was not taken."""
        self._logged[0] = replace(self._logged[0], traced=self.runs[Depth.TRACE].log)
        if self.case.settings.depth == Depth.TRACER and self._control_flow:
            return
        for call in sorted({0, *(graph.call for graph in self.recorder.graphs)}):
            for other_branches in (False, True) if "cond" in self._control_flow else (False,):
                if call or other_branches:
                    with contextlib.suppress(Exception):  # a branch may fail on values that do not lead to it
                        self._log_call(self.eager[call].trial, other_branches)

    def _log_call(self, trial: Trial, other_branches: bool) -> None:
        logged, _ = self._log_eagerly(trial, other_branches)
        beat("tracing", patience=10)
        with self.recorder.logging(other_branches) as traced:
            calls.call(self.case, self.step, trial)
        self.recorder.boundary.clear()
        self._logged.append(replace(logged, traced=traced))

    def _find_state(self) -> None:
        fn = self.case.fn
        with self.eagerly(watched=True):
            other, inputs = calls.draw_inputs(self.case, Trial()), calls.draw_inputs(self.case, Trial())
            state = discover(fn, inputs, other, self.case.namespace, lambda: fn(*inputs[0], **inputs[1]))
        self.case = replace(self.case, state=state)

    def _run_eager(self) -> None:
        trial = self._trials[0] if self._trials else Trial()
        first = _require_eager(lambda: self.call_eagerly(trial))
        self._add_call(trial, first)
        log, logged = _require_eager(lambda: self._log_eagerly(trial))
        self._logged.append(log)
        self._watched_strides = logged.strides
        # Some ops take another path while they are watched, so only a plain run can convict the case.
        if first_difference(first.values(), logged.values()):
            again = _require_eager(lambda: self.call_eagerly(trial))
            if name := first_difference(first.values(), again.values()):
                raise UsageError(f"The case differs between two eager runs with the same seed, in {name}.")
        for name in log.eager.config_names - set(known := configs.inductor_config_names()):
            raise UsageError(f"A mark names the unknown Inductor config {name!r}.{nearest(name, known)}")
        for trial in self._trials[1:] if self._trials else self._later_trials():
            try:
                self._add_call(trial, self.call_eagerly(trial))
            except Exception as error:
                other = "to other sizes" if trial.grow else trial.manner or "to other values"
                self._notes.append(Skipped("repeat", f"not applied {other}: eager raises {describe(error)}"))

    def _later_trials(self) -> list[Trial]:
        def shapes(trial: Trial) -> list[torch.Size]:
            return [each.shape for each in calls.input_tensors(calls.draw_inputs(self.case, trial)).values()]

        settings, first = self.case.settings, shapes(Trial())
        later = [Trial(1), Trial(2)]
        alike = [trial for trial in later if shapes(trial) == first]
        self._sizes_vary = alike != later
        if not self.case.entry.guards_sizes:
            later = alike
        elif settings.dynamic and not self._sizes_vary:
            later[1] = Trial(2, grow=True)
        if not later or (settings.dynamic and not self.case.entry.guards_sizes):
            self._notes.append(Skipped("repeat", f"not applied to other sizes, which {settings.entry} does not guard."))
        if len(self.eager[0].result.differentiable) > 1 and len(alike) == 2 and not self.case.entry.whole_step:
            later.append(Trial(3, manner=Manner.ONE_OUTPUT))
        return later

    def _add_call(self, trial: Trial, result: Result) -> None:
        def rerun(watcher: Watcher) -> calls.Leaves:
            with self.case.environment():
                return self.call_eagerly(trial, watcher).values()

        result.held.clear()
        self.eager.append(EagerCall(trial, result, rerun))

    def _run(self, depth: Depth) -> Run:
        run = self.runs[depth] = Run()
        self.recorder.depth = depth
        open_before = current_annotations()
        for number, eager in enumerate(self.eager):
            activity = "tracing" if depth == Depth.TRACE else "the compiled program"
            beat(activity, patience=1 if depth == Depth.PARTITION else 10)
            self.recorder.call = number
            try:
                with self._logging(run) if number == 0 and depth != Depth.INDUCTOR else contextlib.nullcontext():
                    run.results.append(calls.call(self.case, self.step, eager.trial))
            except PassFailed as failed:
                run.failure = _failure(failed.error, number, compiling=True)
                self.inductor_failure = run.failure if self.case.settings.depth == Depth.INDUCTOR else None
                break
            except UsageError:
                raise
            except (Exception, SystemExit) as error:
                run.failure = _failure(dynamo.root_cause(error), number, compiling=False)
                break
        Recorder.running = None
        if not run.failure and marks_of(current_annotations()) != marks_of(open_before):
            self._left_open = marks_of(current_annotations())
        set_annotations(open_before)
        for result in run.results:
            copies = result.values()
            run.overwritten += [name for name in result.held if not identical(result.held[name], copies[name])]
            result.held.clear()
        if not run.failure:
            run.retained_bytes = self._retained_bytes(self.runs[Depth.TRACE].retained_bytes, depth)
        self.recorder.boundary.clear()
        return run

    @contextlib.contextmanager
    def _logging(self, run: Run) -> Iterator[None]:
        if self.case.settings.depth == Depth.TRACER and self._control_flow:
            yield  # autograd traces the bodies here, and a watcher would get in its way
            return
        with self.recorder.logging() as run.log:
            yield

    def _retained_bytes(self, usual: int, depth: Depth) -> int:
        def alive() -> int:
            owned = [*self.case.state.tensors().values(), *self.recorder.constants]
            kept = {id(each.untyped_storage()) for each in owned if each.layout == torch.strided}
            storages = {id(each): each for ref in self.recorder.boundary if (each := ref()) is not None}
            return sum(storage.nbytes() for identity, storage in storages.items() if identity not in kept)

        if depth != Depth.TRACE and alive() > usual:
            gc.collect()  # a cycle is garbage, not a leak
        return alive()


def _require_eager(run: Callable[[], T]) -> T:
    try:
        return run()
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"The case raises in eager: {describe(error)}{user_line(error)}") from None


def _failure(error: BaseException, call: int, compiling: bool) -> Failure:
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[1] / "run"), str(Path(__file__).parents[1] / "repro")
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    where = f"{Path(theirs[-1].filename).name}:{theirs[-1].name}" if theirs else ""
    where = re.sub(r"^c[a-z2-7]{40,}\.py", "Inductor's code", where)  # its files are named by a hash
    return Failure(describe(error), Raised("".join(traceback.format_list(theirs[-8:])), where, call), compiling)
