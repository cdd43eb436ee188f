"""Facts about a whole case. Known findings match on these, beside the facts about one finding."""

import re
from collections import Counter
from collections.abc import Iterator

from harness.records import Graph, Region
from harness.run.observe import Observation
from harness.run.shadow import as_float64
from harness.settings import COMPILE_KEY


def traits_of(seen: Observation) -> list[str]:
    settings = seen.settings
    traits = {f"entry {settings.entry}", f"marking {settings.marking}"}
    if settings.entry != "make_fx":
        traits.add(f"partitioner {settings.partitioner}")
    if settings.dynamic:
        traits.add("dynamic")
    names = {op.key.name for op in seen.eager_log.ops}
    several = [op.key for op in seen.eager_log.ops if len(op.key.results) > 1 and not op.view]
    facts = {
        "graph break": seen.graph_breaks,
        "graph break in a mark": any("annotate escaped" in reason for reason in seen.graph_breaks),
        "gave up on a data-dependent number": any("_local_scalar_dense" in reason for reason in seen.graph_breaks),
        "called with a longer size": any(draw.grow for draw in seen.draws),
        "uses log_sigmoid": "log_sigmoid_forward" in names,
        "uses bernoulli": "bernoulli" in names,
        "tensor constant": "lift_fresh" in names,
        "training": seen.eager[0].differentiable,
        "has twins": len({op.key for op in seen.eager_log.ops})
        < len({(op.key, str(op.marks)) for op in seen.eager_log.ops}),
        "marked op that changes nothing": any(
            COMPILE_KEY in (op.marks or ()) and not op.view and op.key.results[0] in op.key.inputs
            for op in seen.eager_log.ops
        ),
        "repeats an op with several results": len(several) > len(set(several)),
        "marked bernoulli_ that nothing reads": any(
            op.key.name == "bernoulli" and COMPILE_KEY in (op.marks or ()) and not op.live for op in seen.eager_log.ops
        ),
        "an input is not finite": not all(as_float64(each).isfinite().all() for each in seen.eager[0].written.values()),
        "writes to an input": seen.eager_log.writes_outside,
    }
    traits.update(name for name, holds in facts.items() if holds)
    traits.update(f"config {name.rpartition('.config.')[2]}" for name, v in settings.config.items() if v is not False)
    traits.update(f"uses {name}" for name in seen.control_flow | seen.eager_log.uses)
    for graph in seen.graphs:
        traits.update(_graph_traits(graph))
    traits.update(_mistraced_strides(seen))
    return sorted(traits)


def _mistraced_strides(seen: Observation) -> Iterator[str]:
    for ran in seen.runs["trace"].log.ops:
        op = seen.graphs[ran.graph].ops[ran.nodes[-1]] if ran.nodes else None
        if op and op.target == ran.key.name and op.contiguous != ran.contiguous:
            yield from ("traced strides are wrong", f"traced strides of {op.target} are wrong")


def _graph_traits(graph: Graph) -> Iterator[str]:
    marked = [op for op in graph.ops if op.request]
    if len({op.request.region_id for op in marked if op.request}) > 1:
        yield "several ids"
    for op in graph.ops:
        if op.kind == "constant" and op.type:
            yield "tensor constant"
        if op.kind == "item" and op.request and graph.ops[op.inputs[0]].target.endswith("_rng_state"):
            yield "marked result of an unmarked replayable draw"
        if (op.kind, op.target) == ("tensor", "masked_fill") and not graph.ops[op.inputs[0]].contiguous:
            yield "masked_fill of a strided tensor"
        if op.target == "scalar_tensor" and op.inputs and not op.request:
            yield "unmarked tensor made of a size"
        if op.target == "invoke_subgraph" and len(re.findall(r"\{\d+\}", op.arguments)) > len(op.inputs):
            yield "subgraph gets one value twice"
        if op.effect == "draw" and graph.role == "backward":
            yield "draw in the backward"
    yield from _reorderings(graph)
    if any(_writes_to_aliased_inputs(graph, region) for region in graph.regions):
        yield "region writes to inputs that share memory"
    callers = Counter(
        (op.body, graph.ops[i].target, bool(op.request))
        for op in graph.ops
        for i in op.inputs
        if graph.ops[i].kind == "constant"
    )
    if any((body, target, not is_marked) in callers for body, target, is_marked in callers):
        yield "body with marked and unmarked callers"
    users = {f"{op.body}.{graph.ops[i].target}".lstrip("."): op for op in graph.ops for i in op.inputs}
    for op in graph.ops:
        caller = users.get(op.body)
        if op.kind == "output" and caller and caller.request and any(graph.ops[i].kind == "input" for i in op.inputs):
            yield f"marked {caller.target} returns an input"
    for op in marked:
        yield f"marked {op.target}"
        if op.effect == "draw":
            yield f"marked {op.target} of {op.type.partition('[')[0]}"
        if not all(graph.ops[index].contiguous for index in op.inputs):
            yield from ("marked op on a strided tensor", f"marked {op.target} on a strided tensor")
        if any(re.search(r"[-+*/(]", graph.ops[index].type) for index in op.inputs):
            yield "marked op on a derived size"
        if op.body in users and not users[op.body].request:
            yield f"mark in a body of {users[op.body].target}"


def _writes_to_aliased_inputs(graph: Graph, region: Region) -> bool:
    ops, inside = [graph.ops[index] for index in region.ops], set(region.ops)
    inputs = {(index, storage) for op in ops for index, storage in zip(op.inputs, op.reads) if index not in inside}
    holders = Counter(storage for _, storage in inputs)
    return any(holders[storage] > 1 for op in ops for storage in op.writes)


def _reorderings(graph: Graph) -> Iterator[str]:
    """Effects that the pass moved past an op that they must not pass."""
    if graph.regions and {op.index for op in graph.ops if op.kind == "tensor" and not op.body} - set(graph.order):
        # The order cannot be read from what the pass returned. That is not torch's pass, so torch's will confirm.
        yield from (f"{op.effect} reordered" for op in graph.ops if op.effect)
    position = {index: at for at, index in enumerate(graph.order)}
    ops = [op for op in graph.ops if op.index in position and op.kind == "tensor"]
    for effect in (op for op in ops if op.effect):
        for other in ops:
            if (other.index < effect.index) != (position[other.index] < position[effect.index]):
                if set(effect.writes) & set(other.reads):
                    yield "write reordered"
                if effect.effect == other.effect != "write":
                    yield f"{effect.effect} reordered"
