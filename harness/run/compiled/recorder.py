"""Recording each graph that torch hands over, and running it at any depth.

One trace serves every depth. The compiled function holds the untouched graph beside the pass's result,
and each region holds its uncompiled graph beside Inductor's. `Recorder.depth` picks which of them runs.
"""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import GraphModule

from harness.core.findings import Skipped
from harness.core.graphs import Graph, Region
from harness.core.names import Depth
from harness.repro.trees import flat_tensors
from harness.run import ready_graph
from harness.run.calls import Watcher
from harness.run.case import Case
from harness.run.compat import HAS_REGION_IDS
from harness.run.compat.autograd import is_in_a_backward
from harness.run.compat.fx import boxed, call_compiled
from harness.run.compat.inductor import run_and_see_if_interpreted
from harness.run.compat.ops import is_random, is_view
from harness.run.compiled import graphs
from harness.run.compiled.births import Birth, Births, Path
from harness.run.compiled.graph_log import GraphOp, RunLog
from harness.run.compiled.pass_run import PassFailed, PassRun
from harness.run.compiled.rewriting import Version, rewrite
from harness.run.compiled.watched_region import WatchedRegion
from harness.run.devices import random_state, set_random_state
from harness.run.tracer import Executed, Tracer


@dataclass(frozen=True)
class Drawn:
    """By one call of a region."""

    numbers: list[torch.Tensor]
    random_state: list[torch.Tensor]  # afterwards


class Recorder:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.depth = Depth.TRACE
        self.call = 0
        self.passes = 0  # of a pipeline, after which the graphs run at depth `trace`
        self.graphs: list[Graph] = []  # as the compiler gets them
        self.versions: list[list[Version]] = []  # of each graph
        self.births = Births(traces_users_code=case.entry.whole_step)
        self.born: list[dict[Path, Birth]] = []  # of each graph
        self.notes: list[Skipped] = []
        self.boundary: list[weakref.ref[Any]] = []  # storages that went into or out of a graph or region
        self.constants: list[torch.Tensor] = []
        self.probe: Callable[[WatchedRegion, tuple[Any, ...]], None] | None = None
        self.drawn: list[Drawn] = []  # by Inductor's code
        self._to_replay: Iterator[Drawn] | None = None
        self._watcher = Watcher()
        self._compiled: dict[int, Any] = {}
        self._tracer: Tracer | None = None
        self._saved: dict[int, tuple[int, int]] = {}
        self._made_by_forwards: set[tuple[int, int]] = set()
        self._inspected: set[tuple[int, int]] = set()  # regions whose compiled form has been watched running
        self._owners_of_marks: dict[int, tuple[object, str]] = {}
        self._graph = 0
        self._nodes: list[int] = []
        self._regions: list[int] = []

    @contextlib.contextmanager
    def logging(self, other_branches: bool = False) -> Iterator[RunLog]:
        log = RunLog()

        def add(executed: Executed) -> None:
            region = self._regions[0] if self._regions else None
            view, random = is_view(executed.op), is_random(executed.op)
            contiguous = all(each.layout == torch.strided and each.is_contiguous() for each in executed.results)
            # Even with no pass a region may run: in a body that the backward shares with the compiled forward.
            nodes = () if self._regions else tuple(self._nodes)
            backward = self.graphs[self._graph].role == "backward"
            log.ops.append(
                GraphOp(len(log.ops), executed.key, self._graph, nodes, region, view, random, contiguous, backward)
            )

        self._tracer = tracer = Tracer(add)
        tracer.other_branches = other_branches
        log.samples = tracer.samples
        self._saved = {}
        try:
            yield log
        finally:
            self._tracer = None
            log.saved = list(self._saved.values())
            log.peak_bytes = tracer.peak_bytes
            self.boundary += tracer.allocated.values()

    @contextlib.contextmanager
    def replaying(self, drawn: list[Drawn], watcher: Watcher) -> Iterator[None]:
        """The regions run uncompiled, on the numbers that Inductor's code once drew."""
        self.depth, self._to_replay, self._watcher = Depth.PARTITION, iter(drawn), watcher
        try:
            yield
        finally:
            self._to_replay, self._watcher = None, Watcher()

    def compiler(self, role: str) -> Callable[[GraphModule, Any], Any]:
        """The forward or backward compiler to hand to torch."""

        def compile_graph(gm: GraphModule, example_inputs: Any) -> Any:
            number = len(self.graphs)
            versions = [self._take_down(gm, role)]
            self.graphs.append(versions[0].graph)
            self.versions.append(versions)
            if self.case.entry is ready_graph.ENTRY:
                self.births.take_as_the_program(gm)
            self.born.append(self.births.in_graph(gm))
            try:
                if self.case.settings.depth >= Depth.PARTITION:
                    with self.births.paused():
                        self._compiled[number] = self._compile(gm, example_inputs)
            except Exception:  # Dynamo starts the trace again
                del self.graphs[number:], self.versions[number:], self.born[number:]
                raise
            return boxed(lambda arguments: self._run_graph(number, arguments))

        return compile_graph

    def _take_down(self, gm: GraphModule, role: str) -> Version:
        graph = graphs.record(gm, role, self.case.target, self.call)
        graph.compiled_ahead = role == "backward" and not is_in_a_backward()
        graphs.note_shared_marks(gm, graph, self._owners_of_marks)
        for _, body in graphs.bodies(gm):
            attributes = [graphs.attribute(body, node) for node in body.graph.find_nodes(op="get_attr")]
            self.constants += flat_tensors(attributes)
        return Version(graph, graphs.Replay(graphs.snapshot(gm), self._nodes))

    def _compile(self, gm: GraphModule, example_inputs: Any) -> Any:
        compiler, versions = self.case.pipeline.compiler, self.versions[-1]
        result = rewrite(self.case, gm, example_inputs, versions, self._nodes)
        self.graphs[-1] = versions[-1].graph
        if self.case.unmarked and not isinstance(result, PassFailed):
            graphs.take_marks_off(result, self.graphs[-1], self.case.unmarked)
        if not HAS_REGION_IDS and (self.case.settings.uses_torch_pass or self.case.pipeline.ends_in_torchs_pass):
            self._forget_region_ids(self.graphs[-1])
        if compiler is None or isinstance(result, PassFailed):
            return result
        return PassRun(self.case, self, self.graphs, self.notes).run(compiler, result, example_inputs)

    def _forget_region_ids(self, graph: Graph) -> None:
        for op in graph.ops:
            if op.request and op.request.region_id is not None and self.case.target.reads_marks:
                op.request = replace(op.request, region_id=None)
                self.notes.append(Skipped("regions", "not applied to `inductor_region`, which this torch lacks."))

    def first_failure(self) -> PassFailed | None:
        """That the graphs would raise, if they ran as `depth` and `passes` now say."""
        runs = (self._chosen(number) for number in range(len(self.graphs)))
        return next((each for each in runs if isinstance(each, PassFailed)), None)

    def collectives(self, as_traced: bool = False) -> list[str]:
        """In the order in which they would run."""
        if as_traced or self.depth == Depth.TRACE:
            ops = [op for each in self.versions for op in each[0 if as_traced else self.passes].graph.ops]
        else:
            ops = [graph.ops[index] for graph in self.graphs for index in graph.order or range(len(graph.ops))]
        return [op.name for op in ops if op.is_collective]

    def _chosen(self, number: int) -> Any:
        return self.versions[number][self.passes].run if self.depth == Depth.TRACE else self._compiled[number]

    def _run_graph(self, number: int, arguments: list[Any]) -> Any:
        run = self._chosen(number)
        if isinstance(run, PassFailed):
            raise run
        WatchedRegion.running, self._graph = self, number
        self._remember(arguments)
        if self._tracer and self.graphs[number].role == "backward":
            self._note_saved(self._tracer, arguments)
        with self._tracer or self._watcher.in_a_graph():
            results = call_compiled(run, arguments)
        self._remember(results)
        if self._tracer and self.graphs[number].role == "forward":
            self._made_by_forwards = set(self._tracer.first_bits.items())
        return results

    def _note_saved(self, tracer: Tracer, arguments: list[Any]) -> None:
        for tensor in flat_tensors(arguments):
            if tensor.layout == torch.strided and id(storage := tensor.untyped_storage()) in tracer.allocated:
                bits = tracer.first_bits[id(storage)]
                if (id(storage), bits) in self._made_by_forwards:
                    self._saved[id(storage)] = bits, storage.nbytes()

    def run_region(self, watched: WatchedRegion, args: tuple[Any, ...]) -> Any:
        if watched.recorder is not self:  # the pass has kept it from an earlier program
            watched.recorder, watched.place = self, (self._graph, len(self.graphs[self._graph].regions))
            self.graphs[self._graph].regions.append(Region([], {}))
        graph, number = watched.place
        region = self.graphs[graph].regions[number]
        region.nested |= bool(self._regions)
        if self.probe:
            self.probe(watched, args)
        self._regions.append(number)
        try:
            if self.depth == Depth.INDUCTOR and watched.compiled:
                results = self._run_inductors_code(watched, region, args)
            elif watched.draws and self._to_replay:
                drawn = next(self._to_replay)
                results = watched.draws.replay(drawn.numbers, args)
                set_random_state(drawn.random_state, self.case.settings.device)
            else:
                results = watched.stand_in(*args)
        finally:
            self._regions.pop()
        self._remember(results)
        return results

    def _run_inductors_code(self, watched: WatchedRegion, region: Region, args: tuple[Any, ...]) -> Any:
        if watched.place in self._inspected:
            results = watched.compiled(*args)
        else:
            self._inspected.add(watched.place)
            results, region.interpreted = run_and_see_if_interpreted(watched.compiled, args)
        if watched.draws:
            results, numbers = watched.draws.split(results)
            self.drawn.append(Drawn(numbers, random_state(self.case.settings.device)))
        return results

    def _remember(self, values: Any) -> None:
        tensors = [each for each in flat_tensors(values) if each.layout == torch.strided]
        self.boundary += [weakref.ref(each.untyped_storage()) for each in tensors]
