"""Watching a pass from outside: the graph before it, its calls of Inductor, and what comes back.

One trace serves every depth. The compiled function holds the untouched graph beside the pass's result,
and each region holds its uncompiled graph beside Inductor's. `Recorder.depth` picks which of them runs.
"""

import contextlib
import itertools
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple
from unittest import mock

import torch
from torch.fx import GraphModule

from harness.core.findings import Skipped
from harness.core.graphs import ConfigChange, Graph, Region
from harness.core.names import Depth
from harness.repro.trees import flat_tensors
from harness.run import graphs
from harness.run.case import Case
from harness.run.compat.autograd import is_in_a_backward
from harness.run.compat.configs import Configs, inductor_config
from harness.run.compat.dynamo import is_restart
from harness.run.compat.fx import boxed, call_compiled, graph_module_in
from harness.run.compat.inductor import AOTCompiledArtifact, run_and_see_if_interpreted, while_lowering
from harness.run.compat.ops import is_random, is_view, op_name
from harness.run.heartbeat import beat
from harness.run.marks import canonical
from harness.run.tracer import Executed, Key, Sample, Tracer


class GraphOp(NamedTuple):
    """An op that a graph ran."""

    order: int
    key: Key
    graph: int
    nodes: tuple[int, ...]  # with no pass: the op's node, after those of the higher-order ops round it
    region: int | None  # with the pass: the region that it ran in
    view: bool
    random: bool
    contiguous: bool  # all its results
    in_a_backward: bool


@dataclass
class RunLog:
    ops: list[GraphOp] = field(default_factory=list)
    samples: dict[int, Sample] = field(default_factory=dict)
    saved: list[tuple[int, int]] = field(default_factory=list)  # bits and bytes of what forwards made for backwards
    peak_bytes: int = 0


class PassFailed(Exception):
    """Stands for a pass's exception until the run that needs the pass, so that the run without it goes on."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class WatchedRegion(AOTCompiledArtifact):
    """What a pass gets back from Inductor."""

    _saved: ClassVar[weakref.WeakValueDictionary[int, "WatchedRegion"]] = weakref.WeakValueDictionary()
    _tokens = itertools.count()
    _PREFIX = b"watched:"

    def __init__(self, recorder: "Recorder", place: tuple[int, int], stand_in: Any, compiled: Any) -> None:
        self.recorder, self.place, self.stand_in, self.compiled = recorder, place, stand_in, compiled

    def __call__(self, *args: Any) -> Any:
        return (Recorder.running or self.recorder).run_region(self, args)

    @property
    def inner_fn(self) -> Any:  # type: ignore[override]
        """For a pass that builds an artifact of its own from this one."""
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or vars(self).get("compiled") is None:
            raise AttributeError(name)
        return getattr(self.compiled, name)

    def __deepcopy__(self, memo: Any) -> "WatchedRegion":
        return self

    def serialize(self) -> bytes:
        token = next(self._tokens)
        self._saved[token] = self
        return self._PREFIX + token.to_bytes(8, "big") + (self.compiled.serialize() if self.compiled else b"")

    @classmethod
    def loadable(cls) -> contextlib.AbstractContextManager[Any]:
        deserialize = AOTCompiledArtifact.deserialize

        def load(saved: bytes) -> Any:
            if not saved.startswith(cls._PREFIX):
                return deserialize(saved)
            saved = saved.removeprefix(cls._PREFIX)
            region = cls._saved[int.from_bytes(saved[:8], "big")]
            return cls(region.recorder, region.place, region.stand_in, saved[8:] and deserialize(saved[8:]))

        return mock.patch.object(AOTCompiledArtifact, "deserialize", staticmethod(load))


class Recorder:
    running: ClassVar["Recorder | None"] = None  # the one whose graph was called last

    def __init__(self, case: Case) -> None:
        self.case = case
        self.depth = Depth.TRACE
        self.call = 0
        self.graphs: list[Graph] = []
        self.notes: list[Skipped] = []
        self.boundary: list[weakref.ref[Any]] = []  # storages that went into or out of a graph or region
        self.constants: list[torch.Tensor] = []
        self.probe: Callable[[WatchedRegion, tuple[Any, ...]], None] | None = None
        self._tracer: Tracer | None = None
        self._saved: dict[int, tuple[int, int]] = {}
        self._made_by_forwards: set[tuple[int, int]] = set()
        self._inspected: set[tuple[int, int]] = set()  # regions whose compiled form has been watched running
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

    def compiler(self, role: str) -> Callable[[GraphModule, Any], Any]:
        """The forward or backward compiler to hand to torch."""

        def compile_graph(gm: GraphModule, example_inputs: Any) -> Any:
            number = len(self.graphs)
            self.graphs.append(graphs.record(gm, role, self.case.target, self.call))
            self.graphs[number].compiled_ahead = role == "backward" and not is_in_a_backward()
            untouched = graphs.Replay(graphs.snapshot(gm), self._nodes)
            for _, body in graphs.bodies(gm):
                attributes = [graphs.attribute(body, node) for node in body.graph.find_nodes(op="get_attr")]
                self.constants += flat_tensors(attributes)
            compiled = None
            if self.case.settings.depth >= Depth.PARTITION:
                compiled = self._run_pass(gm, example_inputs, number)
            return boxed(lambda arguments: self._run_graph(number, untouched, compiled, arguments))

        return compile_graph

    def _run_graph(self, number: int, untouched: graphs.Replay, compiled: Any, arguments: list[Any]) -> Any:
        if self.depth != Depth.TRACE and isinstance(compiled, PassFailed):
            raise compiled
        Recorder.running, self._graph = self, number
        self._remember(arguments)
        if self._tracer and self.graphs[number].role == "backward":
            self._note_saved(self._tracer, arguments)
        with self._tracer or contextlib.nullcontext():
            results = untouched(arguments) if self.depth == Depth.TRACE else call_compiled(compiled, arguments)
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
            if not (self.depth == Depth.INDUCTOR and watched.compiled):
                results = watched.stand_in(*args)
            elif watched.place in self._inspected:
                results = watched.compiled(*args)
            else:
                self._inspected.add(watched.place)
                results, region.interpreted = run_and_see_if_interpreted(watched.compiled, args)
        finally:
            self._regions.pop()
        self._remember(results)
        return results

    def _remember(self, values: Any) -> None:
        tensors = [each for each in flat_tensors(values) if each.layout == torch.strided]
        self.boundary += [weakref.ref(each.untyped_storage()) for each in tensors]

    def _run_pass(self, gm: GraphModule, example_inputs: Any, number: int) -> Any:
        graph = self.graphs[number]
        names = {name for op in graph.ops if op.request for name, _ in op.request.configs}
        graph.default_configs = _configs(names | {n for each in self.graphs for n in each.default_configs}, {})
        for earlier in reversed(self.graphs[:number]):  # an earlier call of the pass may have left its own behind
            graph.default_configs.update(earlier.default_configs)
        entry, target = self.case.entry, self.case.target
        results, configs = [], Configs()

        def watched_pass(gm: GraphModule, example_inputs: Any) -> Any:
            results.append(self.case.compiler(gm, example_inputs))
            if returned := graph_module_in(results[-1]):
                graph.left_outside = {i for _, body in graphs.bodies(returned) for i in _stamps(body, graph)}
                graph.order = self._running_order(returned, number)
            return results[-1]

        beat("the pass", patience=max(1, (len(graph.ops) / 300) ** 3))  # torch's partitioner is about cubic
        try:
            with target.replacing_inductor(self._watching(target.inductor(), number)), WatchedRegion.loadable():
                if entry.around_pass is None:
                    return watched_pass(gm, example_inputs)
                compiled = entry.around_pass(watched_pass)(gm, example_inputs)
            if compiled is results[-1] and entry.when_result_is_unchanged:
                self.notes.append(Skipped(self.case.settings.entry, entry.when_result_is_unchanged))
            return compiled
        except (Exception, SystemExit) as error:
            if is_restart(error):
                del self.graphs[number:]
                raise
            return PassFailed(error)
        finally:
            _note_changes(graph, configs, by_inductor=False)
            beat("tracing", patience=10)

    def _running_order(self, returned: GraphModule, number: int) -> list[int]:
        order: list[int] = []
        for node in returned.graph.nodes:
            region = _region_called_by(node)
            if region and (region.recorder, region.place[0]) == (self, number):
                order += self.graphs[number].regions[region.place[1]].ops
            elif graphs.STAMP in node.meta:
                order.append(node.meta[graphs.STAMP])
        return list(dict.fromkeys(order))  # a node that reads a region's result is given its op's meta

    def _watching(self, inductor: Any, number: int) -> Callable[..., Any]:
        graph = self.graphs[number]
        compiling: list[GraphModule] = []

        def compile_region(gm: GraphModule, example_inputs: Any, *args: Any, **kwargs: Any) -> Any:
            patches = (kwargs.get("options") or {}).get("config_patches") or {}
            region = Region(_stamps(gm, graph), _configs(set(graph.default_configs), patches))
            region.nested = bool(compiling) or any(
                _region_called_by(node) for _, body in graphs.bodies(gm) for node in body.graph.nodes
            )
            copy, compiled = graphs.snapshot(gm), None
            if self.case.settings.depth == Depth.INDUCTOR:
                beat("Inductor", patience=max(10, len(region.ops) / 40))
                compiling.append(gm)
                configs = Configs()
                try:
                    with _noting_lowering(region):
                        compiled = inductor(gm, example_inputs, *args, **kwargs)
                finally:
                    _note_changes(graph, configs, by_inductor=True)
                    compiling.pop()
                    beat("the pass")
            graph.regions.append(region)
            return WatchedRegion(self, (number, len(graph.regions) - 1), copy.forward, compiled)

        return compile_region


def _note_changes(graph: Graph, before: Configs, by_inductor: bool) -> None:
    noted = {change.name for change in graph.configs_left_changed}
    for name, then, now in before.changes():
        if name not in noted:
            graph.configs_left_changed.append(ConfigChange(name, canonical(then), canonical(now), by_inductor))


def _noting_lowering(region: Region) -> contextlib.AbstractContextManager[Any]:
    def look() -> None:
        # A value that was wrong at any look stays.
        wrong = {name: value for name, value in (region.lowered_with or {}).items() if value != region.configs[name]}
        region.lowered_with = {**_configs(set(region.configs), {}), **wrong}

    return while_lowering(look) if region.configs else contextlib.nullcontext()


def _region_called_by(node: torch.fx.Node) -> WatchedRegion | None:
    target = getattr(node.target, "__wrapped__", node.target)
    return target if isinstance(target, WatchedRegion) else None


def _stamps(gm: GraphModule, graph: Graph) -> list[int]:
    """The recorded ops among a graph's nodes. A node whose meta was wiped is known by its name and target."""
    nodes = [node for node in gm.graph.nodes if node.op not in ("placeholder", "output")]
    by_name = {}
    if not any(graphs.STAMP in node.meta for node in nodes):
        by_name = {(op.name, op.target): op.index for op in graph.ops if not op.body}
    found = []
    for node in nodes:
        target = op_name(node.target)
        index = node.meta.get(graphs.STAMP, by_name.get((node.name, target)))
        # A node that took another's place may have been given its meta.
        if index is not None and index < len(graph.ops) and graph.ops[index].target == target:
            found.append(index)
    return list(dict.fromkeys(found))


def _configs(names: set[str], patches: dict[str, Any]) -> dict[str, str]:
    return {name: canonical(patches.get(name, getattr(inductor_config, name, None))) for name in names}
