"""Each op carries the annotations in force where it ran, and so do its backward ops and recomputed copies.

`harness.oracle.pairing` says which eager ops a node can stand for. A node is wrong if it has the marks of none.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch

from harness.checks import Outcome, rule
from harness.core.errors import nearest
from harness.core.findings import Finding, Judged, Note, Skipped
from harness.core.graphs import Marks, Op
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.core.settings import COMPILE_KEY
from harness.core.text import plural
from harness.core.traits import Trait, those_that_hold
from harness.oracle.annotations import probe_for_marks, show
from harness.oracle.bound import as_float64
from harness.oracle.compare import one_of_each
from harness.oracle.doubts import Doubts
from harness.oracle.pairing import BOOKKEEPING, Origin, Pairing, Twins, pairing_of
from harness.oracle.sources import is_untraceable, untraced_ops
from harness.repro.running import Run, can_have_a_gradient
from harness.run.compat.annotations import BUDGET_KEY
from harness.run.compat.ops import leaves_values_unset
from harness.run.compiled.graph_log import GraphOp
from harness.run.eager.op import SUM_OF_GRADIENTS, EagerOp
from harness.run.observation import LoggedCall, Observation
from harness.run.same import identical

KINDS = {
    "wrong": "A traced node has other annotations than the op that it stands for",
    "merged": "Identical ops with different annotations are merged",
    "untraced": "Annotated code silently runs in eager",
    "left open": "An annotation stays in force after compiling",
}
_NOT_RUN = "they never ran"
_UNSURE = "they could stand for ops with different marks"
Place = tuple[int, int]  # a graph and one of its ops


@rule(KINDS, rank=10, parts=[Part.TRACING])
def check(observed: Observation) -> Iterator[Outcome]:
    keys = {key for logged in observed.logged for op in logged.eager.ops for key in op.marks or ()}
    yield from _missing_marks(observed, keys)
    keys |= {COMPILE_KEY, *observed.eager_log.places.foreign_keys}
    findings: list[Finding] = []
    sure: dict[Place, bool] = {}
    if not observed.traced.failure:
        for logged in observed.logged:
            judge = _Judge(observed, logged, keys, sure)
            findings += judge.findings()
            for op in judge.unlinked[:1]:
                yield Note(f"Torch does not compile the backward of a marked write in place ({op.origin}).")
        findings += _outside_graphs(observed)
        yield from _untraceable_lines(observed)
    yield from one_of_each(findings)
    yield from _left_open(observed)
    yield from _coverage(observed, sure)


class _Judge:
    """Of one logged call. It enters in `sure`, for each node that ran, whether only one answer was allowed."""

    def __init__(self, observed: Observation, logged: LoggedCall, keys: set[str], sure: dict[Place, bool]) -> None:
        self.observed, self.logged, self.keys, self.sure = observed, logged, keys, sure
        self.pairing: Pairing = pairing_of(logged)
        self._doubts = Doubts(observed, logged, self._carried)
        self._diverges = _computes_something_else(observed)
        self.unlinked: list[EagerOp] = []  # backward ops of marked writes, whose nodes have no marks

    def findings(self) -> Iterator[Finding]:
        wrong = set()
        for ran in self.pairing.ops:
            for finding in self._judge_node(ran):
                wrong.add(ran)
                yield finding
        for twins in self.pairing.twins:
            if wrong.isdisjoint(twins.traced):
                yield from self._judge_twins(twins)

    def _carried(self, ran: GraphOp, nodes: slice = slice(None)) -> Marks:
        """Its own marks and those of the higher-order ops round it. Torch's own keys do not count."""
        ops = [self.observed.graphs[ran.graph].ops[index] for index in ran.nodes[nodes]]
        return {key: value for op in ops for key, value in op.marks.items() if key in self.keys}

    def _judge_node(self, ran: GraphOp) -> Iterator[Finding]:
        origin = self.pairing.origin(ran)
        candidates = origin.twins + origin.others
        allowed = self._allowed(ran, candidates) if origin.twins or self._can_be_followed(ran) else None
        marks = self._carried(ran)
        if allowed and marks not in allowed and self._doubts.about_a_node(ran, origin):
            allowed = None
        for index in ran.nodes:
            self.sure[ran.graph, index] = self.sure.get((ran.graph, index), False) or (
                allowed is not None and origin.is_sure(allowed)
            )
        if allowed is None:
            return
        has_none_of_its_own = marks == self._carried(ran, slice(-1))
        if has_none_of_its_own and not origin.twins and ran.key.name == "add" and any(op.backward for op in candidates):
            return  # a sum of gradients inside a formula that tracing has put in an op's place
        if len(ran.nodes) > 1 and (outer := list(self._judge_higher_order_op(ran, candidates))):
            yield from outer
            return
        if not marks and self._is_a_replayed_output(ran, origin):
            return
        if not marks:
            self.unlinked += [op for op in origin.twins if op.unlinked and COMPILE_KEY in op.either[-1]]
        if marks not in allowed:
            # Of several twins, the one to name is one that no node has the marks of.
            served = [self._carried(each) for each in self.pairing.traced_twins(ran)]
            op = next((op for op in origin.twins if op.marks not in served), candidates[0])
            yield self._finding("wrong", op, ran, marks, rewritten=not origin.twins)

    def _can_be_followed(self, ran: GraphOp) -> bool:
        """For a loop's backward torch adds ops of its own, to the forward's body too, and visits more than eager."""
        plainly_forward = self.observed.graphs[ran.graph].role == "forward" and len(ran.nodes) == 1
        return not self._diverges and (
            plainly_forward or not self.observed.control_flow & {"while_loop", "scan", "map"}
        )

    def _is_a_replayed_output(self, ran: GraphOp, origin: Origin) -> bool:
        """A returned view of written memory is made again after the program's end, where no mark is in force."""
        is_written = any(op.on_written_memory for op in origin.twins + origin.others)
        is_backward = any(op.backward for op in origin.twins or origin.others)
        return is_written and not is_backward and self.pairing.only_reaches_the_output(ran)

    def _allowed(self, ran: GraphOp, candidates: list[EagerOp]) -> list[Marks] | None:
        """None if anything goes."""
        allowed: list[Marks] = []
        for op in candidates:
            if op.origin == SUM_OF_GRADIENTS and len(ran.nodes) > 1:
                allowed.append(self._carried(ran, slice(-1)))  # a sum in a higher-order op's backward is part of it
            if op.marks is None and not op.either:
                return None
            allowed += op.either if op.marks is None else [op.marks]
        return allowed or None

    def _judge_higher_order_op(self, ran: GraphOp, candidates: list[EagerOp]) -> Iterator[Finding]:
        """Its body's marks do not stand in for its own: without these, the op itself is not compiled."""
        marks = self._carried(ran, slice(1))
        if self.observed.graphs[ran.graph].ops[ran.nodes[0]].target == "tag_activation_checkpoint":
            return  # AOTAutograd puts its body in its place
        if any(op.outer_marks is None or op.origin == SUM_OF_GRADIENTS for op in candidates):
            return
        allowed = [op.outer_marks or {} for op in candidates]
        if self.observed.graphs[ran.graph].ops[ran.nodes[0]].target != "invoke_subgraph":
            # A nested compile region round it may have been inlined, and then the marks in there are its own.
            allowed += [op.inlined_marks for op in candidates if op.inlined_marks]
        if not any(marks.items() >= each.items() for each in allowed):
            yield self._finding("wrong", candidates[0], ran, marks, rewritten=True, of_the_outermost=True)

    def _judge_twins(self, twins: Twins) -> Iterator[Finding]:
        """Each node has the marks of some twin. But is there a node for each twin that matters?"""
        carried = [self._carried(ran) for ran in twins.traced]
        in_a_body = any(len(ran.nodes) > 1 for ran in twins.traced)
        if in_a_body and any(op.origin == SUM_OF_GRADIENTS for op in twins.eager):
            return
        for op in twins.eager:
            if self._needs_a_node(op) and op.marks not in carried and not self.pairing.may_be_rewritten(op, twins):
                if len(twins.traced) < len(twins.eager) and self._doubts.may_have_other_nodes(op):
                    self.sure.update({(ran.graph, ran.nodes[-1]): False for ran in twins.traced})
                    continue
                # Of several nodes with these bits, one in a body is the likeliest to have lost its marks.
                ran, marks = max(zip(twins.traced, carried), key=lambda each: len(each[0].nodes))
                kind = "merged" if any(each.marks == marks for each in twins.eager) else "wrong"
                yield self._finding(kind, op, ran, marks)
                return

    def _needs_a_node(self, op: EagerOp) -> bool:
        observed = self.observed
        if op.backward and observed.settings.depth == Depth.TRACER:
            return False
        if op.reads_no_values or leaves_values_unset(op.key.name):
            return False  # with no bits going in or coming out, unrelated ops pass for twins
        if observed.graph_breaks and not any(op.line in graph.lines for graph in observed.graphs):
            return False  # it ran in eager, which `_outside_graphs` judges
        if op.owner and not self._keeps_its_backward(op.owner):
            return False
        # Tracing may drop a copy altogether, and then another copy of the same bits is no twin of it.
        return op.live and op.marks is not None and op.key.name not in ("clone", *BOOKKEEPING)

    def _keeps_its_backward(self, forward: EagerOp) -> bool:
        """What tracing puts in an op's place has formulas of its own, and a returned view's backward runs in eager."""
        return self.pairing.has_a_twin(forward) and not (forward.view and self._doubts.returns_a_view_of_an_input())

    def _finding(
        self,
        kind: str,
        op: EagerOp,
        ran: GraphOp,
        marks: Marks,
        rewritten: bool = False,
        of_the_outermost: bool = False,
    ) -> Finding:
        graph = self.observed.graphs[ran.graph]
        nodes = ran.nodes[:1] if of_the_outermost else ran.nodes
        node = graph.ops[nodes[-1]]
        wanted = op.either[0] if op.marks is None else op.marks
        if of_the_outermost:
            wanted = op.outer_marks or {}
        what = f"`{op.key.name}` ({op.origin})" if op.origin else f"`{op.key.name}`"
        if op.line:
            what += f" from {op.line}"
        if rewritten and ran.random:
            what = f"The draw `{node.target}` from {op.line}"
        elif rewritten:
            what = f"`{node.target}`, which tracing made of {what},"
        problem = "carries other marks" if kind == "wrong" else "was merged into a twin with other marks"
        finding = Finding("marks", kind, Depth.TRACE, f"{what} {problem}.", show(wanted), show(marks), line=op.line)
        finding.ops = [(ran.graph, node.index)]
        finding.traits = [Trait.INSIDE.of(graph.ops[index].target) for index in nodes[:-1]]
        finding.traits += self._traits(op, node, ran, marks, wanted)
        finding.probe = probe_for_marks(self.observed, node.target, wanted, marks.keys())
        return finding

    def _traits(self, op: EagerOp, node: Op, ran: GraphOp, marks: Marks, wanted: Marks) -> list[str]:
        log = self.logged.eager
        at_its_line = {str(each.marks) for each in log.ops if each.line == op.line and not each.backward}
        origins = [op, *self.pairing.origin(ran).others]
        return those_that_hold(
            {
                Trait.LINE_UNDER_SEVERAL_MARKS: len(ran.nodes) > 1 and len(at_its_line) > 1,
                Trait.BACKWARD: op.backward,
                Trait.VIEW: ran.view,
                Trait.OF_WRITTEN_MEMORY: ran.view and op.on_written_memory,
                Trait.CHECKPOINTED: op.checkpointed,
                Trait.RECOMPUTED: any(each.key in self._doubts.recomputed for each in origins),
                Trait.UNMARKED: not marks,
                Trait.NO_SEQ_NR: not node.numbered,
                Trait.SUM_OF_GRADIENTS: op.origin == SUM_OF_GRADIENTS,
                Trait.MARKS_MISSING: marks.items() < wanted.items(),
                Trait.BUDGET_LOST: BUDGET_KEY in wanted.keys() - marks.keys(),
                Trait.OF_ANOTHER_THREAD: log.places.foreign_keys.intersection(marks),
            }
        )


def _computes_something_else(observed: Observation) -> bool:
    """If tracing has changed the results by far more than rounding, they no longer lead to a rewritten op's origin."""
    traced = observed.traced.results[0].values()
    return any(_far_apart(expected, traced.get(name)) for name, expected in observed.eager[0].result.values().items())


def _far_apart(expected: Any, got: Any) -> bool:
    if not (can_have_a_gradient(expected) and torch.is_tensor(got)) or got.shape != expected.shape or got.is_meta:
        return False
    if identical(got, expected):
        return False
    expected, got = as_float64(expected).nan_to_num(0, 0, 0), as_float64(got).nan_to_num(0, 0, 0)
    return bool((got - expected).norm() > 0.2 * expected.norm() + 1e-3)


def _coverage(observed: Observation, sure: dict[Place, bool]) -> Iterator[Outcome]:
    left: dict[str, Counter[str]] = {_NOT_RUN: Counter(), _UNSURE: Counter()}
    total = 0
    for number, graph in enumerate(observed.graphs):
        for op in graph.ops:
            if op.kind == "tensor" and op.gives_a_tensor:
                total += 1
                if not sure.get((number, op.index)):
                    left[_UNSURE if (number, op.index) in sure else _NOT_RUN][op.target] += 1
    for reason, ops in left.items():
        if ops:
            names = ", ".join(name for name, _ in ops.most_common(6))
            yield Skipped("marks", f"not applied to {plural(ops.total(), 'op')} ({names}), because {reason}.")
    judged = frozenset(place for place, is_sure in sure.items() if is_sure)
    yield Judged("marks", total - sum(ops.total() for ops in left.values()), total, judged)


def _outside_graphs(observed: Observation) -> Iterator[Finding]:
    for op in untraced_ops(observed):
        if op.marks and not is_untraceable(observed, op):
            message = f"`{op.key.name}` from {op.line} is in no graph, so it carries no mark."
            reasons = dict.fromkeys(reason.strip().splitlines()[0] for reason in observed.graph_breaks)
            got = f"run in eager, after a graph break: {'; '.join(list(reasons)[:3])}" if reasons else "run in eager"
            probe = probe_for_marks(observed, None, op.marks, op.marks.keys())
            yield Finding("marks", "untraced", Depth.TRACE, message, show(op.marks), got, probe=probe)
            return


def _untraceable_lines(observed: Observation) -> Iterator[Skipped]:
    for line in dict.fromkeys(op.line for op in untraced_ops(observed) if op.marks and is_untraceable(observed, op)):
        yield Skipped("marks", f"not applied to {line}, which Dynamo cannot trace. It is marked, but runs in eager.")


def _left_open(observed: Observation) -> Iterator[Finding]:
    if observed.left_open:
        message = "A mark is still open after the call, so the next graph will carry it."
        probe = Probe.of(assert_no_annotation_stays)
        yield Finding("marks", "left open", Depth.TRACE, message, "no marks", show(observed.left_open), probe=probe)


def _missing_marks(observed: Observation, keys: set[str]) -> Iterator[Note]:
    by_a_pass = (op.request for each in observed.rewrites[-1:] for graph in each.graphs for op in graph.ops)
    if COMPILE_KEY in keys or any(by_a_pass) or not observed.target.reads_marks:
        return
    if COMPILE_KEY in observed.eager_log.places.open.opened:
        yield Note("No op runs inside the marks. A call that changes nothing, such as `contiguous()`, may run none.")
        return
    yield Note("No op is marked for compiling." if keys else "The case has no marks at all.")
    for key in sorted(keys):
        if hint := nearest(key.lower(), [COMPILE_KEY]):
            yield Note(f"The key {key!r} compiles nothing.{hint}")


def assert_no_annotation_stays(compiled: Run) -> None:
    compiled(0)
    left = torch.fx.traceback.get_current_meta().get("custom")
    assert not left, f"expected no annotation to be in force, got {left}"
