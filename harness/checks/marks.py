"""Each op carries the annotations in force where it ran, and so do its backward ops and recomputed copies.

`harness.oracle.origins` says which eager ops a node stands for. A node is wrong if it has the marks of none.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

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
from harness.oracle.compare import one_of_each
from harness.oracle.origins import Place, origins_of
from harness.oracle.sources import is_untraceable, untraced_ops
from harness.repro.running import Run
from harness.run.compat.annotations import BUDGET_KEY
from harness.run.compat.autograd import SUM_OF_GRADIENTS
from harness.run.compiled.births import Birth
from harness.run.eager.op import EagerOp
from harness.run.observation import LoggedCall, Observation

KINDS = {
    "wrong": "A traced node has other annotations than the op that it stands for",
    "merged": "Identical ops with different annotations are merged",
    "untraced": "Annotated code silently runs in eager",
    "left open": "An annotation stays in force after compiling",
}
_NO_OP = "eager ran no op where they were born"
_UNSURE = "they could stand for ops with different marks"


@rule(KINDS, rank=10, parts=[Part.TRACING])
def check(observed: Observation) -> Iterator[Outcome]:
    ops = (op for logged in observed.logged for op in (*logged.eager.ops, *logged.eager.stand_ins))
    keys = {key for op in ops for key in op.marks or ()}
    yield from _missing_marks(observed, keys)
    keys |= {COMPILE_KEY, *observed.eager_log.places.foreign_keys}
    findings: list[Finding] = []
    sure: dict[tuple[int, int], bool] = {}
    if not observed.traced.failure:
        for logged in observed.logged:
            judge = _Judge(observed, logged, keys, sure)
            findings += judge.findings()
            for formula in judge.unlinked[:1]:
                yield Note(f"Torch does not compile the backward of a marked write in place ({formula}).")
        findings += _outside_graphs(observed)
        yield from _untraceable_lines(observed)
    yield from one_of_each(findings)
    yield from _left_open(observed)
    yield from _coverage(observed, sure)


class _Judge:
    """Of one logged call. It enters in `sure`, by graph and op, whether only the rule's own answers were allowed."""

    def __init__(
        self, observed: Observation, logged: LoggedCall, keys: set[str], sure: dict[tuple[int, int], bool]
    ) -> None:
        self.observed, self.logged, self.keys, self.sure = observed, logged, keys, sure
        self.origins = origins_of(observed, logged)
        self.unlinked: list[str] = []  # formulas of marked writes, whose nodes have no marks

    def findings(self) -> Iterator[Finding]:
        wrong = set()
        for place in self.origins.computing:
            for finding in self._judge_node(place):
                wrong.add(self.origins.births[place])
                yield finding
        yield from self._merged(wrong)

    def _carried(self, place: Place, nodes: slice = slice(None)) -> Marks:
        """Its own marks and those of the higher-order ops round it. Torch's own keys do not count."""
        ops = [self.observed.graphs[place.graph].ops[index] for index in place.path[nodes]]
        return {key: value for op in ops for key, value in op.marks.items() if key in self.keys}

    def _judge_node(self, place: Place) -> Iterator[Finding]:
        origin, marks = self.origins.births[place].origin, self._carried(place)
        if origin is None or (origin.is_added and len(place.path) > 1):
            return  # nothing says whether what torch adds to a body goes with its ops or with its caller
        replayed = self.origins.replayed_by(place)
        ops = self._own_ops(place, replayed)
        allowed = [each for op in ops + replayed for each in op.allowed]
        if self._may_have_no_marks(place, ops, replayed):
            allowed.append(self._carried(place, slice(-1)))  # none of its own
        if not allowed:
            return
        is_sure = all(op.allowed == ops[0].allowed for op in ops)
        for index in place.path:
            self.sure[place.graph, index] = is_sure or self.sure.get((place.graph, index), False)
        is_unlinked = origin.is_unlinked or any(op.unlinked for op in ops)
        if len(place.path) > 1 and ops and (outer := list(self._judge_higher_order_op(place, ops))):
            yield from outer
        elif marks not in allowed:
            yield self._finding("wrong", place, replayed + ops, allowed[0])
        elif is_unlinked and not marks and any(COMPILE_KEY in each for each in allowed):
            self.unlinked.append(origin.formula)

    def _is_of_no_op(self, place: Place) -> bool:
        origin = self.origins.births[place].origin
        return bool(origin and origin.is_added) or self.origins.is_a_sum(place)

    def _own_ops(self, place: Place, replayed: list[EagerOp]) -> list[EagerOp]:
        """A view that is only made again stands for the first one, and not for the op that happened to read it."""
        if self.origins.births[place].is_only_a_replay and any(op.on_written_memory for op in replayed):
            return []
        if self._is_of_no_op(place) and (replayed or len(place.path) > 1):
            return []
        return self.origins.of(place)

    def _may_have_no_marks(self, place: Place, ops: list[EagerOp], replayed: list[EagerOp]) -> bool:
        birth = self.origins.births[place]
        replays_a_backward = replayed and all(op.backward for op in replayed)
        if self._is_of_no_op(place) and not ops and not replays_a_backward:
            return True
        # A returned view of written memory is made again after the program's end, where no mark is in force.
        is_returned = any(each.is_added for each in birth.earlier_views)
        return bool(ops or replayed) and (is_returned or bool(birth.origin and birth.origin.is_unlinked))

    def _judge_higher_order_op(self, place: Place, ops: list[EagerOp]) -> Iterator[Finding]:
        """Its body's marks do not stand in for its own: without these, the op itself is not compiled."""
        outermost = Place(place.graph, place.path[:1])
        marks, target = self._carried(outermost), self.origins.node(outermost).target
        if target == "tag_activation_checkpoint":
            return  # AOTAutograd puts its body in its place
        if any(op.outer_marks is None or op.origin == SUM_OF_GRADIENTS for op in ops):
            return
        allowed = [op.outer_marks or {} for op in ops]
        if target != "invoke_subgraph":
            # A nested compile region round it may have been inlined, and then the marks in there are its own.
            allowed += [op.inlined_marks for op in ops if op.inlined_marks]
        if not any(marks.items() >= each.items() for each in allowed):
            yield self._finding("wrong", outermost, ops, allowed[0])

    def _merged(self, wrong: set[Birth]) -> Iterator[Finding]:
        """Of nodes that were born twins, one may be gone only if another has its marks."""
        births, graphs = self.origins.births, self.observed.graphs
        left: dict[Birth, list[Place]] = defaultdict(list)
        for place, birth in births.items():
            left[birth].append(place)
        with_a_backward = {birth.trace for place, birth in births.items() if graphs[place.graph].role != "forward"}
        for twins in {birth.twins[0]: birth.twins for birth in left if len(birth.twins) > 1}.values():
            places = [place for twin in twins for place in left.get(twin, ())]
            if wrong.intersection(twins) or not self._must_keep_its_marks(places[0]):
                continue
            for gone in (each for each in twins if each not in left):
                if gone.origin is None or (gone.origin.formula and gone.trace not in with_a_backward):
                    continue
                ops = self.origins.of(places[0], gone)
                allowed = [each for op in ops for each in op.allowed]
                if allowed and not any(self._carried(place) in allowed for place in places):
                    yield self._finding("merged", places[0], ops, allowed[0])

    def _must_keep_its_marks(self, place: Place) -> bool:
        """No kernel hangs on a view or a copy, and a draw that is gone has been replaced."""
        node = self.origins.node(place)
        is_a_copy = node.target in ("clone", "lift_fresh_copy") or any(ran.view for ran in self.origins.runs[place])
        return node.kind == "tensor" and node.gives_a_tensor and not (is_a_copy or node.effect)

    def _finding(self, kind: str, place: Place, ops: list[EagerOp], wanted: Marks) -> Finding:
        node, marks = self.origins.node(place), self._carried(place)
        op = next((op for op in ops if op.key.name == node.target.rstrip("_")), ops[-1] if ops else None)
        problem = "carries other marks" if kind == "wrong" else "was merged into a twin with other marks"
        finding = Finding("marks", kind, Depth.TRACE, f"{_named(node, op)} {problem}.", show(wanted), show(marks))
        finding.line, finding.ops = op.line if op else "", [(place.graph, node.index)]
        callers = [self.observed.graphs[place.graph].ops[index] for index in place.path[:-1]]
        finding.traits = [Trait.INSIDE.of(caller.target) for caller in callers] + self._traits(place, op, wanted)
        finding.probe = probe_for_marks(self.observed, node.target, wanted, marks.keys())
        return finding

    def _traits(self, place: Place, op: EagerOp | None, wanted: Marks) -> list[str]:
        log, marks, origin = self.logged.eager, self._carried(place), self.origins.births[place].origin
        formula = origin.formula if origin else ""
        at_its_line = [each for each in log.ops if op and each.line == op.line]
        is_a_view = any(ran.view for ran in self.origins.runs[place])
        is_of_written_memory = self.origins.replayed_by(place) or (op and op.on_written_memory)
        return those_that_hold(
            {
                Trait.LINE_UNDER_SEVERAL_MARKS: len(place.path) > 1
                and len({str(each.marks) for each in at_its_line if not each.backward}) > 1,
                Trait.BACKWARD: formula or (op and op.backward),
                Trait.VIEW: is_a_view,
                Trait.OF_WRITTEN_MEMORY: is_a_view and is_of_written_memory,
                Trait.CHECKPOINTED: op and op.checkpointed,
                Trait.RECOMPUTED: any(each.recomputed for each in at_its_line),
                Trait.UNMARKED: not marks,
                Trait.NO_SEQ_NR: not self.origins.node(place).numbered,
                Trait.SUM_OF_GRADIENTS: formula == SUM_OF_GRADIENTS,
                Trait.MARKS_MISSING: marks.items() < wanted.items(),
                Trait.BUDGET_LOST: BUDGET_KEY in wanted.keys() - marks.keys(),
                Trait.OF_ANOTHER_THREAD: log.places.foreign_keys.intersection(marks),
            }
        )


def _named(node: Op, op: EagerOp | None) -> str:
    if op is None:
        return f"`{node.target}`, which torch adds to the program,"
    what = f"`{op.key.name}` ({op.origin})" if op.origin else f"`{op.key.name}`"
    if op.line:
        what += f" from {op.line}"
    return what if op.key.name == node.target.rstrip("_") else f"`{node.target}`, which tracing made of {what},"


def _coverage(observed: Observation, sure: dict[tuple[int, int], bool]) -> Iterator[Outcome]:
    stale = observed.births_are_stale and f"the harness cannot follow this torch's Dynamo: {observed.births_are_stale}"
    no_op = "the trace failed" if observed.traced.failure else stale or _NO_OP
    left: dict[str, Counter[str]] = {no_op: Counter(), _UNSURE: Counter()}
    total = 0
    for number, graph in enumerate(observed.graphs):
        for op in graph.ops:
            if op.kind == "tensor" and op.gives_a_tensor:
                total += 1
                if not sure.get((number, op.index)):
                    left[_UNSURE if (number, op.index) in sure else no_op][op.target] += 1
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
