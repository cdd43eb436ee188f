"""Running a pipeline's passes on one graph, and taking down the graph after each."""

from dataclasses import dataclass
from typing import Any, NoReturn

from torch.fx import GraphModule

from harness.core.errors import UsageError
from harness.core.graphs import Graph
from harness.run.case import Case
from harness.run.compat.configs import Configs
from harness.run.compat.dynamo import is_restart
from harness.run.compiled import graphs
from harness.run.compiled.pass_run import PassFailed, note_config_changes
from harness.run.heartbeat import beat
from harness.run.targets.pipeline import Pass, name_of


@dataclass(frozen=True)
class Version:
    """A graph as it was traced, or after some of the passes."""

    graph: Graph
    run: graphs.Replay | PassFailed


def rewrite(case: Case, gm: GraphModule, example_inputs: Any, versions: list[Version], running: list[int]) -> Any:
    """Adds a version for each pass to `versions`. Returns the last graph, or the failure of a pass."""
    result: Any = gm
    for each in case.pipeline.passes:
        before = versions[-1].graph
        if not isinstance(result, PassFailed):
            nodes = {node: node.meta[graphs.STAMP] for _, body in graphs.bodies(result) for node in body.graph.nodes}
            configs = Configs()
            result = _apply(case, each, result, example_inputs)
        if isinstance(result, PassFailed):
            versions.append(Version(before, result))
            continue
        graph = graphs.record(result, before.role, case.target, before.call)
        graph.lines, graph.compiled_ahead = before.lines, before.compiled_ahead
        for _, body in graphs.bodies(result):
            for node in body.graph.nodes:
                graph.ops[node.meta[graphs.STAMP]].was = nodes.get(node)
        note_config_changes(graph, configs, by_inductor=False)
        versions.append(Version(graph, graphs.Replay(graphs.snapshot(result), running)))
    return result


def _apply(case: Case, the_pass: Pass, gm: GraphModule, example_inputs: Any) -> Any:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError(f"The pass {name_of(the_pass)} compiles regions. Give it to the pipeline as `compiler=`.")

    beat("the pass", patience=max(1, len(gm.graph.nodes) / 300))
    try:
        with case.target.replacing_inductor(refuse):
            result = the_pass(gm, example_inputs)
        if not isinstance(result, GraphModule):
            raise UsageError(f"The pass {name_of(the_pass)} returned {type(result).__name__}, not a GraphModule.")
        result.graph.lint()
        return result
    except (Exception, SystemExit) as error:
        if is_restart(error):
            raise
        return PassFailed(error)
    finally:
        beat("tracing", patience=10)
