"""Facts about a whole case. Known findings match on these, beside the facts about one finding."""

import re
from collections import Counter
from collections.abc import Iterator

from harness.core.graphs import Graph, Region
from harness.core.settings import COMPILE_KEY
from harness.core.traits import Trait, those_that_hold
from harness.oracle.bound import as_float64
from harness.oracle.sources import gave_up_inside_a_mark
from harness.run.observation import Observation


def traits_of(observed: Observation) -> list[str]:
    traits = {*_of_settings(observed), *_of_the_eager_run(observed), *_of_tracing(observed)}
    for graph in observed.graphs:
        traits.update(graph_traits(graph))
    return sorted(map(str, traits))


def _of_settings(observed: Observation) -> Iterator[str]:
    settings = observed.settings
    yield Trait.ENTRY.of("make_fx" if settings.has_own_tracer else settings.entry)
    yield Trait.MARKING.of(settings.marking)
    if not observed.entry.whole_step:
        yield Trait.PARTITIONER.of(settings.partitioner)
    if settings.dynamic:
        yield Trait.DYNAMIC
    for name, value in settings.config.items():
        if value is not False:
            yield Trait.CONFIG.of(name.rpartition(".config.")[2])


def _of_the_eager_run(observed: Observation) -> Iterator[str]:
    log, first = observed.eager_log, observed.eager[0].result
    names = {op.key.name for op in log.ops}
    marked = [op for op in log.ops if COMPILE_KEY in (op.marks or ())]
    with_several_results = [op.key for op in log.ops if len(op.key.results) > 1 and not op.view]
    aliased = [name for names in first.aliases for name in names]
    keys = {op.key for op in log.ops}
    keys_with_marks = {(op.key, str(op.marks)) for op in log.ops}
    yield from those_that_hold(
        {
            Trait.LONGER_SIZE: any(call.trial.grow for call in observed.eager),
            Trait.TENSOR_CONSTANT: "lift_fresh" in names,
            Trait.TRAINING: first.differentiable,
            Trait.OPERAND_NEEDS_A_GRADIENT: log.needs_a_gradient,
            Trait.HAS_STATE: observed.has_state,
            Trait.HAS_TWINS: len(keys) < len(keys_with_marks),
            Trait.MARKED_NO_OP: any(not op.view and op.key.results[0] in op.key.inputs for op in marked),
            Trait.REPEATS_SEVERAL_RESULTS: len(with_several_results) > len(set(with_several_results)),
            Trait.UNREAD_DRAW: any(op.random and not op.live for op in log.ops),
            Trait.UNREAD_BERNOULLI: any(op.key.name == "bernoulli" and not op.live for op in marked),
            Trait.INPUT_NOT_FINITE: not all(as_float64(each).isfinite().all() for each in first.written.values()),
            Trait.REBUILT_EXPANDED_VIEW: any(0 in first.strides.get(name, ()) for name in aliased),
            Trait.READS_A_NUMBER: log.reads_a_number,
            Trait.WRITES_TO_AN_INPUT: log.writes_outside,
        }
    )
    yield from (Trait.CALLED.of(call.trial.manner) for call in observed.eager if call.trial.manner)
    ops = {"log_sigmoid_forward": "log_sigmoid", **{each: each for each in ("bernoulli", "hardshrink", "unfold")}}
    ops |= {f"upsample_{each}": "linear interpolation" for each in ("linear1d", "bilinear2d", "trilinear3d")}
    for name in (*observed.control_flow, *log.uses, *(ops[each] for each in names & ops.keys())):
        yield Trait.USES.of(name)


def _of_tracing(observed: Observation) -> Iterator[str]:
    reasons = "\n".join(observed.graph_breaks)
    yield from those_that_hold(
        {
            Trait.NO_GRAPH: not observed.graphs,
            Trait.GRAPH_BREAK: observed.graph_breaks,
            Trait.GRAPH_BREAK_IN_A_MARK: gave_up_inside_a_mark(observed),
            Trait.REFUSED_AN_RNN: "Attempted to wrap RNN" in reasons,
            Trait.DATA_DEPENDENT_NUMBER: "_local_scalar_dense" in reasons,
            Trait.DATA_DEPENDENT_SHAPE: "failed with aten._unique" in reasons,
        }
    )
    yield from _mistraced_strides(observed)


def _mistraced_strides(observed: Observation) -> Iterator[str]:
    for ran in observed.traced.log.ops:
        op = observed.graphs[ran.graph].ops[ran.nodes[-1]] if ran.nodes else None
        if op and op.target == ran.key.name and op.contiguous != ran.contiguous:
            yield Trait.WRONG_TRACED_STRIDES
            yield Trait.WRONG_TRACED_STRIDES_OF.of(op.target)


def graph_traits(graph: Graph) -> Iterator[str]:
    if len({op.request.region_id for op in graph.ops if op.request}) > 1:
        yield Trait.SEVERAL_IDS
    if any(_writes_to_aliased_inputs(graph, region) for region in graph.regions):
        yield Trait.WRITES_ALIASED_INPUTS
    if sum(op.target == "invoke_subgraph" for op in graph.ops) > 1:
        yield Trait.REUSED_SUBGRAPH
    yield from _of_ops(graph)
    yield from _of_marked_ops(graph)
    yield from _of_bodies(graph)
    yield from _reorderings(graph)


def _of_ops(graph: Graph) -> Iterator[str]:
    for op in graph.ops:
        if op.kind == "constant" and op.type:
            yield Trait.TENSOR_CONSTANT
        if op.kind == "item" and op.request and graph.ops[op.inputs[0]].target.endswith("_rng_state"):
            yield Trait.REPLAYABLE_DRAW
        if (op.kind, op.target) == ("tensor", "masked_fill") and not graph.ops[op.inputs[0]].contiguous:
            yield Trait.STRIDED_MASKED_FILL
        if op.target == "scalar_tensor" and op.inputs and not op.request:
            yield Trait.UNMARKED_SIZE_TENSOR
        repeats_an_operand = len(re.findall(r"\{\d+\}", op.arguments)) > len(op.inputs)
        if op.target == "invoke_subgraph" and repeats_an_operand:
            yield Trait.REPEATED_SUBGRAPH_OPERAND
        if op.target.startswith(("while_loop", "scan", "map_impl")) and repeats_an_operand:
            yield Trait.REPEATED_LOOP_OPERAND
        if op.effect == "draw" and graph.role == "backward":
            yield Trait.DRAW_IN_THE_BACKWARD


def _of_bodies(graph: Graph) -> Iterator[str]:
    callers = Counter(
        (op.body, graph.ops[i].target, bool(op.request))
        for op in graph.ops
        for i in op.inputs
        if graph.ops[i].kind == "constant"
    )
    if any((body, target, not is_marked) in callers for body, target, is_marked in callers):
        yield Trait.MIXED_CALLERS
    users = {f"{op.body}.{graph.ops[i].target}".lstrip("."): op for op in graph.ops for i in op.inputs}
    for op in graph.ops:
        caller = users.get(op.body)
        if op.kind == "output" and caller and caller.request and any(graph.ops[i].kind == "input" for i in op.inputs):
            yield Trait.MARKED_RETURNS_INPUT.of(caller.target)
        if op.request and caller and not caller.request:
            yield Trait.MARK_IN_BODY.of(caller.target)


def _of_marked_ops(graph: Graph) -> Iterator[str]:
    for op in graph.ops:
        if not op.request:
            continue
        yield Trait.MARKED.of(op.target)
        if op.effect == "draw":
            yield Trait.MARKED_DRAW.of(op.target, op.type.partition("[")[0])
        if not all(graph.ops[index].contiguous for index in op.inputs):
            yield Trait.MARKED_ON_STRIDED.of("op")
            yield Trait.MARKED_ON_STRIDED.of(op.target)
        if any(re.search(r"[-+*/(]", graph.ops[index].type) for index in op.inputs):
            yield Trait.MARKED_ON_DERIVED_SIZE


def _writes_to_aliased_inputs(graph: Graph, region: Region) -> bool:
    ops, inside = [graph.ops[index] for index in region.ops], set(region.ops)
    inputs = {(index, storage) for op in ops for index, storage in zip(op.inputs, op.reads) if index not in inside}
    holders = Counter(storage for _, storage in inputs)
    return any(holders[storage] > 1 for op in ops for storage in op.writes)


def _reorderings(graph: Graph) -> Iterator[str]:
    """Effects that the pass moved past an op that they must not pass."""
    if graph.regions and {op.index for op in graph.ops if op.kind == "tensor" and not op.body} - set(graph.order):
        # The order cannot be read from what the pass returned. That is not torch's pass, so torch's will confirm.
        yield from (Trait.REORDERED.of(op.effect) for op in graph.ops if op.effect)
    position = {index: at for at, index in enumerate(graph.order)}
    ops = [op for op in graph.ops if op.index in position and op.kind == "tensor"]
    for effect in (op for op in ops if op.effect):
        for other in ops:
            if (other.index < effect.index) != (position[other.index] < position[effect.index]):
                if set(effect.writes) & set(other.reads):
                    yield Trait.REORDERED.of("write")
                if effect.effect == other.effect != "write":
                    yield Trait.REORDERED.of(effect.effect)
