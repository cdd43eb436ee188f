"""Nothing is saved that a checkpoint or a budget of zero says to recompute, nor recomputed that must be saved."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding, Skipped
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.core.text import op_at, plural
from harness.oracle.origins import Origins, origins_of
from harness.repro.regions import calls_in
from harness.repro.running import CompiledWith, Run
from harness.repro.trees import tensors_in
from harness.run.compat.annotations import BUDGET_KEY
from harness.run.eager.log import EagerLog
from harness.run.eager.op import EagerOp
from harness.run.observation import Observation

KINDS = {
    "checkpoint": "Activations inside a checkpoint are saved, and not recomputed",
    "budget": "Activations are saved in spite of a memory budget of zero",
    "recomputed": "An op is recomputed though the checkpoint's policy says `MUST_SAVE`",
}
_BUDGET_CONFIG = "torch._functorch.config.activation_memory_budget"


@rule(KINDS, rank=97, parts=[Part.TRACING])
def check(observed: Observation) -> Iterator[Outcome]:
    yield from _saved_in_excess(observed)
    yield from itertools.islice(_recomputed_in_excess(observed), 1)


def _recomputed_in_excess(observed: Observation) -> Iterator[Finding]:
    logged = observed.logged[0]
    if not any(op.must_be_saved for op in logged.eager.ops):
        return
    origins = origins_of(observed, logged)
    in_eager = Counter(op.key for op in logged.eager.ops)  # more than once if an outer checkpoint recomputes it
    may_be_recomputed = {op.key for op in logged.eager.ops if not (op.must_be_saved or op.recomputed)}
    # The backward of a higher-order op runs its body again by design.
    runs = [(place, ran) for place in origins.computing if len(place.path) == 1 for ran in origins.runs[place]]
    counts = Counter(ran.key for _, ran in runs)
    for place, ran in runs:
        bits = ran.key.results[0]
        if ran.view or not origins.near.is_telling(bits):
            continue
        for op in origins.of(place):
            must_be_saved = op.must_be_saved and op.key not in may_be_recomputed
            is_its_op = op.key.name == ran.key.name and _gives(op, bits, origins)
            if must_be_saved and is_its_op and counts[ran.key] > in_eager[op.key]:
                yield _recomputed(observed, op, expected=in_eager[op.key], count=counts[ran.key])


def _gives(op: EagerOp, bits: int, origins: Origins) -> bool:
    return not set(op.key.results).isdisjoint(origins.near.eager_values(bits))


def _recomputed(observed: Observation, op: EagerOp, expected: int, count: int) -> Finding:
    message = f"{op_at(op.key.name, op.line)} is recomputed, though its checkpoint's policy says that it must be saved."
    first_graphs = [graph for graph in observed.graphs if not graph.call]
    nodes = sum(each.target == op.key.name for graph in first_graphs for each in graph.ops)
    finding = Finding("saved", "recomputed", Depth.TRACE, message, plural(expected, "run"), plural(count, "run"))
    finding.line, finding.probe = op.line, Probe.of(assert_fewer_ops, name=op.key.name, below=nodes)
    return finding


def _saved_in_excess(observed: Observation) -> Iterator[Outcome]:
    logged, saved = observed.logged[0], observed.traced.log.saved
    if not saved:
        return
    origins, log = origins_of(observed, logged), logged.eager
    inside = _inside_checkpoints(log)
    excess: dict[str, list[tuple[EagerOp, int]]] = {"checkpoint": [], "budget": []}
    places = defaultdict(list)
    for place in origins.computing:
        for ran in origins.runs[place]:
            for bits in () if ran.view or ran.in_a_backward else ran.key.results:
                places[bits].append((place, ran))
    for bits, size in saved:
        if any(ran.random for _, ran in places[bits]):
            continue
        ops = (op for place, _ in places[bits] for op in origins.of(place))
        makers = [op for op in ops if not op.view and _gives(op, bits, origins)]
        if size and makers and inside.issuperset(makers):
            excess["checkpoint"].append((makers[0], size))
        elif size and makers and all(_has_no_budget(observed, op) for op in makers):
            excess["budget"].append((makers[0], size))
    if excess["budget"] and log.writes_a_gradient_outside:
        del excess["budget"]  # torch cannot recompute from that input, and from 2.15 does not try to from any
        yield Skipped("saved", "not applied to the memory budget, because an input is written with gradients.")
    total = sum(size for _, size in saved)
    for kind, tensors in excess.items():
        if tensors:
            yield _finding(kind, tensors, total)


def _inside_checkpoints(log: EagerLog) -> set[EagerOp]:
    """The ops whose results nothing outside their block reads, and that eager has let go of by the backward."""
    forward = [op for op in log.ops if not op.backward]
    inside = {op for op in forward if op.block is not None and not (op.kept or op.random)}
    for op in forward:
        inside.difference_update(source for source in op.sources if source.block != op.block or op.random)
    for op in log.ops:  # min-cut may move a part of their backward into the forward, and save its result
        if op.backward and any(source.recomputed or (source.backward and source in inside) for source in op.sources):
            inside.add(op)
    return inside


def _has_no_budget(observed: Observation, op: EagerOp) -> bool:
    if observed.settings.partitioner != "min_cut" or op.backward or op.checkpointed or op.random:
        return False
    usual = observed.settings.config.get(_BUDGET_CONFIG, 1.0)
    # With a graph break, one graph's output is the next one's input, which that one may save.
    return float((op.marks or {}).get(BUDGET_KEY, usual)) == 0 and not observed.graph_breaks


def _finding(kind: str, tensors: list[tuple[EagerOp, int]], total: int) -> Finding:
    op, excess = tensors[0][0], sum(size for _, size in tensors)
    reason = "it is inside a checkpoint" if kind == "checkpoint" else "the memory budget is zero"
    message = f"The result of {op_at(op.key.name, op.line)} is saved for the backward, though {reason}."
    finding = Finding("saved", kind, Depth.TRACE, message, f"at most {total - excess} bytes saved", f"{total} bytes")
    finding.probe = Probe.of(assert_saved_bytes, backward=False, below=total)
    return finding


def assert_saved_bytes(compiled: Run, state: Any, below: int) -> None:
    saved: list[torch.Tensor] = []
    compiled(0)
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda nothing: nothing):
        results = compiled(0)
    sizes = {tensor.untyped_storage().data_ptr(): tensor.untyped_storage().nbytes() for tensor in saved}
    for tensor in tensors_in([results["inputs"], state]):
        sizes.pop(tensor.untyped_storage().data_ptr(), None)
    assert sum(sizes.values()) < below, f"expected fewer than {below} bytes of activations, got {list(sizes.values())}"


def assert_fewer_ops(compiled_with: CompiledWith, name: str, below: int) -> None:
    nodes: list[torch.fx.Node] = []

    def count(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        nodes.extend(node for node in calls_in(gm) if str(node.target).split(".")[1:2] == [name])
        return gm

    compiled_with(count)(0)
    assert len(nodes) < below, f"expected fewer than {below} calls of {name} in all graphs, got {len(nodes)}"
