"""Running a case at each depth, and keeping what the checks need."""

import contextlib
import functools
import gc
import re
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import torch

from harness.core import versions
from harness.core.errors import UsageError, describe, refuse_a_full_disk
from harness.core.findings import Note, Raised
from harness.core.names import Depth
from harness.repro.subclasses import parts_of
from harness.run import calls
from harness.run.calls import Result, Watcher
from harness.run.case import Case
from harness.run.compat import dynamo
from harness.run.compat.annotations import current_annotations, set_annotations
from harness.run.compat.control_flow import FLEX_BACKWARD
from harness.run.compat.inductor import limit_of_the_interpreter
from harness.run.compiled.pass_run import PassFailed
from harness.run.compiled.recorder import Drawn, Recorder
from harness.run.compiled.sharing import release_what_nothing_can_reach, return_freed_memory, share_equal_values
from harness.run.compiled.steps import compiled_step
from harness.run.compiled.watched_region import WatchedRegion
from harness.run.devices import require_usable
from harness.run.eager.runs import EagerRuns, require_eager
from harness.run.heartbeat import beat
from harness.run.marks import marks_of
from harness.run.observation import EagerCall, Failure, LoggedCall, Observation, Rewrite, Run
from harness.run.same import identical
from harness.run.state.snapshot import Snapshot
from harness.run.targets.pipeline import name_of
from harness.run.trials import Trial

_COLLECTIVES_LET_GO_SECONDS = 1  # gloo's own thread holds their tensors for a moment after they end


class Observer:
    """`prepare` does all but run Inductor's kernels, so that those of many cases can be built together."""

    def __init__(self, case: Case, trials: list[Trial] | None = None) -> None:
        self.eager = EagerRuns(case, trials)
        self.case = self.eager.case
        self.ranks = self.eager.ranks
        self.recorder = Recorder(self.case)
        self.runs: dict[Depth, Run] = {}
        self.inductor_failure: Failure | None = None
        self._logged: list[LoggedCall] = []
        self._rewrites: list[Rewrite] = []
        self._drawn: list[list[Drawn]] = []  # by each call through Inductor
        self._cache = dynamo.CacheInTime()  # so that each depth runs the same graphs
        self._left_open: dict[str, str] = {}
        self._not_interpreted = ""

    def prepare(self) -> None:
        with self.case.environment():
            self.step = compiled_step(self.case, self.recorder.compiler, self.eager.calls[0].result)
            breaks = dynamo.graph_breaks()
            dynamo.lines_that_broke_graphs()
            with dynamo.noting_graph_breaks() as noted:
                traced = self.runs[Depth.TRACE] = self._run(Depth.TRACE)
            self._logged.append(replace(self.eager.first_log, traced=traced.log))
            self._graph_breaks = tuple(dynamo.graph_breaks() - breaks)
            self.explained_breaks = [each for message, each in noted.items() if message in self._graph_breaks]
            self._breaking_lines = frozenset(dynamo.lines_that_broke_graphs())
            if traced.failure and self.eager.control_flow:
                require_eager(lambda: calls.call(self.case, calls.calling(self.case.fn), Trial()))
            if not traced.failure:
                self._log_further_calls()
                traced.compiles_again = self._why_the_same_call_compiles_again()
            if not traced.failure and self.case.settings.depth >= Depth.PARTITION:
                self._run_the_pipeline()

    def _why_the_same_call_compiles_again(self) -> str:
        """Other calls get fresh inputs, for which a guard may rightly fail. So this gives the very same objects."""
        later_graphs = [graph for graph in self.recorder.graphs if graph.call]
        is_settled = self.eager.postponed or (len(self.eager.calls) > 1 and not later_graphs)
        # Dynamo makes an optimizer's state while it traces, and guards on that. Only the harness takes it away again.
        makes_optimizer_state = self.case.state.has_optimizer and self.eager.calls[0].result.stored
        if is_settled or makes_optimizer_state or not self.case.entry.guards_sizes:
            return ""
        trial = self.eager.calls[0].trial
        inputs, given = calls.draw_inputs(self.case, replace(trial, grow=False)), Snapshot()
        given.add({"input": inputs})
        case = replace(self.case, make_inputs=lambda: inputs, shortened=None)
        counts = []
        with dynamo.allowing_more_recompiles():
            for _ in range(2):
                dynamo.failed_guards()
                with contextlib.suppress(Exception):  # such as an input whose graph can be run only once
                    calls.call(case, self.step, trial)
                given.restore()
                counts.append(sum(graph.role != "backward" for graph in self.recorder.graphs))
        self.recorder.boundary.clear()
        reasons = [" ".join(each.split()) for each in dynamo.failed_guards()]
        is_the_same_state = not (given.lost or self.case.state.snapshot.lost)
        return next(iter(reasons), "a new graph") if counts[1] > counts[0] and is_the_same_state else ""

    def _run_the_pipeline(self) -> None:
        pipeline, before = self.case.pipeline, self.runs[Depth.TRACE]
        for count, each in enumerate(pipeline.passes, 1):
            run = self._run(Depth.TRACE, count)
            earlier, later = (tuple(each[at].graph for each in self.recorder.versions) for at in (count - 1, count))
            self._rewrites.append(Rewrite(name_of(each), pipeline.exact, earlier, later, before.log, run))
            if run.stopped:
                return
            before = run
        if pipeline.compiler:
            self.runs[Depth.PARTITION] = self._run(Depth.PARTITION)

    def finish(self) -> Observation:
        partition = self.runs.get(Depth.PARTITION)
        if self.case.settings.depth == Depth.INDUCTOR and partition and not partition.stopped:
            with self.case.environment():
                self.runs[Depth.INDUCTOR] = self._run(Depth.INDUCTOR)
        if self._not_interpreted:
            self.runs.pop(Depth.INDUCTOR, None)
        replay = self.ranks.shared(self._replay)
        return Observation(
            settings=self.case.settings,
            entry=self.case.entry,
            target=self.case.target,
            eager=tuple(self.eager.calls),
            logged=tuple(self._logged),
            watched_strides=self.eager.watched_strides,
            control_flow=frozenset(self.eager.control_flow),
            graph_breaks=self._graph_breaks,
            breaking_lines=self._breaking_lines,
            graphs=tuple(self.recorder.graphs),
            births=tuple(self.recorder.born),
            births_are_stale=self.recorder.births.stale,
            runs=MappingProxyType(self.runs),
            has_state=bool(self.case.state.tensors()),
            own_backward=self.case.state.own_backward,
            ranks=self.ranks.count,
            sizes_vary=self.eager.sizes_vary,
            left_open=self._left_open,
            call=self.ranks.shared(self._call_again),
            on_inductors_draws=functools.cache(functools.partial(self._on_inductors_draws, replay)),
            log_eagerly=functools.cache(self.ranks.shared(self.eager.log_call)),
            notes=(*map(Note, versions.notes_on(torch.__version__)), *self.eager.notes, *self.recorder.notes),
            is_large=self.eager.is_large or bool(self.case.shortened),  # its weights are as large as before
            shortening=self.eager.shortening,
            postponed=tuple(self.eager.postponed),
            not_interpreted=self._not_interpreted,
            rewrites=tuple(self._rewrites),
            repeats_exactly=not self.eager.unordered,
        )

    def forget_results(self) -> None:
        """Torch's caches may hold on to this object long after it has been judged."""
        self.eager.calls.clear()
        self.runs.clear()
        self._rewrites.clear()
        self._drawn.clear()
        if self.eager.is_large:
            gc.collect()
            return_freed_memory()

    def _call(self, trial: Trial, is_the_first: bool = False) -> Result:
        self.recorder.drawn = []
        recompiles = contextlib.nullcontext() if is_the_first else dynamo.allowing_more_recompiles()
        trials = [each.trial for each in self.eager.calls]
        number = trials.index(trial) if trial in trials else len(trials)
        with recompiles, self._cache.at_call(number), self.recorder.births.following():
            return calls.call(self.case, self.step, trial)

    def _call_again(self, depth: Depth | None, trial: Trial) -> Result:
        with self.case.environment():
            if depth is None:
                return self.eager.call_eagerly(trial)
            beat("the compiled program", patience=10)
            self.recorder.depth = depth
            return self._call(trial)

    def _replay(self, call: int, watcher: Watcher) -> Result:
        beat("the compiled program", patience=10)
        with self.case.environment(), self.recorder.replaying(self._drawn[call], watcher):
            return self._call(self.eager.calls[call].trial)

    def _on_inductors_draws(self, replay: Callable[[int, Watcher], Result], call: int) -> EagerCall:
        return EagerCall(self.eager.calls[call].trial, replay(call, Watcher()), lambda by: replay(call, by).values())

    def _log_further_calls(self) -> None:
        """So that every node runs while it is watched: those of a recompile, and of a branch that was not taken."""
        if self.case.settings.depth == Depth.TRACER and self.eager.control_flow:
            return
        for call in sorted({0, *(graph.call for graph in self.recorder.graphs)}):
            for other_branches in (False, True) if "cond" in self.eager.control_flow else (False,):
                if call or other_branches:
                    with contextlib.suppress(Exception):  # a branch may fail on values that do not lead to it
                        self._log_call(call, other_branches)

    def _log_call(self, call: int, other_branches: bool) -> None:
        trial = self.eager.calls[call].trial
        logged, _ = self.eager.log_eagerly(trial, other_branches)
        beat("tracing", patience=10)
        with self.recorder.logging(other_branches) as traced:
            self._call(trial)
        self.recorder.boundary.clear()
        self._logged.append(replace(logged, traced=traced, call=call))

    def _run(self, depth: Depth, passes: int = 0) -> Run:
        run = Run()
        self.recorder.depth, self.recorder.passes = depth, passes
        if self.ranks.count > 1 and self.runs and not self._all_ranks_can_run(run):
            return run
        open_before = current_annotations()
        for number, eager in enumerate(self.eager.calls):
            activity = "tracing" if depth == Depth.TRACE else "the compiled program"
            beat(activity, patience=1 if depth == Depth.PARTITION else 10)
            self.recorder.call = number
            try:
                with self._logging(run) if number == 0 and depth != Depth.INDUCTOR else contextlib.nullcontext():
                    run.results.append(self._call(eager.trial, is_the_first=not self.runs and number == 0))
                self._keep_less(run.results[-1], number)
                if depth == Depth.INDUCTOR:
                    self._drawn.append(self.recorder.drawn)
            except PassFailed as failed:
                self._note_failed_compile(run, _failure_to_compile(failed, number))
                break
            except UsageError:
                raise
            except (Exception, SystemExit) as error:
                run.failure = _failure(dynamo.root_cause(error), number, compiling=False)
                self._not_interpreted = limit_of_the_interpreter(error)
                break
        require_usable(self.case.settings.device)
        WatchedRegion.running = None
        if not run.failure and marks_of(current_annotations()) != marks_of(open_before):
            self._left_open = marks_of(current_annotations())
        set_annotations(open_before)
        for result in run.results:
            copies = result.values()
            run.overwritten += [name for name in result.held if not identical(result.held[name], copies[name])]
            result.held.clear()
        if not run.failure:
            run.retained_bytes = self._retained_bytes(depth)
        self.recorder.boundary.clear()
        return run

    def _keep_less(self, result: Result, call: int) -> None:
        earlier = [run.results[call] for run in self.runs.values() if call < len(run.results)]
        share_equal_values(result, earlier[-1] if earlier else self.eager.calls[call].result)
        release_what_nothing_can_reach(result)
        if self.eager.is_large:
            return_freed_memory()

    def _all_ranks_can_run(self, run: Run) -> bool:
        """If one could not, the others would wait for it, and a hang would hide the cause."""
        failed = self.recorder.first_failure()
        for rank, failure in enumerate(self.ranks.gather(failed and _failure_to_compile(failed, 0))):
            if failure:
                self._note_failed_compile(run, replace(failure, error=f"{failure.error} (on rank {rank})"))
                return False
        traced = self.ranks.gather(self.recorder.collectives(as_traced=True))
        now = self.ranks.gather(self.recorder.collectives())
        for rank, order in enumerate(now):
            first_alike = traced.index(traced[rank])
            if order != now[first_alike]:
                run.orders_that_differ = {first_alike: now[first_alike], rank: order}
        return not run.stopped

    def _note_failed_compile(self, run: Run, failure: Failure) -> None:
        run.failure, settings = failure, self.case.settings
        if settings.depth == Depth.INDUCTOR and self.recorder.depth != Depth.TRACE:
            if FLEX_BACKWARD in self.eager.control_flow and settings.device == "cpu":
                raise UsageError(f"Inductor has no CPU kernel for {FLEX_BACKWARD}. Use depth partition.")
            self.inductor_failure = failure

    @contextlib.contextmanager
    def _logging(self, run: Run) -> Iterator[None]:
        if self.case.settings.depth == Depth.TRACER and self.eager.control_flow:
            yield  # autograd traces the bodies here, and a watcher would get in its way
            return
        with self.recorder.logging() as run.log:
            yield

    def _retained_bytes(self, depth: Depth) -> int:
        def alive() -> int:
            wholes = [*self.case.state.tensors().values(), *self.recorder.constants]
            owned = [part for each in wholes for part in parts_of(each)]
            kept = {id(each.untyped_storage()) for each in owned if each.layout == torch.strided}
            storages = {id(each): each for ref in self.recorder.boundary if (each := ref()) is not None}
            return sum(storage.nbytes() for identity, storage in storages.items() if identity not in kept)

        if depth != Depth.TRACE and alive() > self.runs[Depth.TRACE].retained_bytes:
            gc.collect()  # a cycle is garbage, not a leak
            deadline = time.monotonic() + (_COLLECTIVES_LET_GO_SECONDS if self.ranks.count > 1 else 0)
            while alive() > self.runs[Depth.TRACE].retained_bytes and time.monotonic() < deadline:
                time.sleep(0.01)
        return alive()


def _failure_to_compile(failed: PassFailed, call: int) -> Failure:
    if isinstance(failed.error, UsageError):
        raise failed.error
    return _failure(failed.error, call, compiling=True)


def _failure(error: BaseException, call: int, compiling: bool) -> Failure:
    refuse_a_full_disk(str(error))
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[2] / "run"), str(Path(__file__).parents[2] / "repro")
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    where = f"{Path(theirs[-1].filename).name}:{theirs[-1].name}" if theirs else ""
    where = re.sub(r"^c[a-z2-7]{40,}\.py", "Inductor's code", where)  # its files are named by a hash
    text = re.sub(r"\bcase_\d+\b", "case", describe(error))  # a case's module is named anew for each run
    return Failure(text, Raised("".join(traceback.format_list(theirs[-8:])), where, call), compiling)
