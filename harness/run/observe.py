"""Running a case at each depth, and keeping what the checks need."""

import contextlib
import functools
import gc
import re
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import torch

from harness.core import versions
from harness.core.errors import UsageError, describe
from harness.core.findings import Note, Raised
from harness.core.names import Depth
from harness.run import calls
from harness.run.calls import Result
from harness.run.case import Case
from harness.run.compat import dynamo
from harness.run.compat.annotations import current_annotations, set_annotations
from harness.run.eager_runs import EagerRuns, require_eager
from harness.run.heartbeat import beat
from harness.run.marks import marks_of
from harness.run.observation import Failure, LoggedCall, Observation, Run
from harness.run.pass_run import PassFailed
from harness.run.recorder import Recorder
from harness.run.same import identical
from harness.run.steps import compiled_step
from harness.run.trials import Trial
from harness.run.watched_region import WatchedRegion


class Observer:
    """`prepare` does all but run Inductor's kernels, so that those of many cases can be built together."""

    def __init__(self, case: Case, trials: list[Trial] | None = None) -> None:
        self.eager = EagerRuns(case, trials)
        self.case = self.eager.case
        self.recorder = Recorder(self.case)
        self.runs: dict[Depth, Run] = {}
        self.inductor_failure: Failure | None = None
        self._logged: list[LoggedCall] = []
        self._left_open: dict[str, str] = {}

    def prepare(self) -> None:
        with self.case.environment():
            self.step = compiled_step(self.case, self.recorder.compiler, self.eager.calls[0].result.outputs)
            breaks = dynamo.graph_breaks()
            traced = self._run(Depth.TRACE)
            self._logged.append(replace(self.eager.first_log, traced=traced.log))
            self._graph_breaks = tuple(dynamo.graph_breaks() - breaks)
            if traced.failure and self.eager.control_flow:
                require_eager(lambda: calls.call(self.case, calls.calling(self.case.fn), Trial()))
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
            eager=tuple(self.eager.calls),
            logged=tuple(self._logged),
            watched_strides=self.eager.watched_strides,
            control_flow=frozenset(self.eager.control_flow),
            graph_breaks=self._graph_breaks,
            graphs=tuple(self.recorder.graphs),
            runs=MappingProxyType(self.runs),
            has_state=bool(self.case.state.tensors()),
            sizes_vary=self.eager.sizes_vary,
            left_open=self._left_open,
            call=self._call_again,
            log_eagerly=functools.cache(self.eager.log_call),
            notes=(*map(Note, versions.notes_on(torch.__version__)), *self.eager.notes, *self.recorder.notes),
        )

    def _call_again(self, depth: Depth | None, trial: Trial) -> Result:
        with self.case.environment():
            if depth is None:
                return self.eager.call_eagerly(trial)
            beat("the compiled program", patience=10)
            self.recorder.depth = depth
            return calls.call(self.case, self.step, trial)

    def _log_further_calls(self) -> None:
        """So that every node runs while it is watched: those of a recompile, and of a branch that was not taken."""
        if self.case.settings.depth == Depth.TRACER and self.eager.control_flow:
            return
        for call in sorted({0, *(graph.call for graph in self.recorder.graphs)}):
            for other_branches in (False, True) if "cond" in self.eager.control_flow else (False,):
                if call or other_branches:
                    with contextlib.suppress(Exception):  # a branch may fail on values that do not lead to it
                        self._log_call(self.eager.calls[call].trial, other_branches)

    def _log_call(self, trial: Trial, other_branches: bool) -> None:
        logged, _ = self.eager.log_eagerly(trial, other_branches)
        beat("tracing", patience=10)
        with self.recorder.logging(other_branches) as traced:
            calls.call(self.case, self.step, trial)
        self.recorder.boundary.clear()
        self._logged.append(replace(logged, traced=traced))

    def _run(self, depth: Depth) -> Run:
        run = self.runs[depth] = Run()
        self.recorder.depth = depth
        open_before = current_annotations()
        for number, eager in enumerate(self.eager.calls):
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
        WatchedRegion.running = None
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
        if self.case.settings.depth == Depth.TRACER and self.eager.control_flow:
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


def _failure(error: BaseException, call: int, compiling: bool) -> Failure:
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[1] / "run"), str(Path(__file__).parents[1] / "repro")
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    where = f"{Path(theirs[-1].filename).name}:{theirs[-1].name}" if theirs else ""
    where = re.sub(r"^c[a-z2-7]{40,}\.py", "Inductor's code", where)  # its files are named by a hash
    return Failure(describe(error), Raised("".join(traceback.format_list(theirs[-8:])), where, call), compiling)
