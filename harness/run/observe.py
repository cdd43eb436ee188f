"""Running a case in eager and at each depth, and keeping what the checks need."""

import contextlib
import gc
import re
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch

from harness import versions
from harness.errors import UsageError, describe, nearest
from harness.records import Graph
from harness.run import calls, torch_api
from harness.run.calls import Draw, Result, Watcher
from harness.run.case import Case, user_line
from harness.run.eager import EagerLog
from harness.run.entries import ENTRIES
from harness.run.heartbeat import beat
from harness.run.recorder import PassFailed, Recorder, RunLog
from harness.run.same import first_difference, identical
from harness.run.shadow import Bound
from harness.settings import DEPTHS, TRACER_ONLY, Settings


@dataclass
class Failure:
    error: str
    where: str  # the function that raised
    traceback: str
    call: int
    compiling: bool


@dataclass
class Run:
    """The calls made at one depth. The first is logged op by op, unless Inductor runs it."""

    results: list[Result] = field(default_factory=list)
    log: RunLog = field(default_factory=RunLog)
    failure: Failure | None = None
    overwritten: list[str] = field(default_factory=list)  # earlier results that a later call changed
    retained_bytes: int = 0


@dataclass
class Observation:
    settings: Settings
    draws: list[Draw] = field(default_factory=list)
    eager: list[Result] = field(default_factory=list)
    bounds: list[Bound] = field(default_factory=list)
    eager_log: EagerLog = field(default_factory=lambda: EagerLog({}))
    watched_strides: dict[str, tuple[int, ...]] = field(default_factory=dict)  # of the eager run that is logged
    control_flow: set[str] = field(default_factory=set)
    graph_breaks: list[str] = field(default_factory=list)  # Dynamo's reasons
    graphs: list[Graph] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Observer:
    """`prepare` does all but run Inductor's kernels, so that those of many cases can be built together."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.recorder = Recorder(case)
        self.seen = Observation(case.settings, graphs=self.recorder.graphs, notes=self.recorder.notes)
        self.seen.notes += versions.notes_on(torch.__version__)
        self.inductor_failure: Failure | None = None

    def prepare(self) -> None:
        with self.case.environment():
            self._run_eager()
            self.step = ENTRIES[self.case.settings.entry](self.case, self.recorder, self.seen.eager[0].outputs)
            breaks = torch_api.graph_breaks()
            traced = self._run("trace")
            self.seen.graph_breaks = list(torch_api.graph_breaks() - breaks)
            if traced.failure and self.seen.control_flow:
                self._require_eager(lambda: calls.call(self.case, calls.calling(self.case.fn), Draw()))
            if not traced.failure and self.case.settings.depth in DEPTHS[1:]:
                self._run("partition")

    def finish(self) -> Observation:
        partition = self.seen.runs.get("partition")
        if self.case.settings.depth == "inductor" and partition and not partition.failure:
            with self.case.environment():
                self._run("inductor")
        return self.seen

    def call_eagerly(self, draw: Draw, watcher: Watcher | None = None) -> Result:
        beat("eager", patience=10)
        plain_flex = watcher is not None or self.case.settings.device == "cpu"
        with torch_api.plain_control_flow(self.seen.control_flow, plain_flex), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return calls.call(self.case, calls.calling(self.case.fn), draw, watcher)

    @staticmethod
    def _require_eager(run: Callable[[], Result]) -> Result:
        try:
            return run()
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"The case raises in eager: {describe(error)}{user_line(error)}") from None

    def _run_eager(self) -> None:
        seen = self.seen
        self._add_draw(Draw(), self._require_eager(lambda: self.call_eagerly(Draw())))
        seen.eager_log = EagerLog(self.case.state.module_names())
        logged = self._require_eager(lambda: self.call_eagerly(Draw(), seen.eager_log))
        seen.watched_strides = logged.strides
        # Some ops take another path while they are watched, so only a plain run can convict the case.
        if first_difference(seen.eager[0].values(), logged.values()):
            again = self._require_eager(lambda: self.call_eagerly(Draw()))
            if name := first_difference(seen.eager[0].values(), again.values()):
                raise UsageError(f"The case differs between two eager runs with the same seed, in {name}.")
        for name in seen.eager_log.config_names - set(known := torch_api.inductor_config_names()):
            raise UsageError(f"A mark names the unknown Inductor config {name!r}.{nearest(name, known)}")
        self._plan_later_calls()

    def _plan_later_calls(self) -> None:
        def shapes(draw: Draw) -> list[torch.Size]:
            return [each.shape for each in calls.input_tensors(calls.draw_inputs(self.case, draw)).values()]

        settings, first = self.case.settings, shapes(Draw())
        # Only torch.compile guards its graphs, so only it promises anything for other sizes.
        resizable = settings.entry in ("compile", "reload")
        later = [Draw(1), Draw(2)]
        if not resizable:
            later = [draw for draw in later if shapes(draw) == first]
        elif settings.dynamic and all(shapes(draw) == first for draw in later):
            later[1] = Draw(2, grow=True)
        for draw in later:
            try:
                self._add_draw(draw, self.call_eagerly(draw))
            except Exception as error:
                other = "sizes" if draw.grow else "values"
                self.seen.notes.append(f"repeat: not applied to other {other}: eager raises {describe(error)}")
        if not later or (settings.dynamic and not resizable):
            self.seen.notes.append(f"repeat: not applied to other sizes, which {settings.entry} does not guard.")

    def _add_draw(self, draw: Draw, result: Result) -> None:
        def rerun(watcher: Watcher) -> calls.Leaves:
            with self.case.environment():
                return self.call_eagerly(draw, watcher).values()

        result.held.clear()
        self.seen.draws.append(draw)
        self.seen.eager.append(result)
        self.seen.bounds.append(Bound(rerun, result.values()))

    def _run(self, depth: str) -> Run:
        run = self.seen.runs[depth] = Run()
        self.recorder.depth = depth
        for number, draw in enumerate(self.seen.draws):
            beat("tracing" if depth == "trace" else "the compiled program", patience=10 if depth != "partition" else 1)
            try:
                with self._logged(run) if number == 0 and depth != "inductor" else contextlib.nullcontext():
                    run.results.append(calls.call(self.case, self.step, draw))
            except PassFailed as failed:
                run.failure = _failure(failed.error, number, compiling=True)
                self.inductor_failure = run.failure if self.case.settings.depth == "inductor" else None
                break
            except UsageError:
                raise
            except (Exception, SystemExit) as error:
                run.failure = _failure(torch_api.root_cause(error), number, compiling=False)
                break
        Recorder.running = None
        for result in run.results:
            copies = result.values()
            run.overwritten += [name for name in result.held if not identical(result.held[name], copies[name])]
            result.held.clear()
        if not run.failure:
            run.retained_bytes = self._retained_bytes(self.seen.runs["trace"].retained_bytes, depth)
        self.recorder.boundary.clear()
        return run

    @contextlib.contextmanager
    def _logged(self, run: Run) -> Iterator[None]:
        if self.case.settings.depth == TRACER_ONLY and self.seen.control_flow:
            yield  # autograd traces the bodies here, and a watcher would get in its way
            return
        with self.recorder.logging() as run.log:
            yield

    def _retained_bytes(self, usual: int, depth: str) -> int:
        def alive() -> int:
            owned = [*self.case.state.tensors().values(), *self.recorder.constants]
            kept = {id(each.untyped_storage()) for each in owned if each.layout == torch.strided}
            storages = {id(each): each for ref in self.recorder.boundary if (each := ref()) is not None}
            return sum(storage.nbytes() for identity, storage in storages.items() if identity not in kept)

        if depth != "trace" and alive() > usual:
            gc.collect()  # a cycle is garbage, not a leak
        return alive()


def _failure(error: BaseException, call: int, compiling: bool) -> Failure:
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parent)
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    where = f"{Path(theirs[-1].filename).name}:{theirs[-1].name}" if theirs else ""
    where = re.sub(r"^c[a-z2-7]{40,}\.py", "Inductor's code", where)  # its files are named by a hash
    return Failure(describe(error), where, "".join(traceback.format_list(theirs[-8:])), call, compiling)
