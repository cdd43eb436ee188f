"""Reasons to doubt a pairing. A node whose marks seem wrong is left unjudged if one of them holds.

A stack trace is torch's metadata, so it never says which marks are right. It can only name a line, and eager must bear
that out: an op at that line has the node's marks, and no node of its own.
"""

from collections.abc import Callable

from harness.core.graphs import Marks, Op
from harness.oracle.pairing import BOOKKEEPING, Origin, pairing_of
from harness.run.compiled.graph_log import GraphOp
from harness.run.eager.op import EagerOp
from harness.run.observation import LoggedCall, Observation


class Doubts:
    def __init__(self, observed: Observation, logged: LoggedCall, carried: Callable[[GraphOp], Marks]) -> None:
        self._observed, self._eager, self._carried = observed, logged.eager, carried
        self._pairing = pairing_of(logged)
        self.recomputed = {op.key for op in logged.eager.ops if op.recomputed}

    def about_a_node(self, ran: GraphOp, origin: Origin) -> bool:
        """Whether it may stand for none of the eager ops that it is paired with."""
        reasons = (
            self._is_spare_bookkeeping,
            self._is_a_spare_copy,
            self._makes_an_input_again,
            self._is_of_a_reentrant_backward,
            self._is_the_backward_of_a_returned_view,
            self._is_a_backward_of_zeros,
            self._is_traced_at_another_line,
        )
        return any(reason(ran, origin) for reason in reasons)

    def may_have_other_nodes(self, op: EagerOp) -> bool:
        """Whether tracing may have rewritten it, so that the node which looks like it is its twin's alone."""
        for ran in self._pairing.ops:
            if not self._pairing.traced_twins(ran) and self._may_be_made_of(ran, op):
                operands = {value for bits in ran.key.inputs for value in self._pairing.near.eager_values(bits)}
                if operands.intersection(op.key.inputs):
                    return True
        return False

    def returns_a_view_of_an_input(self) -> bool:
        result = self._observed.eager[0].result
        shared = [set(names) for names in result.aliases]
        return any(names.intersection(result.differentiable) and names - result.outputs.keys() for names in shared)

    def _is_spare_bookkeeping(self, ran: GraphOp, origin: Origin) -> bool:
        """Autograd makes more of these than eager shows, such as for a checkpoint's inputs."""
        if ran.key.name not in BOOKKEEPING:
            return False
        if origin.others or not self._is_telling(ran):  # any tensor of ones would be its twin
            return True
        is_spare = len(self._pairing.traced_twins(ran)) > len(origin.twins)
        return any(op.checkpointed for op in (self._eager.ops if is_spare else origin.twins))

    def _is_a_spare_copy(self, ran: GraphOp, origin: Origin) -> bool:
        if ran.key.name != "clone":
            return False
        if self._carried(ran) in self._eager.idle_dropouts:
            return True
        return not origin.twins and (self._copies_an_input(ran) or self._gives_a_result_of_a_body_its_own_memory(ran))

    def _makes_an_input_again(self, ran: GraphOp, origin: Origin) -> bool:
        """If inputs share memory and one is written, the graph gets that memory, and makes each input from it."""
        aliases = self._observed.eager[0].result.aliases
        inputs_share = any(sum(name.startswith("input") for name in names) > 1 for names in aliases)
        return ran.key.name == "as_strided" and not origin.twins and inputs_share and self._eager.writes_outside

    def _copies_an_input(self, clone: GraphOp) -> bool:
        """AOTAutograd copies a constant, and an input that the graph writes to if autograd needs its old values."""
        ops = self._observed.graphs[clone.graph].ops
        if [ops[index].kind for index in self._node(clone).inputs] not in (["input"], ["constant"]):
            return False
        lifted = (op.key.results for op in self._eager.ops if op.key.name == "lift_fresh_copy")
        return bool(self._observed.graph_breaks or self._eager.writes_outside) or clone.key.results in lifted

    def _gives_a_result_of_a_body_its_own_memory(self, clone: GraphOp) -> bool:
        """Torch copies a gradient that a body's backward only hands on, or that two operands have."""
        ops, node = self._observed.graphs[clone.graph].ops, self._node(clone)
        returned = [index for op in ops if op.kind == "output" and op.body == node.body for index in op.inputs]
        would_be_shared = all(index in returned or ops[index].kind == "input" for index in node.inputs)
        return clone.in_a_backward and bool(node.body) and node.index in returned and would_be_shared

    def _is_of_a_reentrant_backward(self, ran: GraphOp, origin: Origin) -> bool:
        """Then it has met twins outside the checkpoint by chance."""
        return ran.in_a_backward and ran.key in self.recomputed and not any(op.checkpointed for op in origin.twins)

    def _is_the_backward_of_a_returned_view(self, ran: GraphOp, origin: Origin) -> bool:
        """That output's gradient passes the graph by, so the view's backward gets other values than in eager."""
        if origin.twins or not self.returns_a_view_of_an_input():
            return False
        namesakes = [op for op in self._pairing.unpaired if op.key.name == ran.key.name]
        return any(op.owner and op.owner.view and op.marks == self._carried(ran) for op in namesakes)

    def _is_a_backward_of_zeros(self, ran: GraphOp, origin: Origin) -> bool:
        """Where eager has no gradient, a traced backward computes with zeros. With an infinity they give NaN."""
        made_by_tracing = ran.in_a_backward and not origin.twins
        of_a_backward = made_by_tracing or all(op.backward for op in origin.twins + origin.others)
        return of_a_backward and all(map(self._pairing.near.is_zero_or_nan, ran.key.results))

    def _is_traced_at_another_line(self, ran: GraphOp, origin: Origin) -> bool:
        is_firm = origin.twins and not origin.others and self._is_telling(ran)
        if is_firm or any(op.line == self._node(ran).traced_at for op in origin.twins + origin.others):
            return False
        return any(self._may_be_made_of(ran, op) for op in self._pairing.unpaired if op.key.name not in BOOKKEEPING)

    def _may_be_made_of(self, ran: GraphOp, op: EagerOp) -> bool:
        return bool(op.line) and op.line == self._node(ran).traced_at and op.marks == self._carried(ran)

    def _is_telling(self, ran: GraphOp) -> bool:
        return self._pairing.near.is_telling(ran.key.results[0])

    def _node(self, ran: GraphOp) -> Op:
        return self._observed.graphs[ran.graph].ops[ran.nodes[-1]]
