"""Watching one call of a pass from outside: its calls of Inductor, the configs, and the graph that comes back."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from torch.fx import GraphModule

from harness.core.findings import Skipped
from harness.core.graphs import ConfigChange, Graph, Region
from harness.core.names import Depth
from harness.repro.draws import Draws, can_show_its_draws, is_a_draw
from harness.repro.regions import calls_in
from harness.run.case import Case
from harness.run.compat.configs import Configs, inductor_config
from harness.run.compat.dynamo import is_restart
from harness.run.compat.fx import graph_module_in
from harness.run.compat.inductor import keeping_generated_code, while_lowering
from harness.run.compat.ops import op_name
from harness.run.compiled import graphs
from harness.run.compiled.watched_region import RegionRunner, WatchedRegion, region_called_by
from harness.run.heartbeat import beat
from harness.run.marks import canonical


class PassFailed(Exception):
    """Stands for a pass's exception until the run that needs the pass, so that the run without it goes on."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class PassRun:
    """On the last of the `recorded` graphs, in which it enters what it sees."""

    def __init__(self, case: Case, recorder: RegionRunner, recorded: list[Graph], notes: list[Skipped]) -> None:
        self.case, self.recorder, self.graphs, self.notes = case, recorder, recorded, notes
        self.number, self.graph = len(recorded) - 1, recorded[-1]

    def run(self, compiler: Callable[..., Any], gm: GraphModule, example_inputs: Any) -> Any:
        graph, number = self.graph, self.number
        names = {name for op in graph.ops if op.request for name, _ in op.request.configs}
        graph.default_configs = _configs(names | {n for each in self.graphs for n in each.default_configs}, {})
        for earlier in reversed(self.graphs[:number]):  # an earlier call of the pass may have left its own behind
            graph.default_configs.update(earlier.default_configs)
        entry, target = self.case.entry, self.case.target
        results, configs = [], Configs()

        def watched_pass(gm: GraphModule, example_inputs: Any) -> Any:
            results.append(compiler(gm, example_inputs))
            if returned := graph_module_in(results[-1]):
                graph.left_outside = {i for _, body in graphs.bodies(returned) for i in _stamps(body, graph)}
                graph.order = self._running_order(returned)
            return results[-1]

        beat("the pass", patience=max(1, (len(graph.ops) / 300) ** 3))  # torch's partitioner is about cubic
        try:
            with target.replacing_inductor(self._watching(target.inductor())), WatchedRegion.loadable():
                if entry.around_pass is None:
                    return watched_pass(gm, example_inputs)
                compiled = entry.around_pass(watched_pass)(gm, example_inputs)
            if compiled is results[-1] and entry.when_result_is_unchanged:
                self.notes.append(Skipped(self.case.settings.entry, entry.when_result_is_unchanged))
            return compiled
        except (Exception, SystemExit) as error:
            if is_restart(error):
                raise
            return PassFailed(error)
        finally:
            note_config_changes(graph, configs, by_inductor=False)
            beat("tracing", patience=10)

    def _running_order(self, returned: GraphModule) -> list[int]:
        order: list[int] = []
        for node in returned.graph.nodes:
            region = region_called_by(node)
            if region and (region.recorder, region.place[0]) == (self.recorder, self.number):
                order += self.graph.regions[region.place[1]].ops
            elif graphs.STAMP in node.meta:
                order.append(node.meta[graphs.STAMP])
        return list(dict.fromkeys(order))  # a node that reads a region's result is given its op's meta

    def _watching(self, inductor: Any) -> Callable[..., Any]:
        graph = self.graph
        compiling: list[GraphModule] = []

        def compile_region(gm: GraphModule, example_inputs: Any, *args: Any, **kwargs: Any) -> Any:
            patches = (kwargs.get("options") or {}).get("config_patches") or {}
            region = Region(_stamps(gm, graph), _configs(set(graph.default_configs), patches))
            region.nested = bool(compiling) or any(
                region_called_by(node) for _, body in graphs.bodies(gm) for node in body.graph.nodes
            )
            nested_names = {name for op in graph.ops for name, _ in op.own_configs}
            region.nested_configs = _configs(nested_names, patches)
            copy, compiled, draws = graphs.snapshot(gm), None, None
            if self.case.settings.depth == Depth.INDUCTOR:
                as_in_eager = patches.get("fallback_random", inductor_config.fallback_random)
                if not as_in_eager and any(map(is_a_draw, calls_in(gm))):
                    draws = Draws(gm) if can_show_its_draws(gm) else None
                    region.draws = "shown" if draws else "hidden"
                beat("Inductor", patience=max(10, len(region.ops) / 40))
                compiling.append(gm)
                configs = Configs()
                try:
                    with _noting_lowering(region), keeping_generated_code(functools.partial(setattr, region, "code")):
                        compiled = inductor(draws.showing if draws else gm, example_inputs, *args, **kwargs)
                finally:
                    note_config_changes(graph, configs, by_inductor=True)
                    compiling.pop()
                    beat("the pass")
            graph.regions.append(region)
            return WatchedRegion(self.recorder, (self.number, len(graph.regions) - 1), copy.forward, compiled, draws)

        return compile_region


def note_config_changes(graph: Graph, before: Configs, by_inductor: bool) -> None:
    noted = {change.name for change in graph.configs_left_changed}
    for name, then, now in before.changes():
        if name not in noted:
            graph.configs_left_changed.append(ConfigChange(name, canonical(then), canonical(now), by_inductor))


def _noting_lowering(region: Region) -> contextlib.AbstractContextManager[Any]:
    def look() -> None:
        # A value that was wrong at any look stays.
        wrong = {name: value for name, value in (region.lowered_with or {}).items() if value != region.configs[name]}
        region.lowered_with = {**_configs(set(region.configs), {}), **wrong}
        for name, value in _configs(set(region.nested_configs), {}).items():
            region.nested_lowered_with.setdefault(name, []).append(value)

    return while_lowering(look) if region.configs or region.nested_configs else contextlib.nullcontext()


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
