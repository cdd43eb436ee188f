"""A region holds one id and is compiled with its ops' own configs. Two regions stay apart only for a reason.

No pair may be left that could merge, so wherever only one count is possible, that count is enforced.
"""

from collections.abc import Iterator

from harness.checks.compare import one_of_each
from harness.checks.separation import Separation
from harness.records import Finding, Graph, Region
from harness.run.observe import Observation


def check(seen: Observation) -> Iterator[Finding]:
    run = seen.runs.get("partition")
    if run is None or (run.failure and run.failure.compiling) or seen.settings.marking == "subgraph":
        return
    findings = [each for number, graph in enumerate(seen.graphs) if graph.regions for each in _judge(number, graph)]
    yield from one_of_each(findings)


def _judge(number: int, graph: Graph) -> Iterator[Finding]:
    separation = Separation(graph)
    shown = {region: at for at, region in enumerate(graph.regions_in_order())}

    def finding(kind: str, message: str, expected: object, got: object, *regions: int) -> Finding:
        ops = [(number, index) for region in regions for index in graph.regions[region].ops]
        details = {"graph": number, "regions": len(graph.regions)}
        return Finding("regions", kind, "partition", message, str(expected), str(got), ops, details=details)

    for at, (region, requests) in enumerate(zip(graph.regions, separation.requests)):
        name = f"Region {shown[at]} of the {graph.role}"
        ids = sorted({request.region_id or "no id" for request in requests})
        if len(ids) > 1:
            yield finding("mixed ids", f"{name} holds several ids.", "one id", " and ".join(ids), at)
            continue
        for request in requests:
            wanted = {**graph.default_configs, **dict(request.configs)}
            if wrong := [key for key in sorted(wanted) if region.configs[key] != wanted[key]]:
                op = next(op for op in separation.members[at] if op.request == request)
                expected, got = (f"{wrong[0]} = {each[wrong[0]]}" for each in (wanted, region.configs))
                found = finding("configs", f"{name} compiles `{op.target}` with other configs.", expected, got, at)
                found.ops = [(number, each.index) for each in separation.members[at] if each.request == request]
                found.traits += _source_of_configs(graph, region)
                found.details["config"] = (wrong[0], graph.default_configs[wrong[0]])
                yield found
                break
    if _overlap(graph):
        return  # `placement` reports that, and paths between overlapping regions mean nothing
    for first, second in separation.candidates():
        if separation.reason(first, second) is None:
            earlier, later = sorted((shown[first], shown[second]))
            message = f"Regions {earlier} and {later} of the {graph.role} stay apart for no reason."
            count = len(graph.regions)
            yield finding("split", message, f"at most {count - 1} regions", f"{count} regions", first, second)
            return


def _source_of_configs(graph: Graph, region: Region) -> list[str]:
    """Whose configs a region got instead."""
    ops = [graph.ops[index] for index in region.ops]
    read = [graph.ops[index] for op in ops for index in op.inputs if index not in region.ops]
    sources = {
        "mixed configs": {op.request for op in ops},
        "configs of an input": {op.request or op.made_by for op in read},
    }
    return [
        name
        for name, requests in sources.items()
        if any(
            each and each.configs and {**graph.default_configs, **dict(each.configs)} == region.configs
            for each in requests
        )
    ]


def _overlap(graph: Graph) -> bool:
    placed = [index for region in graph.regions for index in region.ops if graph.ops[index].kind != "constant"]
    return len(set(placed)) < len(placed)
